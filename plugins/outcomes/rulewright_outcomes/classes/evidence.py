"""Counts rules' precision on new rows, and compares it with what they state."""

import math
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import special

from rulewright.data import Floats, Integers, Table, Value
from rulewright.data.targets import read_known_labels, read_labels
from rulewright.data.values import match_values, plain_value
from rulewright.errors import suggest, warn
from rulewright.losses import Targets
from rulewright.models import Evidence, FirstMatch, Predictor
from rulewright.models.coverage import Coverage
from rulewright.outcomes import Observed, RuleComparison
from rulewright.precision import BINOMIAL, Estimates
from rulewright_engine.calibration import class_evidence
from rulewright_engine.monitoring.effects import with_effects
from rulewright_engine.monitoring.recounting import weights_of_labelled
from rulewright_engine.monitoring.significance import Proportion, signed_root, stated_errors, tail_risks
from rulewright_engine.reporting.words import three_decimals
from rulewright_outcomes.classes.scorecards import BinaryScorecard


def beta_evidence(
    counts: Floats, correct: Floats, expected: Floats, rows: Floats, held_out: bool = False
) -> list[Evidence]:
    """Make evidence for rules whose `expected` precision is as certain as if counted on so many `rows`."""
    estimates = Estimates(BINOMIAL, expected, rows)
    return class_evidence(counts, correct, [expected, estimates.low, estimates.high], held_out)


def held_out_evidence(counts: Floats, correct: Floats, row_weight: float) -> list[Evidence]:
    """Make evidence from rows that played no part in choosing the rules: Jeffreys' estimate, and no correction.

    The figures are those of the independent rows, each of which has the weight `row_weight`.
    """
    rows = counts.sum(axis=1) / row_weight + 1
    expected = np.where(counts.any(axis=1), (correct / row_weight + 0.5) / rows, math.nan)
    return beta_evidence(counts, correct, expected, rows, held_out=True)


def recount_classes(
    predictor: Predictor, coverage: Coverage, table: Table, observed: Observed
) -> tuple[Predictor, Integers, Floats]:
    """Give the rules with new evidence, and each row's class and weight. A row without a known class weighs 0."""
    if isinstance(predictor, FirstMatch):  # printed rules know only the classes that they name
        codes, distinct = read_labels(observed.y, len(table))
        predictor, indices = _with_classes(predictor, [plain_value(label) for label in distinct])
        labels = np.array([*indices, -1])[codes]
    else:
        labels = read_known_labels(observed.y, len(table), predictor.classes)
    n_classes = len(predictor.classes)
    weights = weights_of_labelled(observed.weights, (labels >= 0) & (labels < n_classes))
    labels = labels.clip(0, n_classes - 1)
    counts = coverage.class_counts(table, labels, weights, n_classes)
    correct = counts[np.arange(len(counts)), predictor.label_indices()]
    return predictor.with_evidence(held_out_evidence(counts, correct, observed.row_weight)), labels, weights


def _with_classes(rules: FirstMatch, labels: list[Value]) -> tuple[FirstMatch, list[int]]:
    """Give the rules with all of these labels among their classes, and the index of each."""
    matches = match_values(labels, rules.classes)
    names = [
        label if match is None else rules.classes[match] for label, match in zip(labels, matches, strict=True)
    ]
    if None in matches:
        for label in dict.fromkeys(rule.label for rule in rules.listed_rules()):
            if label not in names:
                warn(
                    f"No row has the class {label!r}, which a rule predicts. {suggest(label, map(str, labels))}"
                )
        # Classes are of one type: the data's if that will do, and else text.
        renamed: dict[Any, Value] = {label: label for label in rules.classes} | dict(
            zip(names, labels, strict=True)
        )
        if len(set(map(type, renamed.values()))) > 1:
            renamed = {old: str(new) for old, new in renamed.items()}
        rules = rules.relabelled(renamed)
        names = [renamed[name] for name in names]
    return rules, [rules.classes.index(name) for name in names]


def compare_precisions(
    predictor: Predictor, stated: pd.DataFrame, table: Table, observed: Observed
) -> RuleComparison:
    """Test whether each rule's precision has fallen, and whether a scorecard's rule has lost its effect."""
    classes = predictor.classes
    support = stated["support"].to_numpy(np.float64)
    precision = stated["expected_precision"].to_numpy(np.float64)
    rows_behind = precision * (1 - precision) / np.maximum(stated_errors(stated) ** 2, 1e-18)
    rows_behind = np.maximum(np.minimum(rows_behind, support), 1)
    class_indices = {label: index for index, label in enumerate(classes)}
    rule_labels = stated["label"].map(class_indices).to_numpy(np.int64)
    # A rule that lifts a risk from 5% to 30% speaks for the class that it does not predict. Both must hold.
    two_sided = np.zeros(len(stated), dtype=bool)
    if "lift" in stated:
        two_sided = ((stated["label"] != predictor.positive) & (stated["lift"] > 1)).to_numpy()
    rule_labels = np.where(two_sided, 1 - rule_labels, rule_labels)
    before = Proportion(np.where(two_sided, 1 - precision, precision), rows_behind)

    coverage, counted_table, counted = observed.for_evidence(predictor, table)
    labels, weights = _labels_and_weights(counted, classes)
    # One more class takes the labels that the model does not know.
    counts = coverage.class_counts(counted_table, labels.clip(0), weights, len(classes) + 1)
    correct = counts[np.arange(len(counts)), rule_labels]
    rows = counts.sum(axis=1)
    with np.errstate(invalid="ignore"):
        now = Proportion(correct / rows, rows)
    excess = signed_root(before, now)
    limit = -special.ndtri(tail_risks(stated, two_sided))
    # Weights and copies count in the support, but the intervals know what the rows were worth.
    row_weights = (support / rows_behind)[support >= support.max(initial=0) / 4]
    comparison = RuleComparison(
        stated=before.share,
        observed=now.share,
        rows=rows,
        decayed=(excess < -limit) | (two_sided & (excess > limit)),
        reasons=np.where(excess < 0, "precision fell", "risk rose"),
        labelled=int(np.sum(labels >= 0)),
        are_shares=True,
        row_weight=max(1.0, min(row_weights, default=1)),
        labels=[classes[index] for index in rule_labels],
    )
    if not isinstance(predictor, BinaryScorecard):
        return comparison
    if observed.grouped:  # effects are fitted on the sample
        labels, weights = _labels_and_weights(observed, classes)
    risks = predictor.scores(table)
    rows, information = predictor.coverage.sums(table, weights, weights * risks * (1 - risks))
    by_chance = limit * np.sqrt((1 + rows / rows_behind) / np.maximum(information, 1e-18))
    is_positive = labels == classes.index(predictor.positive)
    targets = Targets(is_positive[:, None].astype(np.float64), weights)
    comparison = with_effects(comparison, by_chance, predictor, table, targets)
    if not weights.any():
        return comparison
    card = predictor.with_figures(table, weights, is_positive)
    ginis = {"gini": card.gini, "stated_gini": predictor.gini}
    gini_now, gini_before = (three_decimals(math.nan if gini is None else gini) for gini in ginis.values())
    rows_before = "recounted" if predictor.is_recounted else "training"
    return attrs.evolve(
        comparison,
        summary=f"Gini is {gini_now}, against {gini_before} on the {rows_before} rows. {comparison.summary}",
        figures=ginis,
        tables={"Score bands of these rows": card.band_table()},
    )


def _labels_and_weights(observed: Observed, classes: tuple[Value, ...]) -> tuple[Integers, Floats]:
    """Give the index of each row's class, or -1, and its effective weight, which is 0 without a label."""
    n_rows = len(observed.weights)
    labels = np.full(n_rows, -1) if observed.y is None else read_known_labels(observed.y, n_rows, classes)
    return labels, observed.effective_weights * (labels >= 0)
