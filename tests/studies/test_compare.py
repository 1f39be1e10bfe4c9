import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.model_selection import StratifiedKFold, cross_val_score

from rulewright import CoveringClassifier, read_dataset
from rulewright_studies.significance import paired_test
from support import loans


def test_folds_are_scikit_learns_and_the_users_text_stays_text(cli, tmp_path):
    X, y = loans()
    X.assign(outcome=y).to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "e.yaml").write_text(
        r"""
        seed: 5
        datasets: [{use: file, path: loans.csv, label: ../up}]
        learners:
          - {use: covering, random_state: 1, label: '=<script>$\frac$ [/bold]'}
          - {use: random_forest, n_estimators: 5}
        evaluation: {use: cross_validation, folds: 3, repeats: 2}
        """
    )
    result = cli("run", "e.yaml", "--out", "out", "--jobs", 1)
    assert (result.status, "[/bold]" in result.out, "wins" in result.out) == (0, True, True)
    results, data = pd.read_csv(tmp_path / "out/results.csv"), read_dataset(tmp_path / "loans.csv")
    columns = [
        "dataset",
        "learner",
        "repeat",
        "fold",
        "accuracy",
        "rules",
        "conditions",
        "fit_seconds",
        "status",
    ]
    assert list(results)[:9] == columns
    assert results["learner"][0].startswith("'=")
    for repeat in (0, 1):
        folds = StratifiedKFold(3, shuffle=True, random_state=5 + repeat)
        expected = cross_val_score(CoveringClassifier(random_state=1), data.X, data.y, cv=folds)
        assert list(results["accuracy"][3 * repeat : 3 * repeat + 3]) == pytest.approx(expected)
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "datasets: ../up" in json.loads((tmp_path / "out/run.json").read_text())["checksums"]


def test_a_separate_test_file_takes_its_types_from_the_training_file(cli, tmp_path):
    (tmp_path / "train.csv").write_text("code,y\n" + "1.10,a\nNA,b\nx,b\n1.1,b\n" * 5)
    (tmp_path / "test.csv").write_text("y,code\na,1.10\nb,1.1\nb,NA\nc,1.1\n")
    (tmp_path / "e.yaml").write_text(
        "datasets: [{use: file, path: train.csv, test: test.csv}]\nlearners: [covering]\nevaluation: test_set"
    )
    assert cli("run", "e.yaml", "--out", "out").status == 0
    assert list(pd.read_csv(tmp_path / "out/results.csv")["accuracy"]) == [0.75]


def test_paired_test():
    first, second = np.array([5, 7, 3, 4.0, np.nan]), np.array([4, 4, 3, 5.0, 1])
    test = paired_test(first, second)
    assert (test.wins, test.ties, test.losses) == (2, 1, 1)
    assert test.p_value == pytest.approx(ttest_rel(first[:4], second[:4]).pvalue)
    assert paired_test(first, second, overlap=0.5).p_value > test.p_value
    assert paired_test(first, first).p_value == 1
