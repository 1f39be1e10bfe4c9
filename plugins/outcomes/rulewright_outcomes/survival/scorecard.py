"""The scorecard of a time to an event: points multiply the hazard."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Mask, Table
from rulewright.data.targets import holds_durations, read_numbers
from rulewright.errors import DataError
from rulewright.hooks.parameters import NonNegative, Share
from rulewright.literals import number_text
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.printing import WITH_INTERVAL, Cells, Line, figure, listing, percent, table_lines
from rulewright.models.statements import Printed, Statement
from rulewright_engine.parsing.values import number_of, split_items
from rulewright_engine.scorecards.base import MAX_DOUBLINGS, PER_STEP, LinkScale, RiskScorecard

Unit = Literal["days", "hours", "minutes", "seconds"]
#: The units in which durations are shown, from the largest down, with their seconds.
SECONDS: dict[Unit, int] = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
# In `unique_times`, a straight line of the baseline has so many times.
_TIMES_PER_LINE = 9
# The printed table gives the survival at up to so many round times.
_N_SHOWN_TIMES = 4
# Durations are shown in the largest unit of which the table spans at least so many.
_MIN_UNITS = 2
_BASELINE_EXAMPLE = "`BASELINE 0.05 AT 12, 0.11 FROM 24`"
_RECOUNTED_MEANING = (
    f"Hazard ratio: measured on the counted rows, against a like case with 0 points in this block, "
    f"{WITH_INTERVAL}. Predictions use the points."
)


@attrs.frozen(slots=False, kw_only=True)
class SurvivalScorecard(RiskScorecard):
    """It predicts the hazard relative to a case with no points. Its bands hold their rows' mean hazard.

    Attributes
    ----------
    times, baseline : list of float
        A case with no points has the cumulative hazard `baseline[i]` at `times[i]`, in straight lines between.
        A time that stands twice is a jump, and the second value holds at that time.
    shown : list of float
        The times at which the printed table gives the survival.
    band_survival : list of list of float or None
        For each band, its rows' mean survival at the shown times. If None, the table gives that of its mean hazard.
    shown_unit : {"days", "hours", "minutes", "seconds"} or None
        If the target held durations, all times are seconds, and are shown in this unit.
    """

    kind = "survival_scorecard"
    noun = "survival scorecard"
    statistic = "hazard_ratio"
    keywords = ("survival", "hazard", "baseline")
    repeatable_keywords = ("baseline",)
    instructions = "Add the points of every rule that matches; more points mean that the event comes sooner."
    meaning = (
        "Hazard ratio: that of the points, against a like case with 0 points in this block, "
        f"{WITH_INTERVAL} from the training rows."
    )
    always_starts = False
    scale_line = "HAZARD DOUBLES EVERY {doubling} POINTS"
    scale_example = "HAZARD DOUBLES EVERY 10 POINTS"

    times: list[NonNegative]
    baseline: list[NonNegative]
    shown: list[NonNegative] = attrs.field(factory=list)
    band_survival: list[list[Share]] | None = None
    shown_unit: Unit | None = None

    def inverse_link(self, totals: Integers) -> NDArray[Any]:
        return np.exp2(np.clip(totals[:, 0] / self.doubling, -MAX_DOUBLINGS, MAX_DOUBLINGS))

    def inverse_link_formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        total = self.total_formula(tests)
        if output == "score":
            return total
        return call("exp", call("*", call("double", total), math.log(2) / self.doubling))

    def read_times(self, times: Any) -> Floats:
        """Check one or more times that a user asks about, and give them as numbers."""
        times = np.ravel(times)
        if holds_durations(times):
            if self.shown_unit is None:
                raise DataError("The model was fitted on plain numbers, so give times in their unit.")
            times = read_numbers(times, len(times))
        numbers = np.asarray(pd.to_numeric(times, errors="coerce"), np.float64)
        if times.dtype.kind == "M" or not np.all(numbers >= 0):
            raise DataError("times must be numbers or durations of 0 or more.")
        if np.any(numbers > self.times[-1]):
            end = self.time_text(self.times[-1])
            raise DataError(
                f"The training rows end at {end}, so nothing is known of {self.time_text(numbers.max())}."
            )
        return numbers

    def time_text(self, time: float) -> str:
        """Write a time, with its unit if that is known."""
        if self.shown_unit is None:
            return figure(time, 10)
        return f"{figure(time / SECONDS[self.shown_unit], 6)} {self.shown_unit}"

    @cached_property
    def unique_times(self) -> Floats:
        """The times of the baseline, and enough others that steps at them follow its straight lines."""
        along_lines = np.linspace([0, *self.times[:-1]], self.times, _TIMES_PER_LINE)[1:]
        return np.union1d(self.times, along_lines[:, np.diff([0, *self.baseline]) > 0])

    def cumulative_hazard(self, times: Any) -> Floats:
        """Give that of a case with no points. Nothing is known past the last time, where it stays as it was."""
        origin = [0.0] if self.times[0] > 0 else []
        return np.asarray(np.interp(times, origin + self.times, origin + self.baseline))

    def survival(self, hazards: Floats, times: Sequence[float] | Floats) -> Floats:
        """Give `survival[row, time]` for rows with these relative hazards."""
        return np.exp(-np.outer(hazards, self.cumulative_hazard(times)))

    def band_indices(self, table: Table) -> Integers:
        """Give the index of each row's band. A total beyond the bands goes to the nearest."""
        return np.searchsorted([band.high for band in self.bands[:-1]], self.totals(table)[:, 0])

    def with_shown_times(self, horizon: float) -> Self:
        """Give a copy whose table is for a few round times up to this one. Durations get a unit that suits it."""
        horizon = horizon or self.times[-1] or 1.0
        unit = self.shown_unit
        if unit:
            unit = next((unit for unit in SECONDS if horizon >= _MIN_UNITS * SECONDS[unit]), "seconds")
        seconds = SECONDS[unit] if unit else 1
        shown = [time * seconds for time in _round_times(horizon / seconds)]
        return attrs.evolve(self, shown=shown, shown_unit=unit)

    def with_figures(self, table: Table, weights: Floats, is_positive: Mask | None = None) -> Self:
        card = super().with_figures(table, weights)
        if not card.shown:  # as in printed rules
            card = card.with_shown_times(self.times[-1])
        survival = card.survival(card.predict(table), card.shown)
        bands = card.band_indices(table)
        means = [
            np.average(survival[bands == band], axis=0, weights=weights[bands == band]).clip(0, 1).tolist()
            for band in range(len(card.bands))
        ]
        return attrs.evolve(card, band_survival=means)

    def constants(self) -> dict[str, Any]:
        (base_survival,) = self.survival(np.ones(1), self.shown)
        by_time = {
            f"base_survival_{time:g}": share for time, share in zip(self.shown, base_survival, strict=True)
        }
        return {"points_to_double": self.doubling} | by_time

    def tables(self) -> dict[str, pd.DataFrame]:
        mean_hazards = np.array([band.mean for band in self.bands])
        survival = self.band_survival or self.survival(mean_hazards, self.shown).tolist()
        rows = [
            (str(band), *map(percent, (band.share, *shares)))
            for band, shares in zip(self.bands, survival, strict=True)
        ]
        headings = ["Score", "Share of cases", *(f"at {self.time_text(time)}" for time in self.shown)]
        return {"Survival by score band": pd.DataFrame(rows, columns=headings)} if rows else {}

    def validate(self) -> None:
        super().validate()
        _check_baseline(self.times, self.baseline)
        if self.band_survival and list(map(len, self.band_survival)) != [len(self.shown)] * len(self.bands):
            raise ValueError("each band needs a survival for each shown time")

    def legend(self) -> list[str]:
        return [self.instructions, _RECOUNTED_MEANING] if self.is_recounted else super().legend()

    def heading(self, target: str) -> str:
        return super().heading(target) + (" IN SECONDS" if self.shown_unit else "")

    def evidence_cells(self, index: int) -> Cells:
        rule = self.rules[index]
        cells = super().evidence_cells(index)
        if not cells:
            return cells
        ratio = cells.pop("expected") + (PER_STEP if rule.slope else "")
        return ({"base level": ""} if self.is_base_level(rule) else {"hazard ratio": ratio}) | cells

    def link_scale(self) -> LinkScale:
        return LinkScale("cox", 0, self.point_value)

    def bin_columns(self) -> dict[str, Any]:
        """Give the share of each bin's rows that had the event, and the hazard ratio of its points."""
        frame = self.to_frame()
        points = np.array([(rule.slope or rule).points[0] for rule in self.rules])
        return {
            "outcome": frame.get("events", math.nan) / frame["support"],
            "factor": np.exp(self.point_value * points),
            "low": frame["interval_low"],
            "high": frame["interval_high"],
        }

    def closing_lines(self) -> list[Line]:
        knots: list[str] = []
        for index, (hazard, time) in enumerate(zip(self.baseline, self.times, strict=True)):
            word = "AT"
            # A level stretch that ends in a jump is one item: the foot of the jump goes without saying.
            if (
                index
                and time == self.times[index - 1]
                and self.baseline[index - 1] == [0, *self.baseline][index - 1]
            ):
                knots.pop()
                word = "FROM"
            knots.append(f"{number_text(hazard)} {word} {number_text(time)}")
        baseline = listing("BASELINE", knots, "the cumulative hazard of a case with 0 points")
        return table_lines(self.tables()) + super().closing_lines() + baseline

    @classmethod
    def read_fields(cls, printed: Printed, lines: dict[str, Statement]) -> dict[str, Any]:
        times = []
        baseline: list[float] = []
        for statement in printed.statements:
            if statement.keyword == "baseline":
                with printed.at(statement.line):
                    for hazard, word, time in split_items(statement.rest, ("at", "from"), _BASELINE_EXAMPLE):
                        if word.is_symbol("from"):
                            baseline.append(baseline[-1] if baseline else 0.0)
                            times.append(abs(number_of(time)))
                        baseline.append(abs(number_of(hazard)))
                        times.append(abs(number_of(time)))
        if "baseline" not in lines:
            with printed.at(printed.last_line):
                raise ValueError("a line BASELINE is lacking")
        with printed.at(lines["baseline"].line):
            _check_baseline(times, baseline)
        heading = lines["survival"]
        has_unit = [token.text.lower() for token in heading.rest[1:]] == ["in", "seconds"]
        with printed.at(heading.line):
            printed.name_target(heading.rest[:1] if has_unit else heading.rest)
        return {"times": times, "baseline": baseline, "shown_unit": "seconds" if has_unit else None}


def _round_times(horizon: float) -> list[float]:
    """Give a few times up to the horizon, in equal steps of 1, 2 or 5 times a power of ten."""
    magnitude = math.log10(horizon)
    steps = np.outer(10.0 ** np.arange(math.floor(magnitude) - 1, magnitude + 1), [1, 2, 5])
    step = steps[steps * (_N_SHOWN_TIMES + 1) > horizon].min()
    times = step * np.arange(1, _N_SHOWN_TIMES + 1)
    return [float(f"{time:.10g}") for time in times[times <= horizon]]


def _check_baseline(times: list[float], baseline: list[float]) -> None:
    if not len(times) == len(baseline) > 0 or np.any(np.diff([times, baseline]) < 0):
        raise ValueError("the baseline needs a cumulative hazard for each time, and neither may fall")
