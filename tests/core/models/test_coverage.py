"""The rows of each rule, against a naive oracle."""

import numpy as np
import pytest

from rulewright.conditions import Threshold
from rulewright.data import Attribute, Table
from rulewright.models import Rule, coverage
from rulewright.models.coverage import Coverage, CoverageWithDefault, FirstMatchCoverage
from rulewright.models.matching import Bodies


def rules_of_row(kind, matching, n_rules):
    if kind is Coverage:
        return matching
    return (matching[:1] if kind is FirstMatchCoverage else matching) or [n_rules]


@pytest.mark.parametrize("kind", [Coverage, CoverageWithDefault, FirstMatchCoverage])
@pytest.mark.parametrize("seed", range(4))
def test_sums_and_counts_are_those_of_a_loop_over_rows(kind, seed, monkeypatch):
    monkeypatch.setattr(coverage, "_BLOCK_CELLS", 400)  # several blocks of rules
    rng = np.random.default_rng(seed)
    table = Table(tuple(map(Attribute, "abc")), rng.normal(size=(150, 3)))
    bodies = [
        tuple(Threshold(name, ">", rng.normal()) for name in rng.choice(list("abc"), 2))
        for _ in range(seed * 3)
    ]
    labels, weights = rng.integers(3, size=150), rng.random(150)
    counter = kind(Bodies.of(bodies))
    expected = np.zeros((len(counter), 3))
    for row in range(150):
        matching = [index for index, body in enumerate(bodies) if Rule(body).covers(table)[row]]
        for rule in rules_of_row(kind, matching, len(bodies)):
            expected[rule, labels[row]] += weights[row]
    np.testing.assert_allclose(counter.class_counts(table, labels, weights, 3), expected)
    sums = counter.sums(table, weights, weights * (labels == 1))
    np.testing.assert_allclose(sums, [expected.sum(axis=1), expected[:, 1]])
