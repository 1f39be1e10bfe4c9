"""How well predicted effects rank the rows of an experiment, and what a report says of that."""

import math
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from rulewright.data import Floats
from rulewright.outcomes import Evaluation, Fit
from rulewright.report import Block, Plot, Text
from rulewright_engine.reporting.words import amount, introduce
from rulewright_outcomes.uplift.effect_list import EffectList
from rulewright_outcomes.uplift.effects import ERRORS_TO_END, Experiment

_QINI = (
    "The Qini curve shows what treating only the cases with the highest predicted effects adds to the outcome of all "
    "cases. The Qini coefficient is its mean height above the straight line of a random order."
)


class UpliftEvaluation(Evaluation):
    """The labels are outcomes as numbers, and the predictions are effects."""

    @property
    def effect_list(self) -> EffectList:
        """The delivered model. An outside learner has none."""
        return cast(EffectList, self.model and self.model.predictor)

    @cached_property
    def experiment(self) -> Experiment:
        """The counted rows."""
        read = self.effect_list.experiment_of if self.model else Experiment.of
        return read(self.counted.labels, self.weights, self.counted.inputs)

    @cached_property
    def row_effects(self) -> Floats:
        """A number for each row, whose mean over any rows estimates their effect."""
        return np.asarray(self.experiment.scores() + self.experiment.overall.effects[0])

    @cached_property
    def rank_ranges(self) -> tuple[Floats, Floats]:
        """The share of the rows that rank above each row, and of those that rank no lower.

        Each fold's model has a level of its own, so rows are ranked within their fold.
        """
        folds = 0 if self.counted.folds is None else self.counted.folds
        rows = pd.DataFrame({"fold": folds, "effect": self.counted.predicted, "weight": self.weights})
        ties = rows.groupby(["fold", "effect"])
        shares = ties["weight"].sum()
        shares /= shares.groupby("fold").transform("sum")
        starts = 1 - shares.groupby("fold").cumsum()
        tie_of_row = ties.ngroup().to_numpy()
        return starts.to_numpy()[tie_of_row], (starts + shares).to_numpy()[tie_of_row]

    def mean_with_interval(self, values: Floats) -> list[float]:
        """Give the mean of a number for each row, and the ends of its interval."""
        shares = self.weights / self.weights.sum()
        mean = float(shares @ values)
        variance = np.sum((shares * (values - mean)) ** 2) * self.experiment.inflation
        margin = ERRORS_TO_END * math.sqrt(variance)
        return [mean, mean - margin, mean + margin]

    @property
    def qini(self) -> list[float]:
        """The Qini coefficient in the unit of the outcome, with its interval."""
        starts, ends = self.rank_ranges
        return self.mean_with_interval((1 - starts - ends) / 2 * self.experiment.scores())

    def qini_curve(self) -> tuple[Floats, Floats]:
        """Give shares of the rows, and by how much treating only those at the top raises the mean outcome of all."""
        starts, ends = self.rank_ranges
        shares = np.linspace(0, 1, 101)
        chances = (np.clip((share - starts) / (ends - starts), 0, 1) for share in shares)
        return shares, np.array(
            [np.average(chance * self.row_effects, weights=self.weights) for chance in chances]
        )

    def metrics(self) -> dict[str, float]:
        # With classes, these are the true labels, and only the name is wanted.
        return {"qini": math.nan if self.predictions.classes else self.qini[0]}

    def figures(self, how: str = "") -> list[str]:
        effect_list = self.effect_list
        qini = self._effect_text(*self.qini, extra_decimals=1)
        lines = [f"Qini coefficient {qini}{how}, against 0 for a random order."]
        starts, ends = self.rank_ranges
        if not np.ptp(np.round(starts + ends, 9)):
            lines = ["All rows get the same effect, so there is no ranking to test."]
        if self.model and effect_list.cost is not None:
            gains = 1000 * effect_list.net_gain_of(self.row_effects)
            is_chosen = effect_list.net_gain_of(self.counted.predicted) > 0
            over_none, over_all = (
                _amount_text(*self.mean_with_interval(gains * factors))
                for factors in (is_chosen, is_chosen - 1)
            )
            lines.append(
                f"Per 1,000 cases, treating those that pay gains {over_none} over treating none, and "
                f"{over_all} over treating all."
            )
        return lines

    def segment_figures(self) -> dict[str, str]:
        overall = self.experiment.overall
        observed = self._effect_text(*overall.figures[:, 0])
        stated = np.average(self.counted.predicted, weights=self.weights)
        return {
            "Observed effect": observed if np.isfinite(overall.errors[0]) else "-",
            "Stated": self._effect_text(stated),
        }

    def report(self, fit: Fit) -> tuple[list[Block], list[Block]]:
        from rulewright_outcomes.uplift.plots import qini_plot

        target = fit.dataset.target
        summary: list[Block] = [Text(introduce(fit, f"for whom the treatment changes {target}"))]
        if self.model:
            summary.append(Text(" ".join(self.effect_list.closing_sentences(target))))
        if self.training:
            summary.append(Text(" ".join(["Refits, on cases that they did not see:", *self.figures()])))
        plot = qini_plot(*self.qini_curve(), target, self.experiment.is_binary)
        return summary, [Plot("The Qini curve", plot), Text(_QINI)]

    def _effect_text(self, *figures: float, extra_decimals: int = 0) -> str:
        """Write an effect and any interval as the model does, if there is one."""
        if self.model:
            return self.effect_list.effect_text(*figures, extra_decimals=extra_decimals)
        return _amount_text(*figures)


def _amount_text(number: float, *interval: float) -> str:
    return amount(number) + (" ({} to {})".format(*map(amount, interval)) if interval else "")
