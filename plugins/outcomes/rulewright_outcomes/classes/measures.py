"""How well predicted classes and probabilities meet the truth."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Floats, Integers, Mask, Table, Value
from rulewright.data.targets import class_codes, rarest_class
from rulewright.data.values import match_values
from rulewright.errors import first_few
from rulewright.literals import value_text
from rulewright.models.printing import percent
from rulewright.outcomes import Evaluation
from rulewright_engine.evaluation.ranking import gains_curve
from rulewright_engine.reporting.words import share_text, three_decimals
from rulewright_outcomes.classes.decision_list import DecisionList
from rulewright_outcomes.classes.scorecards import BinaryScorecard

_MAX_CLASSES_SHOWN = 12
_ACCEPTED_SHARES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)


class ClassScore(NamedTuple):
    """The figures of one class. `support` is the weight of its rows, and a share of no rows is NaN."""

    label: Value
    support: float
    recall: float
    precision: float


class Ranking(NamedTuple):
    """How well probabilities rank the rows. `ks` is the widest gap between two classes' shares above one score."""

    auc: float = math.nan
    average_precision: float = math.nan
    ks: float = math.nan


class Workload(NamedTuple):
    """The share of the rows that is flagged, and what that brings. `value` is None if there are no amounts."""

    share: float
    precision: float
    recall: float
    value: float | None


class ClassMeasures(Evaluation):
    """The measures of a classifier. A label that is no class of the model counts as an error."""

    @cached_property
    def _codes(self) -> tuple[Integers, list[Value]]:
        return class_codes(self.counted.labels, self.counted.classes)

    @property
    def truths(self) -> Integers:
        """The index of each row's class. Labels that the model does not know come after its classes."""
        return self._codes[0]

    @cached_property
    def confusion(self) -> Floats:
        """`confusion[true class, predicted class]`. Only the model's classes have columns."""
        # scikit-learn's matrix is square, and a wrong target column brings as many labels as rows.
        confusion = np.zeros((len(self._codes[1]), len(self.counted.classes)))
        predicted, _ = class_codes(self.counted.predicted, self.counted.classes)
        np.add.at(confusion, (self.truths, predicted), self.weights)
        return confusion

    @cached_property
    def by_class(self) -> list[ClassScore]:
        """The figures of the model's classes, and then of the labels that it does not know."""
        padding = 0, len(self.confusion) - len(self.counted.classes)
        support = self.confusion.sum(axis=1)
        hits = np.pad(np.diag(self.confusion), padding)
        answered = np.pad(self.confusion.sum(axis=0), padding)
        with np.errstate(invalid="ignore"):
            return list(map(ClassScore, self._codes[1], support, hits / support, hits / answered))

    @property
    def accuracy(self) -> float:
        """The share of right predictions."""
        return float(np.trace(self.confusion) / self.confusion.sum())

    @property
    def majority(self) -> float:
        """The accuracy of always predicting the commonest class."""
        return float(self.confusion.sum(axis=1).max() / self.confusion.sum())

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur."""
        return float(np.nanmean([score.recall for score in self.by_class]))

    @cached_property
    def focus(self) -> int:
        """The index of the class of interest, or else of the rarest."""
        if self.training:
            return self.delivered.focus
        classes = self.counted.classes
        index = None if self.positive is None else match_values([self.positive], classes)[0]
        if index is not None:
            return index
        return rarest_class(np.bincount(self.truths, self.weights, len(classes))[: len(classes)])

    @property
    def focus_label(self) -> Value:
        """That class."""
        return self.counted.classes[self.focus]

    @property
    def base_rate(self) -> float:
        """Its share of the rows."""
        return float(np.average(self.truths == self.focus, weights=self.weights))

    @cached_property
    def ranking(self) -> Ranking:
        """Of two classes, for the class of interest. Of more, the means of each class against the rest."""
        from sklearn.metrics import average_precision_score, roc_curve

        probabilities = self.counted.probabilities
        if probabilities is None:
            return Ranking()
        figures = []
        for label in [self.focus] if self._is_binary else range(len(self.counted.classes)):
            is_label = self.truths == label
            if is_label.any() and not is_label.all():
                false, true, _ = roc_curve(is_label, probabilities[:, label], sample_weight=self.weights)
                precision = average_precision_score(
                    is_label, probabilities[:, label], sample_weight=self.weights
                )
                figures.append([np.trapezoid(true, false), precision, np.abs(true - false).max()])
        return Ranking(*np.mean(figures, axis=0).tolist()) if figures else Ranking()

    @property
    def _is_binary(self) -> bool:
        return len(self.counted.classes) == 2

    def caught_within(self, share: Any, by_value: bool = False) -> Any:
        """Give the share of the class of interest, or of its amounts, within this share of the likeliest rows."""
        assert self.counted.probabilities is not None
        values = self._values(by_value)
        return np.interp(share, *gains_curve(self.counted.probabilities[:, self.focus], values, self.weights))

    @property
    def stated_risks(self) -> Floats:
        """Each row's risk of the class of interest as printed. A list's probabilities also hold its class weights."""
        probabilities = np.asarray(self.counted.probabilities)
        predictor = self.model and self.model.predictor
        if isinstance(predictor, DecisionList) and predictor.class_weights:
            costs = dict(zip(predictor.classes, predictor.class_weights, strict=True))
            probabilities = probabilities / [costs.get(label) or 1 for label in self.counted.classes]
        return np.asarray(probabilities[:, self.focus] / probabilities.sum(axis=1))

    def _values(self, by_value: bool) -> Floats:
        """Give what catching each row is worth: nothing unless it has the class of interest."""
        return np.asarray((self.truths == self.focus) * (self.counted.inputs["amounts"] if by_value else 1.0))

    @property
    def has_amounts(self) -> bool:
        """Whether the rows say what each case is worth."""
        return "amounts" in self.counted.inputs

    @cached_property
    def workload(self) -> Workload:
        """What these predictions flag, by giving it the class of interest."""
        is_flagged = self.counted.predicted == self.focus_label
        score = self.by_class[self.focus]
        value = None
        if self.has_amounts:
            values = self.weights * self._values(by_value=True)
            value = float(values @ is_flagged / (values.sum() or 1))
        share = float(np.average(is_flagged, weights=self.weights))
        return Workload(share, score.precision, score.recall, value)

    @property
    def matched_workload(self) -> Workload | None:
        """What refits achieve if they flag the same share as the delivered model, from the likeliest row down.

        Left to themselves they may flag quite another share, so their precision and recall say little about that
        model's. It is None without refits, if that model flags no row, or if nothing ranks the rows.
        """
        share = self.delivered.workload.share
        if not (self.training and share) or self.counted.probabilities is None:
            return None
        recall = float(self.caught_within(share))
        value = float(self.caught_within(share, by_value=True)) if self.has_amounts else None
        return Workload(share, min(recall * self.base_rate / share, 1), recall, value)

    def take(self, rows: Mask) -> Evaluation:
        # In a part, another class may be the rarest.
        return attrs.evolve(super().take(rows), positive=self.focus_label)

    def figures(self, how: str = "") -> list[str]:
        n_classes = len(self.counted.classes)
        lines = [
            f"Accuracy {self.accuracy:.1%}{how}; majority baseline {self.majority:.1%}.",
            f"Balanced accuracy {self.balanced_accuracy:.1%}{self._ranking_text()}.",
            *(self._refit_lines() if self.training else self._class_lines()),
        ]
        if unknown := self._codes[1][n_classes:]:
            share = self.confusion[n_classes:].sum() / self.confusion.sum()
            lines.append(
                f"{share:.1%} of the rows have a label that is no class of the model: {first_few(unknown)}."
            )
        return lines

    def _class_lines(self) -> list[str]:
        n_classes = len(self.counted.classes)
        lines = list(map(_class_line, self.by_class[: min(n_classes, _MAX_CLASSES_SHOWN)]))
        if n_classes > _MAX_CLASSES_SHOWN:
            lines.append(f"... and {n_classes - _MAX_CLASSES_SHOWN} more classes")
        return lines

    def _refit_lines(self) -> list[str]:
        """Give the refits' precision and recall: of two classes at the delivered model's workload, else by class."""
        if self._is_binary and (load := self.matched_workload):
            value = "" if load.value is None else f", value caught {load.value:.1%}"
            return [
                f"They flag {self.workload.share:.1%} of the rows as {value_text(self.focus_label)}. Made to flag "
                f"this model's {load.share:.1%}, they give precision {load.precision:.1%}, recall "
                f"{load.recall:.1%}{value}."
            ]
        scores = (
            f"{value_text(score.label)} {percent(score.recall) or '-'} / {percent(score.precision) or '-'}"
            for score in self.by_class[:_MAX_CLASSES_SHOWN]
        )
        return [f"Recall / precision: {', '.join(scores)}."]

    def _ranking_text(self) -> str:
        auc, average_precision, ks = self.ranking
        if math.isnan(auc):
            return ""
        text = f"; AUC {auc:.3f} and average precision {average_precision:.3f}"
        if not self._is_binary:
            return f"{text}, means over the classes"
        return f"{text}, for {value_text(self.focus_label)}; Gini {2 * auc - 1:.3f} and KS {ks:.3f}"

    def segment_figures(self) -> dict[str, str | float]:
        share = self.workload.share
        figures: dict[str, str | float] = {"Observed": share_text(self.base_rate)}
        if self.counted.probabilities is not None:
            figures["Stated"] = share_text(np.average(self.stated_risks, weights=self.weights))
        figures["Flagged"] = share_text(share)
        if self._is_binary:
            figures["False positive rate"] = share_text(1 - self.by_class[1 - self.focus].recall)
            figures["False negative rate"] = share_text(1 - self.by_class[self.focus].recall)
        return figures | {
            "Ratio flagged": share,
            "Ratio not flagged": 1 - share,
            "Accuracy": share_text(self.accuracy),
            "Gini": three_decimals(2 * self.ranking.auc - 1),
            "KS": three_decimals(self.ranking.ks),
        }

    def segment_legend(self) -> str:
        label = value_text(self.focus_label)
        sentences = [
            f"Observed: the share that is {label}. Stated: the mean risk of that. Flagged: the share predicted so.",
            "Ratio of selection rates: a group's share over the highest among the groups of 30 rows or more.",
        ]
        if self._is_binary:
            sentences.append(
                f"A false positive is flagged and is not {label}. A false negative is the reverse."
            )
        return "\n".join(sentences)

    def advice(self, parameters: Mapping[str, Any]) -> list[str]:
        """Say how to flag a class that is too rare to be the likelier one anywhere."""
        could_weigh_classes = "class_weight" in parameters and parameters["class_weight"] is None
        if not (self.model and self._is_binary and could_weigh_classes) or self.delivered.workload.share:
            return []
        return [
            f"No training row is predicted to be {value_text(self.focus_label)}. To rank rows, use `predict --proba`. "
            "To flag some, fit",
            "with --set class_weight=balanced, or with --learner rule_set.",
        ]

    def tables(self, cells: Table) -> dict[str, pd.DataFrame]:
        """Give a scorecard's cut-offs, and beside them the bad rate of any refits that accept the same share."""
        card = self.model and self.model.predictor
        if not (self.model and isinstance(card, BinaryScorecard) and card.rules):
            return {}
        delivered = attrs.evolve(self.delivered, positive=card.positive)
        direction = card.risk_direction
        totals: Any = delivered.counted.decisions
        if totals is None:
            totals = card.totals(self.model.table(cells))[delivered.is_counted, 0]
        risk_ranks, indices = np.unique(totals * direction, return_inverse=True)
        rows_up_to = np.bincount(indices, delivered.weights).cumsum()
        bad_up_to = np.bincount(indices, delivered.weights * (delivered.truths == delivered.focus)).cumsum()
        shares = rows_up_to / rows_up_to[-1]
        chosen = np.unique(np.abs(shares - np.array(_ACCEPTED_SHARES)[:, None]).argmin(axis=1))
        side = "or less" if direction > 0 else "or more"
        columns = {
            "Accept a score of": [f"{rank * direction} {side}" for rank in risk_ranks[chosen].tolist()],
            "Accepted": map(percent, shares[chosen]),
            "Bad rate among accepted": map("{:.1%}".format, bad_up_to[chosen] / rows_up_to[chosen]),
            "Bad cases declined": [
                percent(1 - bad / bad_up_to[-1]) if bad_up_to[-1] else "-" for bad in bad_up_to[chosen]
            ],
        }
        if self.training:
            accepted_bad = (1 - self.caught_within(1 - shares[chosen])) * self.base_rate
            columns["Bad rate of refits on unseen rows"] = map("{:.1%}".format, accepted_bad / shares[chosen])
        return {"Cut-offs": pd.DataFrame(columns)}


def _class_line(score: ClassScore) -> str:
    recall = "in no row" if math.isnan(score.recall) else f"recall {score.recall:.1%}"
    precision = "never predicted" if math.isnan(score.precision) else f"precision {score.precision:.1%}"
    return f"{value_text(score.label)}: {recall}, {precision}"
