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
# Below this share, whole cases in a thousand are too coarse.
_FEW_FLAGS = 0.01


class ClassEvaluation(ClassMeasures):
    """A classifier's measures, with their report."""

    def report(self, fit: Fit) -> tuple[list[Block], list[Block]]:
        from rulewright_engine.reporting.plots import calibration_plot, gains_plot

        target = fit.dataset.target
        outcome = outcome_in_words(target, self.focus_label)
        summary: list[Block] = [
            Text(self._introduction(fit, outcome)),
            Text(self.delivered._past_text(target, outcome)),
        ]
        load = self.matched_workload
        if self.training:
            summary.append(Text(self._refits_text(load)))
        # Of two classes, the refits' answers would pass for the model's, although they flag another share.
        shows_answers = self.training and not (load and self._is_binary)
        answers: list[Block] = [self._confusion_grid(target, "the refits")] if shows_answers else []
        probabilities = self.counted.probabilities
        if probabilities is None or len(np.unique(self.truths)) < 2:
            return summary, answers
        ranker = "the refits" if self.training else "this model"
        summary.append(
            Text(
                f"Reviewing the tenth of all cases with the highest chance that {outcome}, according to {ranker}, "
                f"would catch {percent(float(self.caught_within(0.1)))} of them, against 10% at random."
            )
        )
        ranked = probabilities[:, self.focus], (self.truths == self.focus).astype(np.float64), self.weights
        marked = load if self.training else self.workload
        flagged = (marked.share, marked.recall) if marked and marked.share else None
        return summary, [
            Grid(f"Finding the cases where {outcome}", self._review_table()),
            Plot("What each workload catches", gains_plot(gains_curve(*ranked), "Cases caught", flagged)),
            Plot(
                "Do the stated chances come true?",
                calibration_plot(self.stated_risks, *ranked[1:], f"chance that {outcome}", shares=True),
            ),
            *answers,
        ]

    def training_blocks(self, fit: Fit) -> list[Block]:
        return [self.delivered._confusion_grid(fit.dataset.target, "this model")]

    def _introduction(self, fit: Fit, outcome: str) -> str:
        n_present = sum(score.support > 0 for score in self.delivered.by_class)
        aim = (
            f"whether {outcome}"
            if n_present <= 2
            else f"which of {n_present} values {fit.dataset.target} has"
        )
        return f"{introduce(fit, aim)} In {percent(self.delivered.base_rate)} of them {outcome}."

    def _past_text(self, target: str, outcome: str) -> str:
        """Say what the delivered model does on its training rows."""
        commonest = outcome_in_words(target, max(self.by_class, key=lambda score: score.support).label)
        accuracy = (
            f"On these past cases, this model's answer is right in {self.accuracy:.1%}{self._gini_text()}. With no "
            f"rules at all, always answering that {commonest} would be right in {self.majority:.1%}."
        )
        load = self.workload
        if not load.share:
            return f"{accuracy} This model gives no case the answer that {outcome}."
        return (
            f"{accuracy} Of every 1,000 cases, it flags {_per_thousand(load.share)} with the answer that {outcome}. "
            f"{_yield_text(load)}; flagging as many at random would catch {percent(load.share)}."
        )

    def _refits_text(self, load: Workload | None) -> str:
        accuracy = f"{self.accuracy:.1%}{self._gini_text()}"
        text = f"On cases that they did not see, refits (explained below) were right in {accuracy}."
        if load:
            text += (
                f" They flag {_per_thousand(self.workload.share)} of every 1,000, and were made to flag this model's "
                f"{_per_thousand(load.share)} for comparison. {_yield_text(load)}."
            )
        return text

    def _gini_text(self) -> str:
        if not self._is_binary or math.isnan(self.ranking.auc):
            return ""
        return f" (Gini {2 * self.ranking.auc - 1:.2f}, KS {self.ranking.ks:.2f})"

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

    def _confusion_grid(self, target: str, whose: str) -> Grid:
        rows = []
        for score, answers in zip(self.by_class[:_MAX_CLASSES], self.confusion, strict=False):
            row = {"In truth": outcome_in_words(target, score.label), "Cases": amount(score.support)}
            if len(self.by_class) <= _MAX_CLASSES_CROSSED:
                for label, count in zip(self.counted.classes, answers, strict=True):
                    row[f"Answered {quoted(label)}"] = amount(count)
            row["Caught (recall)"] = percent(score.recall) or "-"
            row["That answer is right (precision)"] = percent(score.precision) or "-"
            rows.append(row)
        return Grid(f"Right and wrong answers of {whose}", pd.DataFrame(rows))


def _per_thousand(share: float) -> str:
    return f"{1000 * share:,.0f}" if share >= _FEW_FLAGS else f"{1000 * share:.2g}"


def _yield_text(load: Workload) -> str:
    value = "" if load.value is None else f" and {percent(load.value)} of their value"
    caught = f"{percent(load.recall)} of all such cases{value}"
    return f"Of those flags {percent(load.precision)} are right, which catches {caught}"
