"""How well hazards order the events, and what a report says of that."""

from functools import cached_property

import numpy as np
import pandas as pd

from rulewright.data import Floats, Mask
from rulewright.models.printing import percent
from rulewright.outcomes import Evaluation, Fit
from rulewright.report import Block, Grid, Plot, Text
from rulewright_engine.reporting.words import introduce, three_decimals
from rulewright_outcomes.survival.measures import concordance, kaplan_meier
from rulewright_outcomes.survival.scorecard import SurvivalScorecard

_MAX_STEPS_DRAWN = 300
#: The different times, and the share that survives past each.
Curve = tuple[Floats, Floats]


class SurvivalEvaluation(Evaluation):
    """The labels are times, and a higher prediction means an earlier event."""

    @property
    def times(self) -> Floats:
        """How long each row lasted."""
        return np.asarray(self.counted.labels, dtype=np.float64)

    @property
    def events(self) -> Mask:
        """Whether it then had the event."""
        return self.counted.inputs["events"]

    @cached_property
    def concordance(self) -> float:
        """Harrell's C."""
        return concordance(self.times, self.events, self.counted.predicted, self.weights)

    def metrics(self) -> dict[str, float]:
        return {"concordance": self.concordance}

    def figures(self, how: str = "") -> list[str]:
        return [
            f"Harrell's C {self.concordance:.3f}{how}, against 0.5 for chance; {self.events.sum():,} events."
        ]

    def segment_figures(self) -> dict[str, str]:
        return {"Events": f"{self.events.sum():,}", "Harrell's C": three_decimals(self.concordance)}

    def report(self, fit: Fit) -> tuple[list[Block], list[Block]]:
        target = fit.dataset.target
        summary: list[Block] = [
            Text(introduce(fit, f"{target}, the time to an event")),
            Text(
                f"The test saw {self.events.sum():,} events. Of two cases, the one whose event came first had the "
                f"higher score {self.concordance:.0%} of the time (Harrell's C); guessing would give 50%."
            ),
        ]
        card = fit.model and fit.model.predictor
        if not isinstance(card, SurvivalScorecard):
            return summary, []
        curves = self._curves_by_band(card)
        bands = [card.bands[index] for index in curves]
        stated = card.survival(np.array([band.mean for band in bands]), card.shown).T
        observed = np.transpose(
            [
                np.append(1, shares)[times.searchsorted(card.shown, "right")]
                for times, shares in curves.values()
            ]
        )
        by_time = {f"at {time:g}": (stated[index], observed[index]) for index, time in enumerate(card.shown)}
        table = {"Score": list(map(str, bands))}
        for name, pair in by_time.items():
            table[f"Stated / observed {name}"] = [" / ".join(map(percent, row)) for row in np.transpose(pair)]
        named_curves = {f"{band} points": curve for band, curve in zip(bands, curves.values(), strict=True)}
        return summary, [
            _curves_plot(named_curves, target),
            _calibration_plot(by_time),
            Grid("Survival, as stated and in the test", pd.DataFrame(table)),
        ]

    def _curves_by_band(self, card: SurvivalScorecard) -> dict[int, Curve]:
        """Each tested row goes to the band in whose share of the rows it stands, by its own fold's hazard."""
        ranks = pd.Series(self.counted.predicted).rank(pct=True).to_numpy()
        bands = np.searchsorted(np.cumsum([band.share for band in card.bands])[:-1], ranks)
        curves = {}
        for band in np.unique(bands).tolist():
            rows = bands == band
            curves[band] = kaplan_meier(self.times[rows], self.events[rows], self.weights[rows])
        return curves


def _curves_plot(curves: dict[str, Curve], time_name: str) -> Plot:
    from matplotlib import colormaps

    from rulewright_engine.reporting.figures import plot_text
    from rulewright_engine.reporting.plots import new_axes, with_legend

    figure, axes = new_axes(4.4, percent="y")
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(curves)))
    for (name, (times, shares)), colour in zip(curves.items(), colours, strict=True):
        drawn = np.unique(np.linspace(0, len(times) - 1, _MAX_STEPS_DRAWN).astype(int))
        axes.step([0, *times[drawn]], [1, *shares[drawn]], where="post", label=name, color=colour)
    axes.set(xlabel=plot_text(time_name), ylabel="Still without the event", xlim=(0, None), ylim=(0, 1.02))
    return Plot("Survival by score band (Kaplan-Meier)", with_legend(figure))


def _calibration_plot(by_time: dict[str, tuple[Floats, Floats]]) -> Plot:
    """Plot, for each time, the stated and the observed survival of each band."""
    from rulewright_engine.reporting.plots import new_axes, with_legend

    figure, axes = new_axes(4.4, percent="xy")
    for name, (stated, observed) in by_time.items():
        axes.plot(stated, observed, "o-", label=name)
    axes.plot([0, 1], [0, 1], "--", color="grey", label="as stated")
    axes.set(xlabel="Stated survival", ylabel="What happened")
    return Plot("Does the stated survival come true?", with_legend(figure))
