"""Plugins written against release 1 keep working, and what it pickled still opens."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from rulewright import CoveringClassifier, load_model
from support import loans, predict_in_sqlite

SAMPLES = Path(__file__).parent.parent / "samples"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("learner", ["covering", "ripper", "rule_list", "random_rules"])
def test_a_released_pickle_opens_whole(learner, tmp_path):
    if learner == "random_rules" and pd.__version__ < "3":
        pytest.skip("the sample holds a frame of pandas 3, which older pandas cannot open")
    model = pickle.loads((SAMPLES / f"pickles.v1/{learner}.pickle").read_bytes())
    expected = json.loads((SAMPLES / "pickles.v1/expected.json").read_text())[learner]
    X, y = loans(40, seed=1)
    X["debt"] = np.arange(40.0) + 20
    model.save(tmp_path / "model.json")
    for opened in (model, pickle.loads(pickle.dumps(model)), load_model(tmp_path / "model.json")):
        assert opened.predict(X).tolist() == expected["predictions"]
        np.testing.assert_allclose(opened.predict_proba(X), expected["probabilities"], atol=1e-8)
        assert [str(rule) for rule in opened.rules_] == expected["rules"]
        assert predict_in_sqlite(opened, X) == expected["predictions"]
    assert clone(model).fit(X, y).score(X, y) > 0.4


def test_the_released_example_plugin_works(cli, install_plugin, tmp_path):
    install_plugin("released", (SAMPLES / "plugin.v1.py.txt").read_text())
    X = pd.DataFrame({"size": np.arange(60) / 2, "other": np.arange(60) % 7 + 0.25})
    y = np.where(X["size"] % 1 == 0, "even", "odd")
    model = CoveringClassifier("cautious", "stump", refiners=["numeric_threshold", "whole"]).fit(X, y)
    assert "size is whole" in str(model)
    assert predict_in_sqlite(model, X) == list(y)
    model.save(tmp_path / "model.json")
    (tmp_path / "rules.txt").write_text(str(model))
    for file in ("model.json", "rules.txt"):
        assert load_model(tmp_path / file).score(X, y) == 1
    (tmp_path / "e.yaml").write_text("datasets: [disc]\nlearners: [boosting]\nevaluation: {folds: 2}")
    (tmp_path / "s.yaml").write_text("study: sizes\ndatasets: [iris, {use: disc, examples: 50}]")
    assert [cli("run", file, "--jobs", 1).status for file in ("e.yaml", "s.yaml")] == [0, 0]
