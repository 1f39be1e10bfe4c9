"""The errors, terms and Qini figures of an experiment, against plain computations."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from rulewright.data import Attribute, Table
from rulewright.outcomes import Predictions
from rulewright_learners.uplift.teacher import EffectTeacher
from rulewright_learners.uplift.terms import Terms
from rulewright_outcomes.uplift import Uplift
from rulewright_outcomes.uplift.effects import Experiment


@pytest.mark.parametrize("is_assigned_by_group", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_segments_error_is_that_of_a_regression_with_clustered_errors(seed, is_assigned_by_group):
    rng = np.random.default_rng(seed)
    groups = rng.integers(300, size=6000)
    segments = rng.integers(-1, 2, size=6000)
    is_treated = (rng.random(300) < 0.3)[groups] if is_assigned_by_group else rng.random(6000) < 0.3
    weights = rng.uniform(0.5, 2, 6000)
    y = rng.normal(size=300)[groups] + rng.normal(size=6000) + is_treated * segments
    contrasts = Experiment.of(y, weights, {"treatment": is_treated}, groups).contrasts(segments, 3)
    for segment in (-1, 0, 1):
        rows = segments == segment
        regression = sm.WLS(y[rows], sm.add_constant(1.0 * is_treated[rows]), weights[rows])
        fitted = regression.fit(cov_type="cluster", cov_kwds={"groups": groups[rows]})
        assert contrasts.effects[segment] == pytest.approx(fitted.params[1])
        assert contrasts.errors[segment] == pytest.approx(fitted.bse[1], rel=0.025)


def test_few_rows_and_no_events_leave_an_effect_uncertain():
    is_treated = np.arange(40) % 2 == 1
    _, low, high = Experiment.of(np.zeros(40), np.ones(40), {"treatment": is_treated}).overall.figures[:, 0]
    assert low < -0.05 and high > 0.05


def random_table(rng, rows=400):
    values = np.column_stack(
        [rng.normal(size=rows), rng.integers(5, size=rows), rng.random(rows) < 0.95, np.full(rows, np.nan)]
    )
    values[rng.random(values.shape) < 0.1] = np.nan
    return Table(
        (Attribute("x"), Attribute("kind", tuple("abcde")), Attribute("flag"), Attribute("empty")), values
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_sums_of_terms_are_those_of_their_values(seed):
    rng = np.random.default_rng(seed)
    table = random_table(rng)
    terms = Terms(table)
    values = terms.values(np.arange(len(terms)))
    assert np.bincount(terms.columns, terms.priors) == pytest.approx([1, 1, 1])
    assert values.min() == 0 and values.max() == 1
    for expected in (table.column("kind") == 3, np.isnan(table.column("x")), table.column("flag") == 1):
        assert np.all(expected == values.T, axis=1).any()
    weights = rng.random(len(table))
    multipliers = rng.random((len(table), 2))
    products = values[:, :, None] * multipliers[:, None, :]
    means = terms.means(weights, multipliers)
    assert means == pytest.approx(np.average(products, axis=0, weights=weights))
    squares = np.einsum("i,ijk->jk", weights, (products - means) ** 2)
    assert terms.centred_squares(weights, multipliers, means) == pytest.approx(squares)


@pytest.mark.parametrize("group_size", [1, 10])
def test_without_a_difference_the_p_values_are_not_too_small(group_size):
    rng = np.random.default_rng(0)
    groups = np.arange(400) // group_size
    p_values = []
    for seed in range(100):
        table = random_table(rng).take(groups)
        scores = rng.standard_t(3, size=400)[groups]
        p_values.append(EffectTeacher(Terms(table), scores, np.ones(400), scores**2, groups, seed).p_value())
    assert stats.kstest(p_values, "uniform", alternative="greater").pvalue > 0.01


def test_the_qini_coefficient_is_the_mean_height_of_the_curve_over_a_random_order():
    rng = np.random.default_rng(0)
    effects = rng.choice([0.0, 0.4], 40_000, p=[0.75, 0.25])
    is_treated = rng.random(len(effects)) < 0.3
    y = 1.0 * (rng.random(len(effects)) < 0.2 + is_treated * effects)

    def evaluation(predicted, folds=None):
        return Uplift().evaluate(
            Predictions(y, predicted, inputs={"treatment": is_treated}, folds=folds), None, None
        )

    shares, gains = evaluation(effects).qini_curve()
    assert gains == pytest.approx(np.minimum(0.4 * shares, 0.1), abs=0.01)
    qini, low, high = evaluation(effects).qini
    assert qini == pytest.approx(np.trapezoid(gains - shares * gains[-1], shares), abs=1e-3)
    assert low < 0.0375 < high
    assert evaluation(-effects).qini[0] == pytest.approx(-qini)
    # The folds' models differ in their levels, which ranks no row above another.
    folds = (effects > 0).astype(int)
    assert evaluation(effects, folds).qini[0] == pytest.approx(0)


def test_the_interval_holds_where_a_few_groups_have_most_of_the_rows():
    rng = np.random.default_rng(0)
    held = []
    for _ in range(300):
        groups = np.arange(20).repeat(np.ceil(10 * rng.lognormal(0, 1.3, 20)).astype(int))
        y = rng.normal(size=20)[groups] + rng.normal(size=len(groups))
        overall = Experiment.of(y, np.ones(len(y)), {"treatment": groups % 2 == 1}, groups).overall
        held.append(overall.figures[1, 0] < 0 < overall.figures[2, 0])
    assert np.mean(held) >= 0.87
