"""How well hazards order the events, and what a report says of that."""

import math
from functools import cached_property

import numpy as np

from rulewright.data import Floats, Mask
from rulewright.outcomes import Evaluation, Fit
from rulewright.report import Block, Grid, Plot, Text
from rulewright_engine.reporting.words import amount, introduce, three_decimals
from rulewright_outcomes.survival.cox import Curve, RiskSets
from rulewright_outcomes.survival.evidence import SurvivalRows
from rulewright_outcomes.survival.measures import concordant_pairs
from rulewright_outcomes.survival.scorecard import SECONDS, SurvivalScorecard

_MAX_STEPS_DRAWN = 300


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

    @property
    def events_text(self) -> str:
        """The number of events as text. As in the rules' figures, each counts by its weight."""
        return amount(self.weights[self.events].sum())

    @cached_property
    def concordance(self) -> float:
        """Harrell's C. Each fold's hazards have a baseline of their own, so only rows of one fold make a pair."""
        folds = np.zeros(len(self.times)) if self.counted.folds is None else self.counted.folds
        columns = self.times, self.events, self.counted.predicted, self.weights
        by_fold = [
            concordant_pairs(*(column[folds == fold] for column in columns)) for fold in np.unique(folds)
        ]
        concordant, comparable = np.sum(by_fold, axis=0).tolist()
        return float(concordant / comparable) if comparable else math.nan

    def metrics(self) -> dict[str, float]:
        return {"concordance": self.concordance}

    def figures(self, how: str = "") -> list[str]:
        concordance = three_decimals(self.concordance)
        return [f"Harrell's C {concordance}{how}, against 0.5 for chance; {self.events_text} events."]

    def segment_figures(self) -> dict[str, str]:
        return {"Events": self.events_text, "Harrell's C": three_decimals(self.concordance)}

    def report(self, fit: Fit) -> tuple[list[Block], list[Block]]:
        text = (
            f"{self.delivered.events_text} of them had the event. Of two past cases, the one whose event came "
            f"first has the higher score {self.delivered.concordance:.0%} of the time (Harrell's C); guessing would "
            "give 50%."
        )
        if self.training:
            text += (
                f" On cases that they did not see, refits (explained below) reached {self.concordance:.0%}."
            )
        return [Text(introduce(fit, f"{fit.dataset.target}, the time to an event")), Text(text)], []

    def training_blocks(self, fit: Fit) -> list[Block]:
        card = fit.model and fit.model.predictor
        if not (fit.model and isinstance(card, SurvivalScorecard)):
            return []
        delivered = self.delivered
        table = fit.model.table(fit.dataset.table)
        rows = SurvivalRows(card, table, RiskSets(delivered.times, delivered.events, delivered.weights))
        plot = _curves_plot(rows.curves, fit.dataset.target, card)
        if card.is_recounted:  # a recount brings this table itself
            return [plot]
        return [plot, Grid("Survival of the training rows: stated / observed", rows.band_table())]


def _curves_plot(curves: list[Curve], time_name: str, card: SurvivalScorecard) -> Plot:
    from matplotlib import colormaps

    from rulewright_engine.reporting.figures import plot_text
    from rulewright_engine.reporting.plots import new_axes, with_legend

    unit = 1
    if card.shown_unit:
        unit = SECONDS[card.shown_unit]
        time_name += f" in {card.shown_unit}"
    figure, axes = new_axes(4.4, percent="y")
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(curves)))
    for band, (times, shares), colour in zip(card.bands, curves, colours, strict=True):
        drawn = np.unique(np.linspace(0, len(times) - 1, _MAX_STEPS_DRAWN).astype(int))
        axes.step(times[drawn] / unit, shares[drawn], where="post", label=f"{band} points", color=colour)
    axes.set(xlabel=plot_text(time_name), ylabel="Still without the event", xlim=(0, None), ylim=(0, 1.02))
    return Plot("Survival of the past cases, by score band (Kaplan-Meier)", with_legend(figure))
