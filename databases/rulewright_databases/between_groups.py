"""Allows for groups that differ, such as sites. The few that are held out then say little about a rule in others."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import special

from rulewright.errors import DataError
from rulewright.models import Predictor, Rule
from rulewright.models.rules import INTERVAL_LEVEL
from rulewright_databases.columns import ModelColumns
from rulewright_databases.settings import SETTINGS
from rulewright_engine.monitoring.recounting import recount_model
from rulewright_engine.monitoring.significance import stated_errors


def across_groups(
    tested: Predictor,
    counted: Predictor,
    columns: ModelColumns,
    rows: pa.Table,
    group: str,
    held_out_share: float,
    is_by_time: bool,
) -> Predictor:
    """Widen the intervals of the rules that do otherwise in some groups than in others.

    Parameters
    ----------
    tested, counted : Predictor
        The rules, recounted on the held-out rows and on all. The first is given back if all groups agree.
    columns : ModelColumns
        The model as it was fitted to the searched rows.
    rows : Table of Arrow
        A sample of all groups.
    group : str
        The column of the groups.
    held_out_share : float
        The share of the rows that were held out. With times too, its root is about that of the groups.
    is_by_time : bool
        Whether the held-out rows are the latest, and so alone tell what to expect. If not, the estimate of such a
        rule also takes in the fit's own, which is of all other groups, and the model's other figures are of all.
    """
    by_bundle = list(_counted_by_bundle(columns, rows, group))
    held_out_rules = tested.listed_rules()
    evidence = [rule.evidence for rule in held_out_rules]
    result = tested
    for index, fitted in enumerate(columns.model.predictor.listed_rules()):
        held_out = held_out_rules[index]
        estimates = _figures([rules[index] for rules in by_bundle])
        if not (held_out.evidence and np.isfinite(held_out.expected) and _differ(estimates)):
            continue
        if is_by_time:
            expected = held_out.expected
            interval = _interval(expected, estimates, np.sqrt(held_out_share))
        else:
            expected = held_out_share * held_out.expected + (1 - held_out_share) * fitted.expected
            interval = _interval(expected, estimates, 1)
            result = counted
        evidence[index] = attrs.evolve(held_out.evidence, expected_precision=expected, interval=interval)
    return result.with_evidence(evidence)


def _interval(expected: float, estimates: pd.DataFrame, share_of_groups: float) -> tuple[float, float]:
    """Give Student's interval for a figure that rests on this share of the groups behind the bundles' estimates."""
    error = estimates["expected"].std() / np.sqrt(share_of_groups * len(estimates))
    margin = error * special.stdtrit(len(estimates) - 1, (1 + INTERVAL_LEVEL) / 2)
    # The bundles' own intervals keep a share between 0 and 1.
    lowest = min(expected, estimates["interval_low"].min())
    highest = max(expected, estimates["interval_high"].max())
    return max(expected - margin, lowest), min(expected + margin, highest)


def _counted_by_bundle(columns: ModelColumns, rows: pa.Table, group: str) -> Iterator[Sequence[Rule]]:
    """Deal the groups out into bundles, and give the rules as they are counted in each."""
    bundles = pd.factorize(rows[group].to_pandas())[0] % SETTINGS.group_bundles
    for bundle in np.unique(bundles):
        with suppress(DataError):  # as where a group has only one arm
            read = columns.read(rows.filter(bundles == bundle))
            yield recount_model(columns.model, read.cells, read.observed).predictor.listed_rules()


def _figures(rules: Sequence[Rule]) -> pd.DataFrame:
    """Give the estimates of those rules that have any."""
    figures = [(rule.expected, *rule.interval) for rule in rules if rule.support]
    return pd.DataFrame(figures, columns=["expected", "interval_low", "interval_high"]).dropna()


def _differ(estimates: pd.DataFrame) -> bool:
    """Tell by Cochran's Q whether estimates are further apart than their intervals allow."""
    errors = stated_errors(estimates)
    if len(estimates) < 2 or not errors.all():
        return False
    deviations = estimates["expected"] - np.average(estimates["expected"], weights=errors**-2)
    return bool(special.chdtrc(len(estimates) - 1, np.sum((deviations / errors) ** 2)) < SETTINGS.group_risk)
