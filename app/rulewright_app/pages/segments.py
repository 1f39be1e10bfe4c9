"""Tables of results for the terminal and the report: by cut-off, by the values of a column, and by rule."""

import math
from typing import Any

import numpy as np
import pandas as pd

from rulewright.data import Floats, Table
from rulewright.data.metrics import ClassScores, NumberScores, SurvivalScores
from rulewright.models import Model
from rulewright.models.printing import figure, percent
from rulewright_app.pages.words import amount
from rulewright_app.validation import Validation

_ACCEPTED = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_MAX_SEGMENTS = 30


def gains_curve(scores: Floats, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The share of the rows from the highest score down, and their share of all `values`. Ties go in together."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    rows, gained = (np.append(0, np.bincount(ranks, own).cumsum()) for own in (weights, weights * values))
    return rows / rows[-1], gained / (gained[-1] or 1)


def caught_within(tested: Validation, share: Any, by_value: bool = False) -> Any:
    """The share of the class of interest, or of its amounts, among this share of the rows with the highest chances."""
    rows, happened = tested.rows, tested.truths == tested.focus
    assert rows.probabilities is not None
    values = happened * (rows.amounts if by_value and rows.amounts is not None else 1.0)
    return np.interp(share, *gains_curve(rows.probabilities[:, tested.focus], values, tested.weights))


def base_rate(tested: Validation) -> float:
    return float(np.average(tested.truths == tested.focus, weights=tested.weights))


def result_tables(
    tested: Validation, model: Model | None, cells: Table, weights: Floats | None, by: str | None
) -> dict[str, pd.DataFrame]:
    """`cells` are the rows on which the model's own scores are counted."""
    tables = {}
    if model and model.classes and model.predictor.link.adverse and model.predictor.rules:
        tables["Cut-offs"] = _cut_offs(tested, model, model.table(cells), weights)
    if by and tested.rows.segments is not None:
        tables[f"Results by {by}"] = _by_segment(tested, by)
    return tables


def _cut_offs(tested: Validation, model: Model, table: Table, weights: Floats | None) -> pd.DataFrame:
    """The shares are the model's own. The bad rates are those of the tested rows, at these shares."""
    card = model.predictor
    tested = Validation(rows=tested.rows, positive=card.positive)
    harms, places = np.unique(card.totals(table)[:, 0] * card.link.adverse, return_inverse=True)
    counts = np.bincount(places, weights).cumsum()
    chosen = np.unique(np.abs(counts / counts[-1] - np.array(_ACCEPTED)[:, None]).argmin(axis=1))
    accepted = counts[chosen] / counts[-1]
    caught = caught_within(tested, 1 - accepted)
    side = "or less" if card.link.adverse > 0 else "or more"
    return pd.DataFrame(
        {
            "Accept a score of": [f"{own * card.link.adverse} {side}" for own in harms[chosen].tolist()],
            "Accepted": map(percent, accepted),
            "Bad rate among accepted": [f"{own:.1%}" for own in (1 - caught) * base_rate(tested) / accepted],
            "Bad cases declined": map(percent, caught),
        }
    )


def _by_segment(tested: Validation, name: str) -> pd.DataFrame:
    values = pd.Series(tested.rows.segments).fillna("(missing)").astype(str)
    largest = values[tested.weights > 0].value_counts().index[:_MAX_SEGMENTS]
    values = values.where(values.isin(largest), "(all others)")
    segments = (
        (value, tested.take((values == value).to_numpy()))
        for value in sorted(set(values[tested.weights > 0]))
    )
    return pd.DataFrame(
        [{name: value, "Cases": amount(own.weights.sum()), **_figures(own)} for value, own in segments]
    )


def _figures(tested: Validation) -> dict[str, str]:
    rows, scores, weights = tested.rows, tested.scores, tested.weights
    if isinstance(scores, ClassScores):
        flagged = np.average(rows.predicted == rows.classes[tested.focus], weights=weights)
        found = {"Observed": f"{base_rate(tested):.1%}"}
        if rows.probabilities is not None:
            found["Stated"] = f"{np.average(rows.probabilities[:, tested.focus], weights=weights):.1%}"
        found |= {"Flagged": f"{flagged:.1%}", "Accuracy": f"{scores.accuracy:.1%}"}
        return found | {"Gini": _decimals(2 * scores.auc - 1), "KS": _decimals(scores.ks)}
    if isinstance(scores, SurvivalScores):
        return {"Events": f"{scores.events:,}", "Harrell's C": _decimals(scores.concordance)}
    assert isinstance(scores, NumberScores)
    exposure = weights * (1 if rows.exposure is None else rows.exposure)
    observed, stated = (
        weights @ np.nan_to_num(tested.truths) / exposure.sum(),
        exposure @ rows.predicted / exposure.sum(),
    )
    return {"Observed": figure(observed, 4), "Stated": figure(stated, 4), "MAE": amount(scores.mae)}


def _decimals(number: float) -> str:
    return "-" if math.isnan(number) else f"{number:.3f}"


def audit_table(rules: pd.DataFrame) -> pd.DataFrame:
    shown = rules.drop(columns=["rule", "conditions", "inside", "overlaps"])
    numbers = shown.select_dtypes("number")
    shown[numbers.columns] = numbers.map(amount).assign(precision=numbers["precision"].map(percent))
    return shown.rename(columns=lambda name: name.replace("_", " "))


def comment_lines(title: str, table: pd.DataFrame) -> list[str]:
    return (
        [f"{title}:", *(f"  {line}".rstrip() for line in table.to_string(index=False).splitlines())]
        if len(table)
        else []
    )
