"""Programs written against release 1 keep working, and what it stored still opens."""

import json
import pickle
from importlib.metadata import entry_points
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import surface
from rulewright import CoveringClassifier, load_model
from support import loans, predict_in_sqlite

SAMPLES = Path(__file__).parent.parent / "samples"
RELEASED = json.loads((SAMPLES / "surface.v1.json").read_text())


@pytest.mark.parametrize("path", RELEASED["names"])
def test_a_released_name_takes_its_released_arguments(path):
    old, new = RELEASED["names"][path], surface.arguments(surface.resolve(path))
    by_position = [name for name, positional, _ in old if positional]
    assert [name for name, positional, _ in new if positional][: len(by_position)] == by_position
    assert {name for name, *_ in old} <= {name for name, *_ in new}
    assert {name for name, _, required in new if required} <= {name for name, _, required in old if required}


def test_released_components_and_commands_keep_their_settings():
    app = surface.resolve(entry_points(group="console_scripts")["rulewright"].module + ":app")
    for part, present in [("components", surface.components()), ("commands", surface.commands(app))]:
        lost = {name: set(old) - set(present[name]) for name, old in RELEASED[part].items()}
        assert not any(lost.values()), lost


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
    if learner != "random_rules":
        assert model.to_sql() == expected["sql"]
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
