"""Fits the coefficients behind `expected_precision`, and compares the ways of estimating it.

    python benchmarks/fit_precision_models.py DATA_DIR [MODEL ...]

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
from rulewright.data.repeats import observations
from rulewright.data.splits import folds
from rulewright.estimator import Fitting
from rulewright.search import Examples
from rulewright_learners import precision
from rulewright_learners.lists import Draft
from rulewright_learners.precision import Check, PrecisionModel

# Lists of risks have little optimism to learn from.
RIDGE = {"unpruned": 1e-4, "ripper": 1e-4, "rule_list": 1e-4, "risk_list": 1e-2}
SMALL_RULE = 10
HEURISTICS = ["precision", "laplace", "accuracy", "wra", "correlation", "m_estimate"]
LEARNERS = {
    "unpruned": [*map(CoveringClassifier, HEURISTICS), RipperClassifier(prune=False)],
    "ripper": [RipperClassifier(random_state=seed) for seed in range(3)],
    "rule_list": [RuleListClassifier(objective="accuracy", class_weight=own) for own in (None, "balanced")],
    "risk_list": [RuleListClassifier(objective="probability")],
}


@attrs.frozen
class Case:
    """One fit: its tally with its test counts, and the checks that it made on its own training rows."""

    dataset: str
    outcome: Check
    checks: list[Check]


def splits(data_dir: Path) -> Iterator[tuple[str, Dataset, Dataset]]:
    for data in sets.uci("meta27", data_dir):
        for train, test in folds(data, 3, seed=0):
            yield data.name, data.take(train), data.take(test)
    for seed, rows in enumerate((150, 150, 700, 700, 2000, 6000)):
        total = rows + 4000
        for data in (
            sets.generated("f2", total, 20, seed),
            sets.generated("r1", total, 8 if rows == 700 else 25, seed, shares=[0.6, 0.4]),
            sets.clusters(total, 10, 2, seed),
            sets.clusters(total, 50, 2, seed),
            sets.clusters(total, 20, 4 if seed % 2 else 16, seed),
            sets.risks(total, 12, 0.06, seed),
            sets.risks(total, 25, 0.25, seed),
        ):
            yield f"generated {data.name} {rows}", data.take(slice(rows)), data.take(slice(rows, None))


def suits(learner, data: Dataset) -> bool:
    """Risks are stated for two classes, and class weights matter where classes are uneven."""
    sizes = np.bincount(data.labels)
    if getattr(learner, "class_weight", None):
        return sizes.max() > 2 * sizes[sizes > 0].min()
    return getattr(learner, "objective", None) != "probability" or len(data.classes) == 2


def run_case(learner, name: str, train: Dataset, test: Dataset) -> Case:
    warnings.simplefilter("ignore")
    seen, unseen = (Examples(part.table, part.labels, len(part.classes)) for part in (train, test))
    observed, checks = observations(seen), []
    if isinstance(learner, RuleListClassifier):
        finisher, draft = learner._search(observed, Fitting(tuple(range(seen.n_classes))))
        draft, checks = finisher.vetted(draft).draft, finisher.checks
        name += " balanced" * bool(learner.class_weight)
    else:
        learner.fit(train.table, train.labels)
        draft = Draft([(rule.conditions, rule.label) for rule in learner.rules_], learner.default_rule_.label)
    return Case(name, Check(draft.observed(observed)[1], draft.counts(unseen)), checks)


def fit_coefficients(cases: list[Case], ridge: float) -> np.ndarray:
    """Logistic regression. Each fit weighs the same, and within it each rule as the root of its held-out rows.

    By the rows themselves, small rules would count for nothing, and it is they that need correcting.
    """
    outcomes = [case.outcome for case in cases]
    log_odds, terms = map(np.concatenate, zip(*(o.tally.terms for o in outcomes), strict=True))
    sizes = [np.sqrt(o.tally.support + 1) for o in outcomes]
    weights = [
        1 / size / (o.support / size).sum() / len(cases) for o, size in zip(outcomes, sizes, strict=True)
    ]
    right = np.concatenate([o.correct * weight for o, weight in zip(outcomes, weights, strict=True)])
    covered = np.concatenate([o.support * weight for o, weight in zip(outcomes, weights, strict=True)])

    def loss(coefficients):
        z = log_odds - terms @ coefficients
        value = (
            -right @ log_expit(z) - (covered - right) @ log_expit(-z) + ridge * coefficients @ coefficients
        )
        return value, (right - covered * expit(z)) @ terms + 2 * ridge * coefficients

    return minimize(loss, np.zeros(terms.shape[1]), jac=True, method="BFGS", tol=1e-8).x


def fit_spread(coefficients: np.ndarray, cases: list[Case]) -> np.ndarray:
    """Beta-binomial likelihood of the held-out counts, with each list weighing the same.

    Default rules are left out: nothing chose them, so they would make the others' intervals too narrow.
    """
    model = PrecisionModel(coefficients, [1, 1])
    columns = [
        (
            model.estimate(o.tally, case.checks).mean,
            o.tally.support,
            o.support,
            o.correct,
            (np.arange(len(o.support)) < len(o.support) - 1) / len(o.support),
        )
        for case in cases
        for o in [case.outcome]
    ]
    mean, support, covered, right, weight = np.hstack(columns)

    def loss(spread):
        concentration = spread[0] + spread[1] * support
        return -weight @ betabinom.logpmf(right, covered, mean * concentration, (1 - mean) * concentration)

    # No interval may be narrower than a flat prior and the rule's own rows would make it.
    return minimize(loss, [2, 0.5], bounds=[(1, 2), (0.01, 1)]).x


def report(title: str, cases: list[Case], means: list[np.ndarray]) -> None:
    """The gap, in points, between expected and held-out precision of the rules of each data set."""
    sums, error, small = {}, 0, np.zeros(2)
    for case, mean in zip(cases, means, strict=True):
        covered, right = case.outcome.support[:-1], case.outcome.correct[:-1]
        sums.setdefault(case.dataset, np.zeros(2))[:] += covered @ mean[:-1] - right.sum(), covered.sum()
        few = (
            (case.outcome.tally.support[:-1] < SMALL_RULE)
            * case.outcome.tally.support.sum()
            / case.outcome.support.sum()
        )
        small += few @ (covered * mean[:-1]), few @ right
        error += (
            right @ (1 - mean[:-1]) ** 2 + (covered - right) @ mean[:-1] ** 2
        ) / case.outcome.support.sum()
    # A gap on a handful of held-out rows is noise.
    gaps = np.array([100 * gap / covered for gap, covered in sums.values() if covered >= 30])
    print(
        f"  {title:22} mean gap {gaps.mean():+5.1f}   mean absolute {np.abs(gaps).mean():4.1f}   "
        f"worst {np.abs(gaps).max():4.1f}   Brier {error / len(cases):.5f}   "
        f"small rules: {small[0]:.0f} hits expected, {small[1]:.0f} seen"
    )


def compare_estimates(cases: list[Case], ridge: float) -> None:
    """Each data set is estimated by coefficients that were fitted without it."""
    part_of = {name: index % 5 for index, name in enumerate(dict.fromkeys(case.dataset for case in cases))}
    by_part = [fit_coefficients([c for c in cases if part_of[c.dataset] != part], ridge) for part in range(5)]
    pairs = [(PrecisionModel(by_part[part_of[case.dataset]], [1, 1]), case) for case in cases]
    blank = PrecisionModel(0 * by_part[0], [1, 1])
    tallies = [case.outcome.tally for case in cases]
    report("training precision", cases, [tally.correct / np.maximum(tally.support, 1) for tally in tallies])
    report("model", cases, [model.estimate(case.outcome.tally).mean for model, case in pairs])
    if any(case.checks for case in cases):
        report(
            "checks",
            cases,
            [blank.estimate(case.outcome.tally, case.checks, trust=100).mean for case in cases],
        )
        report(
            "model and checks",
            cases,
            [model.estimate(case.outcome.tally, case.checks).mean for model, case in pairs],
        )


def fitted(cases: list[Case], ridge: float) -> dict[str, list[float]]:
    coefficients = fit_coefficients(cases, ridge).round(4)
    return {
        "coefficients": coefficients.tolist(),
        "spread": fit_spread(coefficients, cases).round(3).tolist(),
    }


def store(kind: str, model: dict[str, list[float]]) -> None:
    path = Path(precision.__file__).with_name(precision.COEFFICIENTS_FILE)
    lines = [
        f' "{name}": {json.dumps(own)}' for name, own in {**json.loads(path.read_text()), kind: model}.items()
    ]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main(data_dir: Path, kinds: list[str]) -> None:
    data = list(splits(data_dir))
    for kind in kinds or LEARNERS:
        jobs = [(learner, *split) for learner in LEARNERS[kind] for split in data if suits(learner, split[1])]
        cases = Parallel(-1)(delayed(run_case)(*job) for job in jobs)
        print(kind)
        compare_estimates(cases, RIDGE[kind])
        store(kind, fitted(cases, RIDGE[kind]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
