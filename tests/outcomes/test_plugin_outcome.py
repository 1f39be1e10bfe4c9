"""One file adds an outcome kind, which then fits, prints, saves, loads, checks and exports like those built in."""

import importlib
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rulewright import RulewrightError, load_model


def mailings(seed, evening_effect=1.0, rows=600):
    """Each row is a mailing, of whose `sent` messages some were `opened`. The true shares are returned too."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "hour": rng.integers(0, 24, rows),
            "channel": rng.choice(["mail", "app", "web"], rows),
            "length": rng.integers(20, 200, rows),
            "sent": rng.integers(5, 60, rows),
        }
    )
    shares = expit(-1.4 + evening_effect * (frame["hour"] > 17) - 0.7 * (frame["channel"] == "web"))
    return frame, pd.Series(rng.binomial(frame["sent"], shares), name="opened"), shares


def write_mailings(path, *arguments, without=()):
    X, y, _ = mailings(*arguments)
    X.assign(opened=y).drop(columns=list(without)).to_csv(path, index=False)
    return path


@pytest.fixture
def learner(install_plugin, root):
    install_plugin("rulewright_shares", (root / "examples/outcome_plugin/rulewright_shares.py").read_text())
    return importlib.import_module("rulewright_shares").ShareRegressor


@pytest.fixture
def model(learner):
    X, y, _ = mailings(0)
    return learner().fit(X, y, trials="sent")


def test_it_finds_the_planted_effects(model):
    X, y, shares = mailings(1)
    assert [str(condition) for rule in model.rules_ for condition in rule.conditions] == [
        "hour <= 17",
        "hour > 17",
        "channel = web",
        "channel in {app, mail}",
    ]
    assert np.abs(model.predict(X) - shares).max() < 0.02
    assert model.score(X, y) > 0.75
    low, high = model.rules_[1].interval
    assert low - 0.02 < np.average(shares, weights=X["sent"] * (X["hour"] > 17)) < high + 0.02


def test_every_trial_counts_as_evidence_but_noise_gives_no_rule(learner):
    X, y, _ = mailings(0, evening_effect=0.3)
    assert "hour > 17" in str(learner().fit(X, y, trials="sent"))
    noise = np.random.default_rng(0).binomial(X["sent"], 0.2)
    assert not learner().fit(X, noise, trials="sent").rules_


def test_a_pinned_rule_keeps_its_points(learner):
    X, y, _ = mailings(0)
    assert learner(pinned="IF length > 150 THEN +3").fit(X, y, trials="sent").rules_[0].points == (3,)


def test_it_comes_back_from_its_print_its_file_and_its_pickle(model, tmp_path):
    X, _, _ = mailings(1)
    assert "SHARE opened\nSTART -20\n\n# hour\nIF hour <= 17 THEN +0 " in str(model)
    (tmp_path / "model.txt").write_text(str(model))
    model.save(tmp_path / "model.json")
    printed = load_model(tmp_path / "model.txt")
    saved = load_model(tmp_path / "model.json")
    pickled = pickle.loads(pickle.dumps(model))
    for copy in (printed, saved, pickled):
        assert type(copy) is type(model)
        np.testing.assert_array_equal(copy.predict(X), model.predict(X))
    assert str(saved) == str(pickled) == str(model)


def test_its_exports_predict_the_same(model):
    X, _, _ = mailings(1)
    with closing(sqlite3.connect(":memory:")) as connection:
        X.to_sql("mailings", connection)
        by_sql = [share for (share,) in connection.execute(f"SELECT {model.to_sql()} FROM mailings")]
    module = {}
    exec(model.to_python(), module)
    by_python = [module["predict"](row) for row in X.to_dict("records")]
    np.testing.assert_allclose(by_sql, model.predict(X), rtol=1e-12)
    np.testing.assert_allclose(by_python, model.predict(X), rtol=1e-12)


def test_the_commands_take_its_option_and_choose_its_learner(learner, cli, tmp_path):
    data = write_mailings(tmp_path / "training.csv", 0)
    fit = cli(
        "fit", data, "--trials", "sent", "--folds", 2, "--jobs", 1, "--out", "m.json", "--report", "r.html"
    )
    assert fit.status == 0, fit.err
    assert "IF hour > 17 THEN +" in fit.out
    assert "by 2-fold cross-validation" in fit.out
    assert type(load_model("m.json")) is learner
    assert "Expected share" in (tmp_path / "r.html").read_text()

    alike = write_mailings(tmp_path / "alike.csv", 1)
    score = cli("score", "m.json", alike)
    assert score.status == 0
    assert "R² 0.8" in score.out
    check = cli("check", "m.json", alike)
    assert check.status == 0
    assert "No alarm" in check.out
    check = cli("check", "m.json", write_mailings(tmp_path / "changed.csv", 2, 0.0))
    assert check.status == 1
    assert "rule 1 decayed: share fell" in check.out


def test_only_predicting_does_without_the_trials(model, cli, tmp_path):
    model.save("m.json")
    data = write_mailings(tmp_path / "new.csv", 1, without=["sent"])
    for command in (["score", "m.json"], ["check", "m.json"], ["fit", "--learner", "share_regressor"]):
        result = cli(*command, data)
        assert result.status == 2
        assert "the column of --trials" in result.err
    predicted = cli("predict", "m.json", data)
    assert predicted.status == 0
    assert "error" not in predicted.err


def test_more_successes_than_trials_are_refused(learner):
    X, y, _ = mailings(0)
    y[4] = 1000
    with pytest.raises(RulewrightError, match="not between 0 and the trials"):
        learner().fit(X, y, trials="sent")
