"""The command `predict` on files that it reads in parts."""

import warnings

import numpy as np
import pandas as pd
import pytest

from rulewright import CoveringClassifier
from rulewright_formats import parquet, text


@pytest.fixture
def new(cli):
    """Saves a model, and gives rows for it of which a quarter have an unseen category."""
    X = pd.DataFrame({"soil": ["clay", "sand", "loam"] * 9, "size": 1})
    CoveringClassifier().fit(X, pd.Series(["yes", "no", "no"] * 9, name="y")).save("m.json")
    soils = ["clay", "sand", "loam", "peat"] * 100
    return pd.DataFrame({"id": [f"{row:04}" for row in range(400)], "soil": soils, "y": ["yes", "no"] * 200})


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_parts_give_what_the_whole_does(cli, new, monkeypatch, name):
    new.to_csv(name, index=False) if name == "new.csv" else new.to_parquet(name)
    command = "predict", "m.json", name, "--keep", "id", "--proba", "--explain"
    whole = cli(*command)
    monkeypatch.setattr(text, "BLOCK_BYTES", 1)
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 50)
    assert cli(*command) == whole
    assert "100 row(s) have a category unseen" in whole.err and "on 400 labelled rows" in whole.err
    assert whole.out.splitlines()[1].startswith("0000,yes,")
    assert cli(*command, "--out", "out.parquet").status == 0
    written = pd.read_parquet("out.parquet")
    assert list(written["id"]) == list(new["id"])
    assert np.allclose(written["probability_yes"] + written["probability_no"], 1)
    assert list(written["probability_yes"] > 0.5) == list(written["prediction"] == "yes")


def test_rows_go_out_before_the_file_ends(cli, new, monkeypatch, tmp_path):
    (tmp_path / "new.csv").write_text(new.to_csv(index=False) + "1,2,3,4\n")
    monkeypatch.setattr(text, "BLOCK_BYTES", 1)
    result = cli("predict", "m.json", "new.csv")
    assert (result.status, "line 402" in result.err, result.out.count("\n") > 300) == (2, True, True)
    assert cli("predict", "m.json", "new.csv", "--out", "out.csv").status == 2
    assert not (tmp_path / "out.csv").exists()


def test_labels_that_match_no_class_are_named(cli, new):
    new.assign(y=new["y"].map({"yes": "good", "no": "bad"})).to_csv("new.csv", index=False)
    predicted, scored = (cli(command, "m.json", "new.csv") for command in ("predict", "score"))
    assert (predicted.status, scored.status, "Accuracy" in predicted.err) == (0, 2, False)
    assert all("the labels 'good', 'bad' match none" in result.err for result in (predicted, scored))


def test_an_unknown_column_to_keep(cli, new):
    new.to_csv("new.csv", index=False)
    result = cli("predict", "m.json", "new.csv", "--keep", "idd")
    assert (result.status, result.out, "Did you mean 'id'" in result.err) == (2, "", True)


def test_a_frame_of_fractions_is_refused_by_a_model_of_per_cent(read):
    data = read("rate,y\n" + "".join(f"{rate}.5%,{'pq'[rate > 20]}\n" for rate in range(5, 45)))
    model = CoveringClassifier().fit(data.X, data.y)
    with pytest.raises(ValueError, match=r"'rate' is on another scale.*force=True"):
        model.predict(data.X / 100)
    with warnings.catch_warnings(action="error"):
        model.predict(data.X)
