"""How well predictions meet the truth. All but `accuracy` load scikit-learn."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data.survival import concordance
from rulewright.data.tables import Floats, Integers, Mask, Value
from rulewright.data.values import match_values, plain_value
from rulewright.errors import DataError
from rulewright.literals import value_text

_MAX_CLASSES_SHOWN = 12
_MAX_UNKNOWN_SHOWN = 5


def class_codes(labels: Any, classes: Sequence[Value]) -> tuple[Integers, list[Value]]:
    """Each label's place among `classes`, or -1 where it is missing; and the classes, with new ones appended.

    The label "1" of a file matches the class 1.
    """
    codes, distinct = pd.factorize(np.asarray(labels, dtype=object))
    found, known = [*map(plain_value, distinct)], list(classes)
    places = []
    for value, place in zip(found, match_values(found, classes), strict=True):
        places.append(len(known) if place is None else place)
        if place is None:
            known.append(value)
    return np.array([*places, -1])[codes], known


def accuracy(predicted: Any, labels: Any, weights: Floats | None) -> float:
    """On the rows that have a label."""
    guesses, classes = class_codes(predicted, ())
    truths, _ = class_codes(labels, classes)
    rows = _counted(truths >= 0, weights)
    return float(np.average((truths == guesses)[rows], weights=None if weights is None else weights[rows]))


@attrs.frozen
class ClassScore:
    """`support` is the weight of the class's rows. A share of no rows is NaN."""

    label: Value
    support: float
    recall: float
    precision: float


@attrs.frozen(eq=False, kw_only=True)
class Scores:
    """Measured on `rows` rows; `unlabelled` more had no true value. `weight` is their sum, if weighted."""

    rows: int
    unlabelled: int
    weight: float | None

    def lines(self, how: str = "", weight_name: str | None = None) -> list[str]:
        """For the terminal. `how` follows the first figure, as in "by 5-fold cross-validation"."""
        source = f"the column {weight_name!r}" if weight_name else "their row weights"
        counting = (
            f"Each of the {self.rows:,} rows counts once."
            if self.weight is None
            else f"The {self.rows:,} rows count by {source}, {self.weight:,.10g} in all."
        )
        left_out = f" {self.unlabelled:,} more have no true value." if self.unlabelled else ""
        return [*self._figures(f" {how}" if how else ""), counting + left_out]

    def _figures(self, how: str) -> list[str]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n".join(self.lines())


@attrs.frozen(eq=False, kw_only=True)
class ClassScores(Scores):
    """`by_class` has the model's classes, and then the `unknown` labels, which count as errors.

    `confusion[true class, predicted class]` has only the model's classes as columns. With two classes, `auc`
    and `average_precision` are those of `positive`; with more, means of each class against the rest. They are
    NaN without probabilities, or with one class in the rows.
    """

    accuracy: float
    majority: float
    balanced_accuracy: float
    auc: float
    average_precision: float
    #: Kolmogorov-Smirnov: the widest gap between the two classes' shares above one score.
    ks: float
    positive: Value | None
    by_class: tuple[ClassScore, ...]
    unknown: tuple[Value, ...]
    confusion: Floats

    def _figures(self, how: str) -> list[str]:
        ranking = ""
        if not math.isnan(self.auc):
            whose = "means over the classes" if self.positive is None else f"for {value_text(self.positive)}"
            ranking = f"; AUC {self.auc:.3f} and average precision {self.average_precision:.3f}, {whose}"
            ranking += f"; Gini {2 * self.auc - 1:.3f} and KS {self.ks:.3f}" * (self.positive is not None)
        known = self.by_class[: len(self.by_class) - len(self.unknown)]
        lines = [
            f"Accuracy {self.accuracy:.1%}{how}; majority baseline {self.majority:.1%}.",
            f"Balanced accuracy {self.balanced_accuracy:.1%}{ranking}.",
            *(_class_line(own) for own in known[:_MAX_CLASSES_SHOWN]),
        ]
        if len(known) > _MAX_CLASSES_SHOWN:
            lines.append(f"  ... and {len(known) - _MAX_CLASSES_SHOWN} more classes")
        if self.unknown:
            shown = ", ".join(map(repr, self.unknown[:_MAX_UNKNOWN_SHOWN]))
            more = ", ..." if len(self.unknown) > _MAX_UNKNOWN_SHOWN else ""
            share = self.confusion[len(known) :].sum() / self.confusion.sum()
            lines.append(
                f"{share:.1%} of the rows have a label that is no class of the model: {shown}{more}."
            )
        return lines


@attrs.frozen(eq=False, kw_only=True)
class NumberScores(Scores):
    """`spread` is the RMSE of always predicting the mean."""

    r2: float
    rmse: float
    mae: float
    spread: float
    #: For counts and costs: the share of the deviance around the mean rate that is explained.
    deviance_explained: float | None = None

    def _figures(self, how: str) -> list[str]:
        rmse, mae, spread = (_amount(error) for error in (self.rmse, self.mae, self.spread))
        fit = "undefined" if math.isnan(self.r2) else f"{self.r2:.3f}"
        if self.deviance_explained is not None:
            return [f"Deviance explained {self.deviance_explained:.3f}{how}; R² {fit}; MAE {mae}."]
        return [f"R² {fit}{how}; RMSE {rmse}, against {spread} for the mean; MAE {mae}."]


@attrs.frozen(eq=False, kw_only=True)
class SurvivalScores(Scores):
    concordance: float
    events: int

    def _figures(self, how: str) -> list[str]:
        return [f"Harrell's C {self.concordance:.3f}{how}, against 0.5 for chance; {self.events:,} events."]


def measure(
    labels: Any,
    predicted: Any,
    classes: Sequence[Any],
    *,
    probabilities: Floats | None = None,
    weights: Floats | None = None,
    positive: Value | None = None,
    power: int = 0,
    exposure: Floats | None = None,
    events: Any = None,
) -> ClassScores | NumberScores | SurvivalScores:
    """`classes` are the model's, in the order of the columns of `probabilities`; a numeric target has none.

    `positive` is the class to rank by, of two. The default is the rarer in these rows.
    `power` is 1 for counts and 2 for costs; their predictions are for one unit of any `exposure`.
    With `events`, the labels are times, and a higher prediction means an earlier event.
    """
    with warnings.catch_warnings(action="ignore"):  # of figures that are undefined, which we give as NaN
        if not len(classes):
            truths, predicted = _numbers(labels), np.asarray(predicted, dtype=np.float64)
            rows = _counted(np.isfinite(truths), weights)
            size = _size(rows, ~np.isfinite(truths), weights)
            truths, predicted = truths[rows], predicted[rows]
            weights, exposure, events = (
                None if own is None else own[rows] for own in (weights, exposure, events)
            )
            if events is None:
                return _measure_numbers(truths, predicted, weights, power, exposure, size)
            found = concordance(truths, events > 0, predicted, weights)
            return SurvivalScores(**size, concordance=found, events=int(np.sum(events)))
        known = [*map(plain_value, classes)]
        truths, every = class_codes(labels, known)
        rows = _counted(truths >= 0, weights)
        size = _size(rows, truths < 0, weights)
        truths, weights = truths[rows], np.ones(rows.sum()) if weights is None else weights[rows]
        # scikit-learn's matrix is square, and a wrong target column brings as many labels as rows.
        confusion = np.zeros((len(every), len(known)))
        np.add.at(confusion, (truths, class_codes(predicted, known)[0][rows]), weights)
        support, unknown = confusion.sum(axis=1), (0, len(every) - len(known))
        hits, called = np.pad(np.diag(confusion), unknown), np.pad(confusion.sum(axis=0), unknown)
        ranked = _ranked_classes(known, support, positive)
        auc, average_precision, ks = (
            (math.nan,) * 3
            if probabilities is None
            else _ranking(truths, probabilities[rows], weights, ranked)
        )
        return ClassScores(
            **size,
            accuracy=hits.sum() / support.sum(),
            majority=support.max() / support.sum(),
            balanced_accuracy=float(np.nanmean(hits / support)),
            auc=auc,
            average_precision=average_precision,
            ks=ks,
            positive=known[ranked[0]] if len(known) == 2 else None,
            by_class=tuple(map(ClassScore, every, support, hits / support, hits / called)),
            unknown=tuple(every[len(known) :]),
            confusion=confusion,
        )


def _numbers(labels: Any) -> Any:
    try:
        return pd.to_numeric(pd.Series(np.asarray(labels, dtype=object))).to_numpy(np.float64)
    except (ValueError, TypeError) as error:
        raise DataError(f"the model predicts a number, but a true value is none: {error}") from error


def _measure_numbers(
    truths: Floats,
    predicted: Floats,
    weights: Floats | None,
    power: int,
    exposure: Floats | None,
    size: dict[str, Any],
) -> NumberScores:
    from sklearn import metrics

    exposure = np.ones(len(truths)) if exposure is None else exposure
    pair = truths, predicted * exposure
    mean = exposure * np.average(truths, weights=weights) / np.average(exposure, weights=weights)
    return NumberScores(
        **size,
        r2=float(metrics.r2_score(*pair, sample_weight=weights)) if np.ptp(truths) else math.nan,
        rmse=float(metrics.root_mean_squared_error(*pair, sample_weight=weights)),
        mae=float(metrics.mean_absolute_error(*pair, sample_weight=weights)),
        spread=float(metrics.root_mean_squared_error(truths, mean, sample_weight=weights)),
        deviance_explained=deviance_explained(truths, predicted, power, weights, exposure) if power else None,
    )


def deviance_explained(
    truths: Floats, rates: Floats, power: int, weights: Floats | None, exposure: Floats
) -> float:
    """NaN if the loss of this `power` cannot take the true values."""
    from sklearn.metrics import d2_tweedie_score

    rows, weights = exposure > 0, exposure * (1 if weights is None else weights)
    if truths.min() < 0 or (truths.min() == 0 and power > 1) or not truths.any():
        return math.nan
    return float(
        d2_tweedie_score(truths[rows] / exposure[rows], rates[rows], sample_weight=weights[rows], power=power)
    )


def _ranked_classes(classes: list[Value], support: Floats, positive: Value | None) -> list[int]:
    if len(classes) != 2:
        return list(range(len(classes)))
    chosen = None if positive is None else match_values([positive], classes)[0]
    return [int(support[1] <= support[0]) if chosen is None else chosen]


def _ranking(truths: Integers, probabilities: Floats, weights: Floats, classes: list[int]) -> list[float]:
    """AUC, average precision and KS, as means over those of `classes` that some rows have and some lack."""
    from sklearn.metrics import average_precision_score, roc_curve

    figures = []
    for label in (own for own in classes if 0 < np.count_nonzero(truths == own) < len(truths)):
        pair = truths == label, probabilities[:, label]
        false, true, _ = roc_curve(*pair, sample_weight=weights)
        precision = average_precision_score(*pair, sample_weight=weights)
        figures.append([np.trapezoid(true, false), precision, np.abs(true - false).max()])
    return list(np.mean(figures or [[math.nan] * 3], axis=0).tolist())


def _counted(labelled: Mask, weights: Floats | None) -> Mask:
    rows = labelled if weights is None else labelled & (weights > 0)
    if not rows.any():
        raise DataError("no row has both a label and a weight above zero")
    return rows


def _size(rows: Mask, unlabelled: Mask, weights: Floats | None) -> dict[str, Any]:
    weight = None if weights is None else float(weights[rows].sum())
    return {"rows": int(rows.sum()), "unlabelled": int(unlabelled.sum()), "weight": weight}


def _class_line(own: ClassScore) -> str:
    recall = "in no row" if math.isnan(own.recall) else f"recall {own.recall:.1%}"
    precision = "never predicted" if math.isnan(own.precision) else f"precision {own.precision:.1%}"
    return f"  {value_text(own.label)}: {recall}, {precision}"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e15 else f"{value:.4g}"
