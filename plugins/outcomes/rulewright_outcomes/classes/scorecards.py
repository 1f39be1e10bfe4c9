"""Scorecards of two classes: one total of whole points gives the odds of the positive class."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Floats, Integers, Table, Value
from rulewright.hooks.parameters import Positive
from rulewright.literals import number_text, value_text
from rulewright.losses import scores_of
from rulewright.models.formulas import Formula, Output, call
from rulewright.models.printing import WITH_INTERVAL, Cells, Line, figure, percent, table_lines
from rulewright.models.statements import Printed, Statement
from rulewright_engine.parsing.values import of_one_type, whole_points
from rulewright_engine.scorecards import lookup
from rulewright_engine.scorecards.base import MAX_DOUBLINGS, LinkScale, RiskScorecard
from rulewright_outcomes.classes.precision import class_text, for_class, precision_cells, risk_cells

HEADING_SHAPE = "write `SCORE target = label AGAINST other`, or `SCORE target` and a line START"
MEANING = f"Expected: the share of that class among new rows that match the rule, {WITH_INTERVAL}."


class BinaryScorecard(RiskScorecard):
    """A rule's label is the class that it speaks for. A subclass must provide `risk` and `risk_formula`."""

    noun = "scorecard"
    meaning = MEANING
    always_starts = False

    @abstractmethod
    def risk(self, totals: Integers) -> Floats:
        """Give the probability of the positive class for each total."""

    @abstractmethod
    def risk_formula(self, total: Formula) -> Formula:
        """Give that probability as a formula."""

    @property
    def negative(self) -> Value:
        """The other class."""
        return self.classes[1 - self.classes.index(self.positive)]

    def inverse_link(self, totals: Integers) -> NDArray[Any]:
        return np.asarray(self.class_probabilities(totals).argmax(axis=1))

    def link_scale(self) -> LinkScale:
        start = scores_of("logit", self.risk(np.array(self.default.points)))
        return LinkScale("logistic", start.item(), self.point_value)

    def bin_columns(self) -> dict[str, Any]:
        columns = {"outcome": [for_class(rule, self.positive).training_precision for rule in self.rules]}
        for name in ("woe", "iv"):
            by_rule = [getattr(figures, name) for figures in self.figures or ()]
            columns[name] = np.array(by_rule or [None] * len(self.rules), np.float64).tolist()
        return columns

    def class_probabilities(self, totals: Integers) -> Floats:
        distinct, indices = np.unique(totals[:, 0], return_inverse=True)
        risks = self.risk(distinct)[indices]
        return np.column_stack([risks if label == self.positive else 1 - risks for label in self.classes])

    def inverse_link_formula(self, tests: Sequence[Formula], output: Output, class_index: int) -> Formula:
        total = self.total_formula(tests)
        if output == "score":
            return total
        if output == "prediction":
            labels = np.array(self.classes, dtype=object)
            ends = self.total_range()
            return lookup.step_formula(
                total, lambda totals: labels[self.inverse_link(totals[:, None])], *ends
            )
        risk = self.risk_formula(total)
        return risk if self.classes[class_index] == self.positive else call("-", 1, risk)

    def explaining_figures(self, table: Table) -> dict[str, Any]:
        figures = super().explaining_figures(table)
        return {"risk": self.risk(figures["points"])} | figures

    def constants(self) -> dict[str, Any]:
        scale = {name: getattr(self, name) for name in self.scale_fields() if name != "doubling"}
        return {"positive": self.positive, **super().constants(), "points_to_double": self.doubling, **scale}

    def band_table(self) -> pd.DataFrame:
        """Give each band's share of the rows, with its stated and its observed risk."""
        stated = [f"{figure(100 * band.mean)}%" for band in self.bands]
        observed = [f"{figure(100 * band.observed)}%" for band in self.bands if band.observed is not None]
        columns = {
            "Score": map(str, self.bands),
            "Share of cases": [percent(band.share) for band in self.bands],
            f"Stated risk of {value_text(self.positive)}": stated,
        }
        return pd.DataFrame(columns | ({"Observed": observed} if observed else {}))

    def tables(self) -> dict[str, pd.DataFrame]:
        if not (self.bands and self.rules):
            return {}
        table = self.band_table()
        # Older files lack the observed risks, and kept their training bands through a recount.
        rows = "recounted" if "Observed" in table and self.is_recounted else "training"
        return {f"Score bands, on the {rows} rows": table}

    def suits_classes(self) -> bool:
        return len(self.classes) == 2 and self.positive is not None

    def heading(self, target: str) -> str:
        return f"{class_text(target, self.positive)} AGAINST {value_text(self.negative)}"

    def evidence_cells(self, index: int) -> Cells:
        return precision_cells(
            for_class(self.rules[index], self.positive), f"expected {value_text(self.positive)}"
        )

    def table_cells(self, index: int, target: str) -> Cells:
        rule = self.rules[index]
        return self.points_cells(rule.points) | risk_cells(rule, target, self.positive)

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return any(line.keyword == "score" and len(line.rest) > 1 for line in printed.statements)

    @classmethod
    def read_fields(cls, printed: Printed, lines: dict[str, Statement]) -> dict[str, Any]:
        words = lines["score"].rest
        with printed.at(lines["score"].line):
            if len(words) != 5 or not words[3].is_symbol("against") or words[2].text == words[4].text:
                raise ValueError(HEADING_SHAPE)
            labels = of_one_type([printed.label(words[:3]), words[4].value()])
        return {"classes": tuple(sorted(labels)), "positive": labels[0]}

    def label_of(self, points: Sequence[float]) -> Value | None:
        return self.negative if points[0] * self.risk_direction < 0 else self.positive


@attrs.frozen(slots=False, kw_only=True)
class OddsScorecard(BinaryScorecard):
    """More points are riskier, and the odds are even at `even` points. A risk is what the printed table says."""

    kind = "scorecard"
    keywords = ("score", "odds", "start")
    instructions = "Add the points of every rule that matches, and look the total up in the table."
    scale_line = "ODDS DOUBLE EVERY {doubling} POINTS AND ARE EVEN AT {even}"
    scale_example = "ODDS DOUBLE EVERY 5 POINTS AND ARE EVEN AT 20"

    even: float = 0.0

    def risk(self, totals: Integers) -> Floats:
        odds = np.exp2(-np.abs(totals - self.even) / self.doubling)
        lesser = lookup.as_printed(odds / (1 + odds))
        # Above even odds, rounding must not bring the risk down to a tie.
        risks = np.where(totals > self.even, np.maximum(1 - lesser, 0.501), lesser)
        return risks.round(lookup.MAX_DECIMALS)

    def risk_formula(self, total: Formula) -> Formula:
        return lookup.step_formula(total, self.risk, *self.total_range())

    def risk_table(self) -> dict[int, str]:
        """Give the risk for the totals that can occur. Beyond its ends, the nearest holds."""
        totals = {self.default.points[0]}
        for block in self.blocks:
            if len(totals) <= lookup.MAX_ENTRIES:
                totals = set(np.add.outer(list(totals), self.possible_block_points(block)).flat)
        points = np.array(sorted(totals), dtype=np.int64)
        entries = lookup.table_entries(points, 100 * self.risk(points), lookup.MAX_DECIMALS - 2)
        return {total: f"{text}%" for total, text in entries.items()}

    def closing_lines(self) -> list[Line]:
        title = f"Total: probability of {value_text(self.positive)}"
        bands = table_lines(super().tables())
        return super().closing_lines() + lookup.lookup_lines(title, self.risk_table()) + bands

    def tables(self) -> dict[str, pd.DataFrame]:
        headings = ["Total", f"Risk of {value_text(self.positive)}"]
        return super().tables() | {lookup.TITLE: pd.DataFrame(self.risk_table().items(), columns=headings)}

    @classmethod
    def parse(cls, printed: Printed) -> Self:
        for statement in printed.statements:
            if statement.keyword == "cutoff":
                with printed.at(statement.line):
                    raise ValueError("a cut-off needs the credit scale: fit again with `cutoff`")
        return super().parse(printed)

    @classmethod
    def migrate(cls, document: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
        entries = {"rules": stored.pop("rules"), "default": {"conditions": [], "points": stored.pop("start")}}
        if document["positive"] is None:  # version 2 had one kind for any number of classes
            stored["even"] = None
            entries["kind"] = "class_scorecard"
        return entries


@attrs.frozen(slots=False, kw_only=True)
class ScaledScorecard(BinaryScorecard):
    """More points are safer: at `base_points`, the odds against the positive class are `base_odds` to 1.

    With a `cutoff`, the positive class is predicted for just the scores below it.
    """

    kind = "scaled_scorecard"
    keywords = ("score", "scale", "start", "cutoff")
    risk_direction = -1
    instructions = "Begin with START, and add the points of every rule that matches; a higher score is safer."
    scale_line = "SCALE {base_points} POINTS AT ODDS OF {base_odds} TO 1 WITH {doubling} TO DOUBLE"
    scale_example = "SCALE 600 POINTS AT ODDS OF 50 TO 1 WITH 20 TO DOUBLE"

    base_points: float
    base_odds: Positive
    cutoff: int | None = None

    def inverse_link(self, totals: Integers) -> NDArray[Any]:
        if self.cutoff is None:
            return super().inverse_link(totals)
        return np.where(totals[:, 0] < self.cutoff, *map(self.classes.index, (self.positive, self.negative)))

    def constants(self) -> dict[str, Any]:
        return super().constants() | ({} if self.cutoff is None else {"cutoff": self.cutoff})

    def risk(self, totals: Integers) -> Floats:
        doublings = np.clip((totals - self.base_points) / self.doubling, -MAX_DOUBLINGS, MAX_DOUBLINGS)
        return np.asarray(1 / (1 + self.base_odds * np.exp2(doublings)))

    def risk_formula(self, total: Formula) -> Formula:
        excess = call("-", call("double", total), self.base_points)
        odds = call("*", self.base_odds, call("exp", call("*", excess, math.log(2) / self.doubling)))
        return call("/", 1.0, call("+", 1.0, odds))

    def legend(self) -> list[str]:
        how, *meaning = super().legend()
        odds, base, doubling = map(number_text, (self.base_odds, self.base_points, self.doubling))
        risk = f"1 / (1 + {odds} * 2 ^ ((score - {base}) / {doubling}))"
        return [f"{how} The risk of {value_text(self.positive)} is {risk}.", *meaning]

    def closing_lines(self) -> list[Line]:
        lines = super().closing_lines()
        if self.cutoff is not None:
            meaning = f"a lower score is declined, and gets the prediction {value_text(self.positive)}"
            lines.append(Line(f"CUTOFF {self.cutoff}", meaning))
        return lines + table_lines(self.tables())

    def closing_sentences(self, target: str) -> list[str]:
        if self.cutoff is None:
            return []
        return [f"A score below the cutoff of {self.cutoff} predicts {class_text(target, self.positive)}."]

    @classmethod
    def read_fields(cls, printed: Printed, lines: dict[str, Statement]) -> dict[str, Any]:
        cutoff = printed.read(lines["cutoff"], whole_points) if "cutoff" in lines else None
        return super().read_fields(printed, lines) | {"cutoff": cutoff}

    @classmethod
    def reads(cls, printed: Printed) -> bool:
        return printed.has("scale") and super().reads(printed)

    @classmethod
    def read_scale(cls, numbers: list[float]) -> list[float]:
        base_points, against, in_favour, doubling = numbers
        if min(against, in_favour) < 1e-6 or max(numbers) > 1e12:
            raise ValueError("the scale is out of range")
        return [base_points, against / in_favour, doubling]
