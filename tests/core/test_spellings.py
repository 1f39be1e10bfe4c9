"""Values that differ stay apart, as categories and as labels, in every form of a model."""

import pickle
import sqlite3
import warnings

import numpy as np
import pandas as pd
import pytest

from rulewright import CoveringClassifier, RulewrightWarning, load_model, read_dataset

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")

LOOK_ALIKES = [
    ["aabb", "AaBb", "AABB", "Aabb"],
    ["yes", "true", "1", "Yes", "no"],
    ["true", "TRUE", "false"],
    ["1", "1.0", "01", "x"],
    ["a b", "a  b", "ab"],
    ["NULL", "null", "?", "None", "NA", "-"],
    ["Émile", "émile", "ÉMILE"],
    ["quoted", "'quoted'"],
]


def predictions_of_every_form(model, X, folder):
    model.save(folder / "m.json")
    (folder / "m.txt").write_text(str(model), encoding="utf-8")
    copies = [load_model(folder / "m.json"), load_model(folder / "m.txt"), pickle.loads(pickle.dumps(model))]
    yield from (each.predict(X).tolist() for each in (model, *copies))
    module = {}
    exec(model.to_python(), module)
    yield list(map(module["predict"], X.to_dict("records")))
    database = sqlite3.connect(":memory:")
    X.to_sql("t", database)
    yield [row[0] for row in database.execute(f"SELECT {model.to_sql()} FROM t")]
    database.close()


@pytest.mark.parametrize("n_others", [0, 35])
@pytest.mark.parametrize("values", LOOK_ALIKES, ids=str)
def test_categories_stay_apart(values, n_others, tmp_path):
    X = pd.DataFrame({"c": [*values, *(f"other{n}" for n in range(n_others))] * 4})
    y = np.where(X["c"] == values[0], "first", "rest").tolist()
    model = CoveringClassifier().fit(X, y)
    for predicted in predictions_of_every_form(model, X, tmp_path):
        assert predicted == y


@pytest.mark.parametrize("labels", LOOK_ALIKES, ids=str)
def test_labels_stay_apart(labels, tmp_path):
    X = pd.DataFrame({"x": list(range(len(labels))) * 4})
    model = CoveringClassifier().fit(X, labels * 4)
    for predicted in predictions_of_every_form(model, X, tmp_path):
        assert predicted == labels * 4


@pytest.mark.parametrize(
    "values", [*LOOK_ALIKES[:-1], ["true", "false", "none"], ["1", "1.0", "01"]], ids=str
)
def test_what_is_declared_in_a_file_stays_apart(values, tmp_path):
    pd.DataFrame({"c": values * 2, "x": 0, "y": values * 2}).to_csv(tmp_path / "d.csv", index=False)
    data = read_dataset(tmp_path / "d.csv", nominal=["c", "y"])
    assert (data.X["c"].tolist(), data.y.tolist()) == (values * 2, values * 2)
    assert not [warning for warning in data.warnings if "kept apart" in warning]


def test_a_question_mark_is_missing_among_codes_and_outside_an_order(tmp_path):
    (tmp_path / "d.csv").write_text("code,size,y\n1,S,p\n?,?,q\n2,L,p\n")
    data = read_dataset(tmp_path / "d.csv", nominal="code", ordered="size=S,L")
    assert data.X.isna().sum().tolist() == [1, 1]


def test_a_question_mark_that_only_a_test_file_declares_is_a_gap(tmp_path):
    model = CoveringClassifier().fit({"age": ["10-19", "20-29"]}, ["p", "q"]).model_
    (tmp_path / "d.csv").write_text("age,y\n10-19,p\n20-29,q\n?,q\n")
    table = read_dataset(tmp_path / "d.csv", nominal="age").table
    assert np.isnan(model.cells(table).column("age")).tolist() == [False, False, True]


def test_an_order_keeps_a_value_that_the_file_lacks(tmp_path):
    (tmp_path / "d.csv").write_text("c,y\naa,p\nb,q\n")
    assert read_dataset(tmp_path / "d.csv", ordered="c=AA,b,aa").attributes[0].values == ("AA", "b", "aa")


@pytest.mark.parametrize("follows_x", [True, False])
def test_the_labels_of_a_file_are_joined_only_if_no_column_tells_them_apart(follows_x, tmp_path):
    x = np.arange(80) % 4
    is_title = x % 2 if follows_x else np.arange(80) >= 48
    words = np.where(x < 2, "polish", "march")
    labels = np.where(is_title, np.char.title(words), words)
    pd.DataFrame({"x": x, "y": labels}).to_csv(tmp_path / "d.csv", index=False)
    assert read_dataset(tmp_path / "d.csv").y.tolist() == (labels if follows_x else words).tolist()


def test_look_alikes_are_named_unless_they_are_declared():
    X = pd.DataFrame({"c": ["North", "north", "south"] * 2})
    y = pd.Series(["Bad", "bad", "NA"] * 2)
    with pytest.warns(RulewrightWarning) as record:
        CoveringClassifier().fit(X, y)
    said = " ".join(str(warning.message) for warning in record)
    assert all(names in said for names in ("'North' and 'north'", "'Bad' and 'bad'", "'NA' is a class"))
    with warnings.catch_warnings(action="error"):
        CoveringClassifier().fit(X.astype("category"), y.astype("category"))


@pytest.mark.parametrize("values", [["1", "1.0", "01"], ["true", "false", "none"]], ids=str)
@pytest.mark.parametrize("file", ["d.dta", "d.parquet"])
def test_a_file_that_declares_its_values_is_predicted_as_it_was_learnt(values, file, cli):
    frame = pd.DataFrame({"c": values * 4, "y": values * 4}, dtype="category")
    frame.to_stata("d.dta", write_index=False)
    frame.to_parquet("d.parquet")
    data = read_dataset(file)
    CoveringClassifier().fit(data.X, data.y).save("m.json")
    assert cli("predict", "m.json", file).out.split()[1:] == values * 4
