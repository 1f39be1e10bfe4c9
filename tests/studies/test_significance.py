import numpy as np
import pytest
from scipy import stats

from rulewright_studies import significance
from rulewright_studies.compare.plots import alike_runs


def test_paired_test():
    first, second = np.array([5, 7, 3, 4.0, np.nan]), np.array([4, 4, 3, 5.0, 1])
    test = significance.paired_t_test(first, second)
    assert (test.wins, test.ties, test.losses) == (2, 1, 1)
    assert test.p_value == pytest.approx(stats.ttest_rel(first[:4], second[:4]).pvalue)
    assert significance.paired_t_test(first, second, overlap=0.5).p_value > test.p_value
    assert significance.paired_t_test(first, first).p_value == 1


@pytest.mark.parametrize(("pairs", "values"), [(5, 1000), (9, 1000), (20, 1000), (30, 4)])
def test_wilcoxon_is_scipys(pairs, values):
    first, second = np.random.default_rng(pairs).integers(0, values, (2, pairs)).astype(float)
    test = significance.wilcoxon_test(first / 7, second / 7)
    assert test.p_value == pytest.approx(stats.wilcoxon(first, second).pvalue)
    assert (test.wins, test.ties) == (np.sum(first > second), np.sum(first == second))
    assert significance.wilcoxon_test(first, first).p_value == 1


def test_wilcoxon_with_ties_by_hand():
    # The ranks are 1.5, 1.5, 3 and 4. Of 16 ways to sign them, 3 have at most 1.5 on one given side.
    assert significance.wilcoxon_test(np.array([1, -1, 2, 3, 0.0]), np.zeros(5)).p_value == pytest.approx(
        6 / 16
    )


def test_holm_by_hand():
    corrected = significance.holm(np.array([0.04, np.nan, 0.01, 0.03, 0.9]))
    assert corrected == pytest.approx([0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True)


def test_ranks_and_friedman():
    scores = np.array([[0.1 + 0.2, 0.3, 0.1], [0.9, 0.5, 0.7], [0.8, 0.6, 0.4]])
    ranks = significance.ranks(scores)
    assert ranks.tolist() == [[1.5, 1.5, 3], [1, 3, 2], [1, 2, 3]]
    assert significance.friedman_test(ranks) == pytest.approx(
        tuple(stats.friedmanchisquare(*scores.round(5).T))
    )
    assert significance.friedman_test(significance.ranks(np.ones((4, 3)))) == (0, 1)
    assert significance.critical_difference(4, 14) == pytest.approx(2.569 * (20 / 84) ** 0.5, abs=1e-3)


def test_a_bar_joins_no_pair_that_differs():
    assert alike_runs("abcde", {("a", "c"), ("b", "e")}) == [(0, 1), (1, 3), (2, 4)]
    assert alike_runs("ab", {("a", "b")}) == []
