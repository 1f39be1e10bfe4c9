"""What a report says of how well a classifier works."""

import math

import numpy as np
import pandas as pd

from rulewright.models.printing import percent
from rulewright.outcomes import Fit
from rulewright.report import Block, Grid, Plot, Text
from rulewright_engine.evaluation.ranking import gains_curve
from rulewright_engine.reporting.words import amount, introduce, outcome_in_words, quoted
from rulewright_outcomes.classes.measures import ClassMeasures, Workload

_REVIEWED_SHARES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)
_MAX_CLASSES = 40
_MAX_CLASSES_CROSSED = 6


class ClassEvaluation(ClassMeasures):
    """A classifier's measures, with their report."""

    def report(self, fit: Fit) -> tuple[list[Block], list[Block]]:
        from rulewright_engine.reporting.plots import calibration_plot, gains_plot

        target = fit.dataset.target
        outcome = outcome_in_words(target, self.focus_label)
        summary = self._accuracy_blocks(fit, outcome)
        probabilities = self.counted.probabilities
        if probabilities is None or len(np.unique(self.truths)) < 2:
            return summary, [self._confusion_grid(target)]
        load = self.workload(fit)
        summary += [
            Text(
                self._workload_text(load, fit, outcome)
                if load
                else f"This model gives no case the answer that {outcome}."
            ),
            Text(
                f"Reviewing the tenth of all cases with the highest chance that {outcome} would catch "
                f"{percent(float(self.caught_within(0.1)))} of them, against 10% at random."
            ),
        ]
        ranked = probabilities[:, self.focus], (self.truths == self.focus).astype(np.float64), self.weights
        flagged = (load.share, load.recall) if load else None
        return summary, [
            Grid(f"Finding the cases where {outcome}", self._review_table()),
            Plot("What each workload catches", gains_plot(gains_curve(*ranked), "Cases caught", flagged)),
            Plot(
                "Do the stated chances come true?",
                calibration_plot(*ranked, f"chance that {outcome}", shares=True),
            ),
            self._confusion_grid(target),
        ]

    def _accuracy_blocks(self, fit: Fit, outcome: str) -> list[Block]:
        dataset = fit.dataset
        present = [score for score in self.by_class if score.support]
        commonest = outcome_in_words(dataset.target, max(present, key=lambda score: score.support).label)
        share = float(np.average(dataset.labels == self.focus, weights=dataset.weights))
        aim = (
            f"whether {outcome}"
            if len(present) <= 2
            else f"which of {len(present)} values {dataset.target} has"
        )
        accuracy = (
            f"In the test, the answer was right in {self.accuracy:.1%} of cases. With no rules at all, always "
            f"answering that {commonest} would be right in {self.majority:.1%}."
        )
        if len(present) == 2 and not math.isnan(self.ranking.auc):
            accuracy += f" Gini is {2 * self.ranking.auc - 1:.2f}, and KS {self.ranking.ks:.2f}."
        return [Text(f"{introduce(fit, aim)} In {percent(share)} of them {outcome}."), Text(accuracy)]

    def _workload_text(self, load: Workload, fit: Fit, outcome: str) -> str:
        value = "" if load.value is None else f", and {percent(load.value)} of their value"
        text = (
            f"Of every 1,000 cases, {1000 * load.share:,.0f} are flagged by this model with the answer that {outcome}. "
            f"At that workload, the test had {1000 * load.share * load.precision:,.0f} of them right. That catches "
            f"{percent(load.recall)} of all such cases{value}; flagging as many at random would catch "
            f"{percent(load.share)}."
        )
        if flagged := [1000 * self.flagged_share(refit, fit.dataset) for refit in fit.refits]:
            text += f" Refits on part of the cases flag {min(flagged):,.0f} to {max(flagged):,.0f}."
        return text

    def _review_table(self) -> pd.DataFrame:
        caught = self.caught_within(_REVIEWED_SHARES)
        columns = {
            "Cases reviewed, highest chance first": [f"{share:.0%}" for share in _REVIEWED_SHARES],
            "Caught": map(percent, caught),
            "Reviews that find one": map(percent, np.minimum(caught * self.base_rate / _REVIEWED_SHARES, 1)),
            "Against random": [f"{lift:.1f} times" for lift in caught / _REVIEWED_SHARES],
        }
        if self.has_amounts:
            columns["Value caught"] = map(percent, self.caught_within(_REVIEWED_SHARES, by_value=True))
        return pd.DataFrame(columns)

    def _confusion_grid(self, target: str) -> Grid:
        rows = []
        for score, answers in zip(self.by_class[:_MAX_CLASSES], self.confusion, strict=False):
            row = {"In truth": outcome_in_words(target, score.label), "Cases": amount(score.support)}
            if len(self.by_class) <= _MAX_CLASSES_CROSSED:
                for label, count in zip(self.counted.classes, answers, strict=True):
                    row[f"Answered {quoted(label)}"] = amount(count)
            row["Caught (recall)"] = percent(score.recall) or "-"
            row["That answer is right (precision)"] = percent(score.precision) or "-"
            rows.append(row)
        return Grid("Right and wrong answers in the test", pd.DataFrame(rows))
