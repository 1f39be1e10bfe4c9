import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from rulewright import CoveringClassifier, RipperClassifier
from rulewright.components import build_all
from rulewright.conditions import Missing, ThresholdOrMissing
from rulewright.data import Attribute, Table
from rulewright.data.frames import infer_table
from rulewright.search import Examples, Objective, SearchSpace
from rulewright_engine.counting import forms
from rulewright_engine.counting.encoding import Catalogue
from rulewright_engine.growing import READABLE_REFINERS
from support import random_space


def offers(space, cover):
    found = space.candidates(cover)
    return {found.condition(i): (found.p[i], found.n[i]) for i in range(len(found))}


def space_of(X, y, refiners=READABLE_REFINERS, **options):
    space = SearchSpace(
        Examples(infer_table(X), np.asarray(y, int), 2), build_all("refiner", refiners), **options
    )
    return space, space.examples.against_rest(1, space.examples.rows())


def regions(count, rows, risky, seed=0):
    rng = np.random.default_rng(seed)
    region = rng.integers(count, size=rows)
    y = np.isin(region, risky) ^ (rng.random(rows) < 0.05) if len(risky) else rng.random(rows) < 0.5
    return pd.DataFrame({"region": [f"r{k:03d}" for k in region], "age": rng.integers(20, 70, rows)}), y


@given(st.integers(0, 10_000), st.booleans(), st.booleans())
def test_every_form_covers_what_was_counted(seed, weighted, short):
    space, cover = random_space(seed, weighted, READABLE_REFINERS, short_thresholds=short)
    table, rng = space.examples.table, np.random.default_rng(seed)
    while found := offers(space, cover):
        rows = np.concatenate([cover.positives, cover.negatives])
        for condition, counts in found.items():
            covered = rows[condition.covers(table)[rows]]
            refined = space.refine(cover, condition)
            assert oracle.counts(space.examples, covered) == counts == (refined.p, refined.n)
            assert len(covered) < len(rows)
        cover = space.refine(cover, list(found)[rng.integers(len(found))])


def test_gaps_are_offered_alone_and_with_each_bound():
    X = pd.DataFrame({"x": [1, 2, 3, np.nan]})
    found = offers(*space_of(X, [1, 1, 1, 1], ["missing", "threshold_or_missing"]))
    bounds = {ThresholdOrMissing("x", operator, value) for operator in ("<=", ">") for value in (1, 2)}
    assert set(found) == {Missing("x"), Missing("x", negated=True), *bounds}


@pytest.mark.parametrize("form", range(len(forms.OPERATORS)))
def test_a_test_is_the_set_of_bins_that_its_condition_passes(form):
    X = pd.DataFrame({"n": [1, 2, 3, 4, np.nan], "c": [*"abcd", None]})
    refiners = [*READABLE_REFINERS, "nominal_inequality"]
    space, _ = space_of(X, [0, 1, 0, 1, 0], refiners)
    encoding, ranks = space.encoding, (0, 2) if form >= forms.IN else 1
    columns = np.flatnonzero(encoding.forms >> form & 1).tolist()
    assert columns
    for column in columns:
        catalogue = Catalogue(encoding, short_thresholds=True)
        condition = catalogue.condition(column, form, ranks)
        edges = catalogue.tests[condition][2:]
        passing = np.searchsorted(edges, encoding.codes[column], "right") % 2 == 1
        assert passing.tolist() == condition.covers(space.examples.table).tolist()


@pytest.mark.parametrize("learner", [CoveringClassifier, RipperClassifier])
def test_half_of_thirty_regions_are_one_rule(learner):
    X, y = regions(30, 1500, np.arange(0, 30, 2))
    first = learner(refiners=READABLE_REFINERS, random_state=0).fit(X, y).rules_[0]
    assert len(first.conditions[0].values) == 15
    assert len({int(value[1:]) % 2 for value in first.conditions[0].values}) == 1


def test_the_few_safe_values_are_named_by_exclusion():
    found = offers(*space_of(*regions(12, 900, np.arange(2, 12)), ["value_set"]))
    assert [str(condition) for condition in found] == ["region not in {r000, r001}"]


@pytest.mark.parametrize("count", [30, 300])
def test_noise_gives_no_large_set(count):
    for seed in range(10):
        found = offers(*space_of(*regions(count, 3000, [], seed), ["value_set"]))
        assert all(len(condition.expression().values) <= 2 for condition in found)


def test_a_set_names_no_rare_value():
    X = pd.DataFrame({"c": [*"a" * 30, *"b" * 30, *"c" * 30, *"d" * 30, *"e" * 30, *"r" * 4]})
    found = offers(*space_of(X, X["c"].isin([*"abr"]), ["value_set"]))
    assert [str(condition) for condition in found] == ["c in {a, b}"]


def test_orders_and_flags_read_as_such():
    attributes = Attribute("size", ("S", "M", "L"), ordered=True), Attribute("owner")
    examples = Examples(Table(attributes, np.arange(12.0)[:, None] % [3, 2]), np.ones(12, int), 2)
    space = SearchSpace(examples, build_all("refiner", ["numeric_threshold", "ordered", "flag"]))
    texts = set(map(str, offers(space, examples.against_rest(1, examples.rows()))))
    assert texts == {"size <= S", "size <= M", "size >= M", "size >= L", "owner = 0", "owner = 1"}


def test_directions_are_a_mask_on_the_space():
    space, cover = random_space(3, refiners=READABLE_REFINERS)
    rising = space.only(lambda condition: condition.trend("many") != -1)
    expected = {c: counts for c, counts in offers(space, cover).items() if c.trend("many") != -1}
    assert offers(rising, cover) == expected != offers(space, cover)


def test_an_aimed_space_counts_what_the_objective_earns():
    space, _ = random_space(5, weighted=True)
    stakes = space.examples.weights * (1 + space.examples.labels)
    objective = Objective(stakes * (space.examples.labels - 0.25), stakes)
    for condition, (p, n) in offers(*space.aimed(objective, space.examples.rows())).items():
        positives, negatives = oracle.counts(
            space.examples, np.flatnonzero(condition.covers(space.examples.table))
        )
        assert p - n == pytest.approx(2 * positives - 0.25 * (2 * positives + negatives))
