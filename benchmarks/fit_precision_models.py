"""Fits the coefficients behind `expected_precision`, and compares the ways of estimating it.

    python benchmarks/fit_precision_models.py DATA_DIR

It uses the paper's 27 meta sets and generated data, and never the ten test sets.
"""

import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import betabinom

import sets
from rulewright import CoveringClassifier, RipperClassifier, RuleListClassifier
from rulewright.data import Dataset
from rulewright.data.splits import stratified_folds
from rulewright.search import Examples
from rulewright_learners import precision
from rulewright_learners.lists import Draft
from rulewright_learners.precision import Check, PrecisionModel
from rulewright_learners.rule_list.objectives import Accuracy
from rulewright_learners.rule_list.vetting import vetted

RIDGE = 1e-4
HEURISTICS = ["precision", "laplace", "accuracy", "wra", "correlation", "m_estimate"]
LEARNERS = {
    "unpruned": [*map(CoveringClassifier, HEURISTICS), RipperClassifier(prune=False)],
    "ripper": [RipperClassifier(random_state=seed) for seed in range(4)],
    "rule_list": [RuleListClassifier()],
}


@attrs.frozen
class Case:
    """One fit: its record with its test counts, and the checks that it made on its own training rows."""

    dataset: str
    outcome: Check
    checks: list[Check]


def splits(data_dir: Path) -> Iterator[tuple[str, Dataset, Dataset]]:
    for data in sets.uci("meta27", data_dir):
        for train, test in stratified_folds(data.labels, 5, seed=0):
            yield data.name, data.take(train), data.take(test)
    for seed in range(2):
        for rows in (150, 700, 6000):
            total = rows + 4000
            for data in (
                sets.generated("f2", total, 20, seed),
                sets.generated("r1", total, 8 if rows == 700 else 25, seed, shares=[0.6, 0.4]),
                sets.clusters(total, 10, 2, seed),
                sets.clusters(total, 50, 2, seed),
                sets.clusters(total, 20, 4 if rows < 1000 else 12, seed),
            ):
                yield f"generated {data.name} {rows}", data.take(slice(rows)), data.take(slice(rows, None))


def run_case(learner, name: str, train: Dataset, test: Dataset) -> Case:
    seen, unseen = (Examples(part.table, part.labels, len(part.classes)) for part in (train, test))
    if isinstance(learner, RuleListClassifier):
        draft, checks = learner._search(seen, Accuracy(np.ones(seen.n_classes), 1))
        draft = vetted(draft, checks, seen, Accuracy(np.ones(seen.n_classes), 1))[0]
    else:
        learner.fit(train.table, train.labels)
        draft, checks = (
            Draft([(r.conditions, r.label) for r in learner.rules_], learner.default_rule_.label),
            [],
        )
    return Case(name, Check(draft.record(seen), draft.counts(unseen)), checks)


def fit_coefficients(cases: list[Case]) -> np.ndarray:
    """Logistic regression. Each fit weighs the same, and within it each rule as its held-out coverage."""
    log_odds, terms = map(
        np.concatenate, zip(*(precision.terms(case.outcome.record) for case in cases), strict=True)
    )
    right = np.concatenate([case.outcome.correct / case.outcome.support.sum() for case in cases]) / len(cases)
    covered = np.concatenate([case.outcome.support / case.outcome.support.sum() for case in cases]) / len(
        cases
    )

    def loss(coefficients):
        z = log_odds - terms @ coefficients
        value = (
            -right @ log_expit(z) - (covered - right) @ log_expit(-z) + RIDGE * coefficients @ coefficients
        )
        return value, (right - covered * expit(z)) @ terms + 2 * RIDGE * coefficients

    return minimize(loss, np.zeros(terms.shape[1]), jac=True, method="BFGS", tol=1e-8).x


def fit_spread(coefficients: np.ndarray, cases: list[Case]) -> np.ndarray:
    """Beta-binomial likelihood of the held-out counts, with each list weighing the same."""
    model = PrecisionModel(coefficients, [1, 1])
    columns = [
        (
            model.estimate(o.record, case.checks).mean,
            o.record.support,
            o.support,
            o.correct,
            o.support**0 / len(o.support),
        )
        for case in cases
        for o in [case.outcome]
    ]
    mean, support, covered, right, weight = np.hstack(columns)

    def loss(spread):
        concentration = spread[0] + spread[1] * support
        return -weight @ betabinom.logpmf(right, covered, mean * concentration, (1 - mean) * concentration)

    return minimize(loss, [3, 0.5], bounds=[(1, 50), (0.01, 1)]).x


def report(title: str, cases: list[Case], means: list[np.ndarray]) -> None:
    """The gap, in points, between expected and held-out precision of the rules of each data set."""
    sums, error = {}, 0
    for case, mean in zip(cases, means, strict=True):
        covered, right = case.outcome.support[:-1], case.outcome.correct[:-1]
        sums.setdefault(case.dataset, np.zeros(2))[:] += covered @ mean[:-1] - right.sum(), covered.sum()
        error += (
            right @ (1 - mean[:-1]) ** 2 + (covered - right) @ mean[:-1] ** 2
        ) / case.outcome.support.sum()
    # A gap on a handful of held-out rows is noise.
    gaps = np.array([100 * gap / covered for gap, covered in sums.values() if covered >= 30])
    print(
        f"  {title:22} mean gap {gaps.mean():+5.1f}   mean absolute {np.abs(gaps).mean():4.1f}   "
        f"worst {np.abs(gaps).max():4.1f}   Brier {error / len(cases):.5f}"
    )


def compare_estimates(cases: list[Case]) -> None:
    """Each data set is estimated by coefficients that were fitted without it."""
    part_of = {name: index % 5 for index, name in enumerate(dict.fromkeys(case.dataset for case in cases))}
    fitted = [fit_coefficients([c for c in cases if part_of[c.dataset] != part]) for part in range(5)]
    pairs = [(PrecisionModel(fitted[part_of[case.dataset]], [1, 1]), case) for case in cases]
    blank = PrecisionModel(0 * fitted[0], [1, 1])
    records = [case.outcome.record for case in cases]
    report(
        "training precision", cases, [record.correct / np.maximum(record.support, 1) for record in records]
    )
    report("model", cases, [model.estimate(case.outcome.record).mean for model, case in pairs])
    if any(case.checks for case in cases):
        report(
            "checks",
            cases,
            [blank.estimate(case.outcome.record, case.checks, trust=100).mean for case in cases],
        )
        report(
            "model and checks",
            cases,
            [model.estimate(case.outcome.record, case.checks).mean for model, case in pairs],
        )


def main(data_dir: Path) -> None:
    warnings.simplefilter("ignore")
    data, lines = list(splits(data_dir)), []
    for kind, learners in LEARNERS.items():
        cases = Parallel(-1)(delayed(run_case)(learner, *split) for learner in learners for split in data)
        print(kind)
        compare_estimates(cases)
        coefficients = fit_coefficients(cases).round(4)
        model = {
            "coefficients": coefficients.tolist(),
            "spread": fit_spread(coefficients, cases).round(3).tolist(),
        }
        lines.append(f' "{kind}": {json.dumps(model)}')
    Path(precision.__file__).with_name(precision.COEFFICIENTS_FILE).write_text(
        "{\n" + ",\n".join(lines) + "\n}\n"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
