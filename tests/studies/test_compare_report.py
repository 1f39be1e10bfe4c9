"""The tables and plots of a comparison, from made-up results."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from rulewright.report import Grid, Plot, Text
from rulewright_studies.compare.report import Comparison
from rulewright_studies.splitters import RepeatedFolds


def report(accuracies):
    """From an array of data sets by learners by folds. Learner i has i + 1 rules."""
    rows = [(f"d{d}", f"l{i}", fold, value, i + 1) for (d, i, fold), value in np.ndenumerate(accuracies)]
    results = pd.DataFrame(rows, columns=["dataset", "learner", "fold", "accuracy", "rules"])
    results = results.assign(repeat=0, conditions=1, fit_seconds=1, tuned="", text="")
    return list(Comparison(results, ["accuracy"], RepeatedFolds(accuracies.shape[2]), []).blocks([], ""))


def find(blocks, kind, words):
    (found,) = [block for block in blocks if isinstance(block, kind) and words in block.caption]
    return found


def test_one_data_set_gets_the_corrected_t_test():
    accuracies = np.array([[[0.9, 0.8, 0.85, 0.95], [0.7, 0.75, 0.8, 0.7]]])
    differences = accuracies[0, 0] - accuracies[0, 1]
    t = differences.mean() / np.sqrt(differences.var(ddof=1) * (1 / 4 + 1 / 3))
    (row,) = find(report(accuracies), Grid, "t-tests").frame.to_dict("records")
    assert (row["learner"], row["wins"], row["p-value"]) == ("l0", 4, f"{2 * stats.t.sf(t, 3):.4f}")


def test_the_plots_show_the_tests_and_the_sizes():
    accuracies = np.random.default_rng(0).uniform(0.5, 0.6, (10, 3, 2))
    accuracies[:, 0] += 0.3
    blocks = report(accuracies)
    ranks = find(blocks, Grid, "Mean ranks").frame["mean rank"].tolist()
    lines = find(blocks, Plot, "Critical difference").figure.axes[0].lines
    assert [list(line.get_xdata()) for line in lines if line.get_linewidth() > 3] == [ranks[1:]]
    points = [line.get_xydata()[0] for line in find(blocks, Plot, "against size").figure.axes[0].lines]
    assert np.array(points) == pytest.approx(np.c_[[1, 2, 3], 100 * accuracies.mean(axis=(0, 2))])


def test_a_data_set_with_a_hole_is_left_out_of_the_ranks():
    accuracies = np.tile([[0.9], [0.8]], (3, 1, 2))
    accuracies[2] = [[0.1, np.nan], [0.8, 0.8]]
    blocks = report(accuracies)
    assert find(blocks, Grid, "Mean ranks").frame["mean rank"].tolist() == [1, 2]
    assert any("lack of figures: d2" in block.text for block in blocks if isinstance(block, Text))


def test_of_many_learners_only_the_first_is_tested_against_the_others():
    blocks = report(np.random.default_rng(0).random((1, 31, 2)))
    assert find(blocks, Grid, "t-tests").frame["learner"].tolist() == ["l0"] * 30
