"""Whether rules still do on new rows what they state. The outcome kind compares their figures; the rest is here."""

import math
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions.base import tested_names
from rulewright.data import Attribute, Floats, Table
from rulewright.errors import RulewrightError
from rulewright.models import Model
from rulewright.models.schema import ColumnProfile
from rulewright.outcomes import Observed, RuleComparison, outcome_of
from rulewright_engine.monitoring.significance import (
    COLUMN_RISK,
    COVERAGE_RISK,
    STABILITY_RISK,
    TOO_FEW_ROWS,
    Proportion,
    critical_value,
    signed_root,
)
from rulewright_engine.monitoring.stability import Stability, measure_stability
from rulewright_engine.monitoring.weighing import with_row_weight

#: From the most urgent down.
STATUSES = ("decayed", "shifted", "too few", "ok")
_UNSEEN_SHOWN = 5
_COLUMN_HEADINGS = [
    "column",
    "status",
    "stated_missing",
    "observed_missing",
    "unseen",
    "unseen_values",
    "psi",
    "psi_verdict",
    "reason",
]


@attrs.frozen(eq=False)
class Check:
    """The result of checking a model on new rows.

    Attributes
    ----------
    rules, columns : DataFrame
        A row for each rule, and for each tested column.
    rows : int
        The number of new rows.
    stability : Stability
        The population stability index of the score, and what it says.
    comparison : RuleComparison
        What the outcome kind found.
    figure : str
        The name of the figure that it compared, such as "precision".
    """

    rules: pd.DataFrame
    columns: pd.DataFrame
    rows: int
    stability: Stability
    comparison: RuleComparison
    figure: str

    @property
    def alarms(self) -> int:
        """The number of rules that have decayed or shifted."""
        return int(self.rules["status"].isin(["decayed", "shifted"]).sum())


def check_rules(model: Model, X: Any, observed: Observed) -> pd.DataFrame:
    """Give the `rules_frame` of `check_model`."""
    return rules_frame(check_model(model, X, observed))


def rules_frame(check: Check) -> pd.DataFrame:
    """Give a check's table of rules, with the stability indices in its `attrs`."""
    columns = check.columns.set_index("column")
    check.rules.attrs = {
        "summary": check.comparison.summary,
        **check.comparison.figures,
        "psi": check.stability.psi,
        "psi_verdict": check.stability.verdict,
        "psi_by_column": columns["psi"].to_dict(),
        "psi_verdict_by_column": columns["psi_verdict"].to_dict(),
    }
    return check.rules


def check_model(model: Model, X: Any, observed: Observed) -> Check:
    """Compare each rule's figure and coverage, and each tested column, with what the model states."""
    predictor = model.predictor
    cells = model.cells(X)
    table = model.table(cells)
    stated = predictor.to_frame()
    if stated["support"].isna().any() or (len(stated) and stated["interval_low"].isna().all()):
        raise RulewrightError(
            "These rules state no figures to check against. Check the JSON file of the fit, or count the figures "
            "on labelled rows first: rulewright score RULES DATA --out model.json"
        )
    observed = with_row_weight(observed, model, table)
    comparison = outcome_of(predictor).compare(model, stated, table, observed)

    coverage, counted_table, counted = observed.for_evidence(predictor, table)
    (covered,) = coverage.sums(counted_table, counted.weights)
    total = observed.weights.sum()
    now = Proportion(np.minimum(covered / total, 1), total / counted.row_weight)
    before = _stated_coverage(model, stated["support"].to_numpy(np.float64), now.share, comparison.row_weight)
    has_moved = np.abs(signed_root(before, now)) > critical_value(COVERAGE_RISK / 2, len(stated))
    columns = _check_columns(model, cells, observed.effective_weights, before.rows)
    column_changes = _column_changes_by_rule(model, columns, len(stated))

    n_rows = np.fmax(before.share, now.share) * now.rows if observed.y is None else comparison.rows
    findings = [comparison.decayed, has_moved | (column_changes != ""), n_rows < TOO_FEW_ROWS]
    movements = np.where(now.share > before.share, "covers more rows", "covers fewer rows")
    reasons = (
        np.where(comparison.decayed, comparison.reasons, ""),
        np.where(has_moved, movements, ""),
        column_changes,
    )
    figure = predictor.statistic.removeprefix("expected_")
    rules = stated.filter(["rule", "name", "conditions", "slope"]).assign(
        **({} if comparison.labels is None else {"label": comparison.labels}),
        status=np.select(findings, STATUSES[:3], "ok"),
        rows=covered,
        stated_coverage=before.share,
        observed_coverage=now.share,
        **{f"stated_{figure}": comparison.stated, f"observed_{figure}": comparison.observed},
        **comparison.amounts,
        reason=["; ".join(filter(None, parts)) for parts in zip(*reasons, strict=True)],
    )
    stability = measure_stability(
        model.score, before.rows, predictor.scores(table), observed.effective_weights, STABILITY_RISK
    )
    return Check(rules, columns, len(table), stability, comparison, figure)


def _stated_coverage(model: Model, support: Floats, observed: Floats, row_weight: float) -> Proportion:
    total = support.sum() if model.predictor.coverage.is_partition else model.rows
    if total is None:  # a file of version 1 does not say, so its rules are compared with one another
        seen = observed > 0
        implied = np.median(support[seen] / observed[seen]) if seen.any() else 0
        total = max(implied, support.max(initial=1))
    return Proportion(np.minimum(support / total, 1), total / max(row_weight, model.row_weight))


def _check_columns(model: Model, cells: Table, weights: Floats, rows_before: float) -> pd.DataFrame:
    """Test each column for more or fewer gaps, and for more unseen categories, than chance would give."""
    names = model.needed_attributes()
    attributes = {attribute.name: attribute for attribute in model.tested}
    limit = critical_value(COLUMN_RISK / 3, len(names))

    profiled = [profile.rows for profile in model.schema.values() if profile.rows]
    rows_before = min([rows_before, *profiled])

    def excess(before: float, now: float) -> Floats:
        return signed_root(Proportion(before, rows_before), Proportion(now, weights.sum()))

    rows = []
    for name in names:
        profile = model.schema.get(name, ColumnProfile())
        reasons = []
        gaps_before = math.nan if profile.gaps is None else profile.gaps
        gaps = float(np.average(np.isnan(cells.column(name)), weights=weights))
        if abs(excess(gaps_before, gaps)) > limit:
            reasons.append(f"{name} is missing in {gaps:.1%} of rows, not {gaps_before:.1%}")
        unseen = math.nan
        examples: list[Any] = []
        if attributes[name].is_nominal and model.columns != "partial":
            unseen, examples = _unseen_categories(attributes[name], profile, cells, weights)
            # By chance, new categories are as frequent as those that were seen just once.
            by_chance = max(len(attributes[name].codes) / rows_before, profile.novelty or 0)
            if excess(min(by_chance, 1), unseen) > limit:
                reasons.append(f"{name} has an unseen category in {unseen:.1%} of rows")
        stability = measure_stability(
            profile, rows_before, cells.column(name), weights, STABILITY_RISK / len(names)
        )
        status = "shifted" if reasons else "ok"
        rows.append((name, status, gaps_before, gaps, unseen, examples, *stability, "; ".join(reasons)))
    return pd.DataFrame(rows, columns=_COLUMN_HEADINGS)


def _unseen_categories(
    attribute: Attribute, profile: ColumnProfile, cells: Table, weights: Floats
) -> tuple[float, list[Any]]:
    """Give the share of rows with a category that training lacked, and the most frequent of those."""
    is_unseen = profile.unseen(attribute, cells)
    frequent = pd.Series(cells.column(attribute.name)[is_unseen]).value_counts().index[:_UNSEEN_SHOWN]
    values = cells.attribute(attribute.name).values or ()
    return float(np.average(is_unseen, weights=weights)), [values[int(code)] for code in frequent]


def _column_changes_by_rule(model: Model, columns: pd.DataFrame, n_rules: int) -> Any:
    """Give, for each rule, what has changed in the columns that it tests."""
    changes = columns[columns["reason"] != ""].set_index("column")["reason"].to_dict()
    texts = np.full(n_rules, "", dtype=object)
    if changes:
        bodies = model.predictor.bodies
        for rule, body in enumerate(bodies.members.tolist()):
            tested = {name for index in body if index >= 0 for name in tested_names(bodies.conditions[index])}
            texts[rule] = "; ".join(reason for name, reason in changes.items() if name in tested)
    return texts
