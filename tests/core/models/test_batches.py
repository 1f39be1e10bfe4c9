"""Which batches a model refuses, and what it keeps of the rows that it learnt from."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

from rulewright import (
    CoveringClassifier,
    RuleListClassifier,
    RulewrightWarning,
    ScorecardSurvival,
    load_model,
    read_dataset,
)
from rulewright.errors import DataError


def test_no_segment_of_the_training_rows_is_refused():
    rng = np.random.default_rng(0)
    segment = np.repeat(["tiny", "usual", "huge"], [35, 500, 35])
    amount = rng.uniform(1, 5, len(segment)) * pd.Series(segment).map({"tiny": 1, "usual": 1e3, "huge": 1e6})
    X = pd.DataFrame(
        {"amount": amount, "debt": np.where(segment == "tiny", np.nan, rng.random(len(segment)))}
    )
    model = CoveringClassifier().fit(X, (X["amount"] > 3000) & (X["debt"] > 0.5))
    assert len(model.needed_attributes()) == 2
    whole = model.predict(X)
    with warnings.catch_warnings(action="error"):
        for name in ("tiny", "huge"):
            assert model.predict(X[segment == name]).tolist() == whole[segment == name].tolist()
    with pytest.raises(DataError, match="'amount' is on another scale"):
        model.predict(X.assign(amount=amount * 1e4))
    with pytest.warns(RulewrightWarning, match="'amount' may be on another scale"):
        model.predict(X.assign(amount=amount * 1e2))


@pytest.mark.filterwarnings("ignore:.*gives the target away")
def test_fractions_are_refused_even_among_small_percentages(tmp_path):
    rates = np.arange(1, 400) / 10
    pd.DataFrame({"rate": [f"{rate}%" for rate in rates], "y": rates > 20}).to_csv(
        tmp_path / "d.csv", index=False
    )
    data = read_dataset(tmp_path / "d.csv")
    with pytest.raises(DataError, match="another scale"):
        CoveringClassifier().fit(data.X, data.y).predict(data.X / 100)


@pytest.mark.parametrize(
    "lines",
    [
        ["a;y", "1.250;p", "2.5;q"],
        ["a\ty", "1.250\tp", "2,5\tq", "1.300,5\tp"],
        ["a,b,y", "01/02/2024,01/02/2024,p", "20/01/2024,01/02/2024,q", "01/02/2024,01/20/2024,q"],
        ['"a","y"', 'NA,"p"', '"NA","q"', '"EU","r"'],
    ],
    ids=["point", "thousands", "two orders of dates", "R"],
)
def test_a_row_of_the_training_file_is_read_alone_as_in_the_whole(lines, cli, tmp_path):
    header, *rows = lines
    (tmp_path / "whole.csv").write_text("\n".join([header, *rows * 20]))
    (tmp_path / "row.csv").write_text("\n".join(lines[:2]))
    printed = cli("fit", "whole.csv", "--set", "teacher=null", "--folds", "0", "--out", "m.json").out
    (tmp_path / "m.txt").write_text(printed)
    for model in ("m.json", "m.txt"):
        assert cli("predict", model, "row.csv").out.split() == ["prediction", "p"]


def test_a_batch_of_a_new_category_is_predicted():
    X = pd.DataFrame({"region": ["north", "south", "south"] * 20})
    model = CoveringClassifier().fit(X, X["region"] == "north")
    with pytest.warns(RulewrightWarning, match="unseen in training: 'west'"):
        assert not model.predict(X.assign(region="west")).any()


@pytest.mark.parametrize(("word", "n_others"), [("None", 0), ("NA", 0), ("None", 35)])
def test_a_gap_that_may_be_a_category_is_asked_about(word, n_others, tmp_path):
    X = pd.DataFrame({"cover": ["Gold"] * 20 + [word, "Silver", *(f"c{n}" for n in range(n_others))] * 8})
    model = RuleListClassifier(teacher=None).fit(X, X["cover"] == "Gold")
    (tmp_path / "m.txt").write_text(str(model))
    for each in (model, load_model(tmp_path / "m.txt")):
        with pytest.raises(DataError, match=f"'cover' has gaps.*'{word}'.*keep_default_na.*force=True"):
            each.predict({"cover": [None, "Gold"]})
        assert len(each.predict({"cover": [None, "Gold"]}, force=True)) == 2
        assert len(each.predict({"cover": [None, word]})) == 2


def test_a_gap_is_not_asked_about_for_a_category_without_rows():
    X = pd.DataFrame({"cover": pd.Categorical(["Gold", "Silver"] * 5, ["Gold", "Silver", "None"])})
    assert len(CoveringClassifier().fit(X, X["cover"] == "Gold").predict({"cover": [None]})) == 1


@pytest.mark.parametrize("n_rows", [9, 400])
def test_a_model_shows_no_value_of_a_single_row(n_rows):
    rng = np.random.default_rng(0)
    salary = rng.uniform(2e4, 9e4, n_rows).round(2)
    job = ["bishop", *(["clerk", "cook"] * n_rows)[: n_rows - 1]]
    X = pd.DataFrame({"salary": salary, "job": job})
    model = RuleListClassifier(teacher=None, pinned="IF salary > 60000 AND job = cook THEN True")
    model.fit(X, (salary > 60000) & (X["job"] == "cook").to_numpy())
    text = str(model) + model.to_json()
    shown = np.array(re.findall(r"\d+(?:\.\d+)?", text), dtype=float)
    assert np.abs(shown[:, None] - salary).min() > 1
    assert "bishop" not in text
    low, high = np.quantile(salary, [0.3, 0.7])
    assert low < model.model_.schema["salary"].fill < high


def test_a_baseline_shows_no_single_duration():
    rng = np.random.default_rng(0)
    durations = rng.uniform(1000, 9000, 60).round(1) + 0.05
    model = ScorecardSurvival(teacher=None).fit(np.zeros((60, 1)), durations, events=np.arange(60) % 4 > 0)
    assert not set(model.model_.predictor.times) & set(durations.round(2))
