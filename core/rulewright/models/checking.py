"""Whether rules still do on new rows what they state.

A stated figure is an estimate too, so each test compares two samples: the rows behind it, and the new ones.
"""

import math
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from scipy import special

from rulewright.conditions.base import tested_names
from rulewright.data import Floats, Table
from rulewright.data.targets import read_amounts
from rulewright.errors import DataError, RulewrightError
from rulewright.models.audit import audited
from rulewright.models.links import Flags, Yield
from rulewright.models.model import Model
from rulewright.models.recounting import Outcomes, hits, means, read_classes, rule_sums
from rulewright.models.rules import INTERVAL_LEVEL
from rulewright.models.schema import Column

STATUSES = ("decayed", "shifted", "too few", "ok")

# The chance of a false alarm in a batch, for each family of tests. A family divides it among its tests.
_OUTCOME_RISK, _COVERAGE_RISK, _COLUMN_RISK = 0.025, 0.015, 0.01
FALSE_ALARMS = _OUTCOME_RISK + _COVERAGE_RISK + _COLUMN_RISK
# A change is not worth an alarm below this many log-odds, or for a number, standard deviations.
_SLACK_IN_ODDS, _SLACK_IN_SPREAD = 0.1, 0.05
_TOO_FEW = 20
_UNSEEN_SHOWN = 5
_ERRORS_IN_INTERVAL = 2 * special.ndtri((1 + INTERVAL_LEVEL) / 2)


class _Sample(NamedTuple):
    """Shares, and how many independent rows each is worth."""

    share: Any
    rows: Any


@attrs.frozen(eq=False)
class Check:
    """`rules` has a row for each rule, and `columns` for each tested column. `labelled` of the `rows` had a label.

    `psi` is the population stability index of the score. `caught` is what a set brought on the labelled rows.
    """

    rules: pd.DataFrame
    columns: pd.DataFrame
    rows: int
    labelled: int
    psi: float = math.nan
    caught: Yield | None = None

    @property
    def alarms(self) -> int:
        return int(self.rules["status"].isin(["decayed", "shifted"]).sum())


def checked(model: Model, X: Any, given: Outcomes) -> Check:
    cells, stated, y = model.cells(X), model.predictor.to_frame(), given.y
    table = model.table(cells)
    if stated["support"].isna().any() or (len(stated) and stated["interval_low"].isna().all()):
        raise RulewrightError(
            "These rules state no figures to check against. Check the JSON file of the fit, or count the figures "
            "on labelled rows first: rulewright score RULES DATA --out model.json"
        )
    if not len(table):
        raise DataError("there are no rows to check")
    weights = given.weights(len(table))
    covered = rule_sums(model.predictor, table, weights[:, None])[:, 0]
    # Scaled so that they add up to the number of independent rows that they are worth.
    worth = weights * (weights.sum() / (weights @ weights))
    now = _Sample(covered / weights.sum(), worth.sum())
    before = _stated_coverage(model, stated, now.share)
    moved = np.abs(_surprise(before, now)) > _limit(_COVERAGE_RISK / 2, len(stated))
    coverage = {"rows": covered, "stated_coverage": before.share, "observed_coverage": now.share}

    outcomes = (_precisions if model.classes else _means)(model, stated, table, given, worth)
    columns = _columns(model, cells, worth, before.rows)
    changed = _changes_by_rule(model, columns, len(stated))
    evidence = np.fmax(before.share, now.share) * now.rows if y is None else outcomes.rows
    status = np.select([outcomes.decayed, moved | (changed != ""), evidence < _TOO_FEW], STATUSES[:3], "ok")
    reasons = zip(
        np.where(outcomes.decayed, outcomes.reason, ""),
        np.where(moved, np.where(now.share > before.share, "covers more rows", "covers fewer rows"), ""),
        changed,
        strict=True,
    )
    rules = stated.filter(["rule", "name", "conditions"]).assign(
        **outcomes.labels,
        status=status,
        **coverage,
        **outcomes.figures,
        reason=["; ".join(filter(None, own)) for own in reasons],
    )
    caught = None
    if isinstance(model.predictor.link, Flags) and outcomes.labelled:
        labels = read_classes(y, len(table), model.classes)
        amounts = None if given.amounts is None else read_amounts(given.amounts, len(table))
        positive = labels == model.classes.index(model.predictor.positive)
        audit = audited(model.predictor, table, positive, weights * (labels >= 0), amounts)
        caught = audit.outlook.whole
        if amounts is not None:
            rules.insert(len(rules.columns) - 1, "value_caught", audit.rules["value"])
    psi = stability_index(model.score, model.predictor.scores(table), weights)
    return Check(rules, columns, len(table), outcomes.labelled, psi, caught)


def stability_index(column: Column | None, cells: Floats, weights: Floats) -> float:
    """PSI over the bins of the fit. Half a row stands in for an empty bin."""
    if column is None or not column.shares:
        return math.nan
    shares = np.array([column.shares, column.shares_of(cells, weights, len(column.shares)).tolist()])
    before, now = np.maximum(shares, 0.5 / len(cells))
    return float((now - before) @ np.log(now / before))


def share_text(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}"


def _limit(risk: float, tests: int) -> float:
    return float(-special.ndtri(risk / max(tests, 1)))


def _outcome_risks(stated: pd.DataFrame, two_sided: Any) -> Floats:
    """For each tail of a rule's test. Large rules get more: they matter most, and a search flatters them least."""
    support = stated["support"].to_numpy(np.float64)
    return np.asarray(_OUTCOME_RISK * support / (support.sum() or 1) / (1 + two_sided))


def _surprise(stated: _Sample, observed: _Sample) -> Floats:
    """How far the observed share is above the stated one, beyond the slack, in standard errors; NaN if unknown.

    It is the signed root of the likelihood ratio, which unlike a z-test holds for rare outcomes.
    """
    with np.errstate(all="ignore"):
        sign = np.sign(observed.share - stated.share)
        first = special.expit(special.logit(stated.share) + sign * _SLACK_IN_ODDS)
        second = observed.share - sign * 0.5 / observed.rows  # counts are whole
        pooled = (first * stated.rows + second * observed.rows) / (stated.rows + observed.rows)
        ratio = sum(
            rows * (special.kl_div(share, pooled) + special.kl_div(1 - share, 1 - pooled))
            for share, rows in ((first, stated.rows), (second, observed.rows))
        )
        return np.asarray(np.where(sign * (second - first) <= 0, 0, sign * np.sqrt(2 * np.maximum(ratio, 0))))


def _stated_error(stated: pd.DataFrame) -> Floats:
    return np.asarray((stated["interval_high"] - stated["interval_low"]) / _ERRORS_IN_INTERVAL, np.float64)


def _stated_precision(stated: pd.DataFrame) -> _Sample:
    share = stated["expected_precision"].to_numpy(np.float64)
    rows = share * (1 - share) / np.maximum(_stated_error(stated) ** 2, 1e-18)
    return _Sample(share, np.maximum(np.minimum(rows, stated["support"].to_numpy(np.float64)), 1))


def _stated_coverage(model: Model, stated: pd.DataFrame, observed: Floats) -> _Sample:
    support = stated["support"].to_numpy(np.float64)
    total = support.sum() if model.predictor.is_ordered else model.rows
    if total is None:  # an ensemble of version 1 does not say, so its rules are compared with one another
        seen = observed > 0
        total = max(np.median(support[seen] / observed[seen]) if seen.any() else 0, support.max(initial=1))
    # Weights and copies count in the support, but the intervals know what the rows were worth.
    scale = 1.0
    if model.classes and support.any():
        scale = max(1.0, np.min((support / _stated_precision(stated).rows)[support >= support.max() / 4]))
    return _Sample(np.minimum(support / total, 1), total / scale)


class _Outcomes(NamedTuple):
    """`rows` is what each rule's labelled rows are worth. `labels` and `figures` are columns of the result."""

    labelled: int
    rows: Floats
    decayed: Any
    reason: Any
    labels: dict[str, Any]
    figures: dict[str, Any]


def _precisions(
    model: Model, stated: pd.DataFrame, table: Table, given: Outcomes, worth: Floats
) -> _Outcomes:
    classes, before, y = model.classes, _stated_precision(stated), given.y
    places = stated["label"].map({label: place for place, label in enumerate(classes)}).to_numpy(np.int64)
    labels = np.full(len(table), -1) if y is None else read_classes(y, len(table), classes)
    # A rule that lifts a risk from 5% to 30% speaks for the class that it does not predict. Both must hold.
    turned = np.zeros(len(stated), dtype=bool)
    if "lift" in stated:
        turned = (stated["label"] != model.predictor.positive).to_numpy() & (stated["lift"] > 1).to_numpy()
        places = np.where(turned, 1 - places, places)
        before = before._replace(share=np.where(turned, 1 - before.share, before.share))
    correct, rows = np.zeros((2, len(stated)))
    if y is not None:
        correct, rows = hits(model.predictor, table, labels, worth * (labels >= 0), places)
    with np.errstate(invalid="ignore"):
        now = _Sample(correct / rows, rows)
    surprise, limit = _surprise(before, now), -special.ndtri(_outcome_risks(stated, turned))
    return _Outcomes(
        int(np.sum(labels >= 0)),
        now.rows,
        (surprise < -limit) | (turned & (surprise > limit)),
        np.where(surprise < 0, "precision fell", "risk rose"),
        {"label": [classes[place] for place in places]},
        {"stated_precision": before.share, "observed_precision": now.share},
    )


def _means(model: Model, stated: pd.DataFrame, table: Table, given: Outcomes, worth: Floats) -> _Outcomes:
    expected, word = stated[model.predictor.link.expected].to_numpy(np.float64), model.predictor.link.expected
    word = word.removeprefix("expected_")
    labelled, rows, seen, variances = 0, np.zeros(len(stated)), *np.full((2, len(stated)), np.nan)
    if given.y is not None:
        found = means(model.predictor, table, given, worth)
        labelled, rows, seen, variances = int(found.labelled.sum()), found.rows, found.means, found.variances
    error = _stated_error(stated)
    with np.errstate(all="ignore"):
        # A batch that lacks the rare large values has both a low mean and a low variance.
        support = np.minimum(stated["support"].to_numpy(np.float64), (model.rows or np.inf))
        variances = np.maximum(
            variances, np.minimum(error**2 * support, 4 * variances if word == "mean" else np.inf)
        )
        excess = np.abs(seen - expected) - _SLACK_IN_SPREAD * np.sqrt(variances) - 1e-9 * np.abs(expected)
        limit = -special.stdtrit(rows - 1, _outcome_risks(stated, two_sided=True))
        decayed = excess > limit * np.sqrt(error**2 + variances / rows)
    reason = np.where(seen < expected, *(f"{word.replace('_', ' ')} {way}" for way in ("fell", "rose")))
    return _Outcomes(
        labelled, rows, decayed, reason, {}, {f"stated_{word}": expected, f"observed_{word}": seen}
    )


def _columns(model: Model, table: Table, worth: Floats, rows_before: float) -> pd.DataFrame:
    """Missing values and unseen categories in each tested column."""
    names, known = model.needed_attributes(), {own.name: own for own in model.tested}
    limit, found = _limit(_COLUMN_RISK / 3, len(names)), []
    for name in names:
        cells, column, reasons = table.column(name), model.schema.get(name, Column()), []
        before = math.nan if column.gaps is None else column.gaps
        missing = float(np.average(np.isnan(cells), weights=worth))
        if abs(_surprise(_Sample(before, rows_before), _Sample(missing, worth.sum()))) > limit:
            reasons.append(f"{name} is missing in {missing:.1%} of rows, not {before:.1%}")
        unseen, examples = math.nan, []
        if (values := known[name].values) is not None and model.columns != "partial":
            new = column.unseen(known[name], table)
            unseen = float(np.average(new, weights=worth))
            frequent = pd.Series(cells[new]).value_counts().index[:_UNSEEN_SHOWN]
            examples = [(table.attribute(name).values or ())[int(code)] for code in frequent]
            # By chance, new categories are as frequent as those seen just once.
            by_chance = _Sample(min(max(len(values) / rows_before, column.novelty or 0), 1), rows_before)
            if _surprise(by_chance, _Sample(unseen, worth.sum())) > limit:
                reasons.append(f"{name} has an unseen category in {unseen:.1%} of rows")
        figures = before, missing, unseen, examples, stability_index(column, cells, worth)
        found.append((name, "shifted" if reasons else "ok", *figures, "; ".join(reasons)))
    heads = [
        "column",
        "status",
        "stated_missing",
        "observed_missing",
        "unseen",
        "unseen_values",
        "psi",
        "reason",
    ]
    return pd.DataFrame(found, columns=heads)


def _changes_by_rule(model: Model, columns: pd.DataFrame, count: int) -> Any:
    """For each rule, what has changed in the columns that it tests."""
    changes = {
        name: reason for name, reason in zip(columns["column"], columns["reason"], strict=True) if reason
    }
    texts, bodies = np.full(count, "", dtype=object), model.predictor.bodies
    for rule, body in enumerate(bodies.members.tolist() if changes else ()):
        tested = {name for index in body if index >= 0 for name in tested_names(bodies.conditions[index])}
        texts[rule] = "; ".join(reason for name, reason in changes.items() if name in tested)
    return texts
