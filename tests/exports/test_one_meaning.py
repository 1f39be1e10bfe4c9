"""A messy table means the same in every file, frame and database, and in the Python export."""

import io
import pickle
import re
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import export_cases as cases
from rulewright import RuleListClassifier, ScorecardClassifier, load_model, read_dataset

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
SEEDS = pytest.mark.parametrize("seed", range(4))


def clean_rows(rng, rows):
    X = pd.DataFrame(
        {
            "rate": rng.integers(0, 10, rows) / 10,
            "months": rng.choice([1.0, 5, 9, 14, np.nan], rows),
            "region": rng.choice(["North East", "south", "West"], rows),
            "zip": rng.choice(["007", "042", "310"], rows),
            "owner": rng.random(rows) < 0.5,
        }
    )
    risks = [X["rate"] > 0.3, X["months"].isna(), X["region"] == "North East", X["zip"] == "007", X["owner"]]
    return X, np.where(sum(risk * 1 for risk in risks) + rng.normal(0, 0.3, rows) > 2.5, "bad", "good")


def messy(X, rng):
    """The same cases, as another system would write them."""

    def spelt(column, *forms):
        return [forms[rng.integers(len(forms))](value) for value in X[column]]

    return pd.DataFrame(
        {
            "owner": spelt("owner", lambda cell: "yes" if cell else "no", lambda cell: str(cell).upper()),
            "zip": spelt("zip", str, lambda cell: cell.lstrip("0")),
            "region": spelt("region", str.upper, str.lower, " {} ".format),
            "months": X["months"].mask(X["months"].isna() & (rng.random(len(X)) < 0.5), -999),
            "rate": X["rate"].astype("float32"),
        }
    )


@cache
def case(seed, folder):
    """A model, clean new rows, the same rows in a mess, and their predictions."""
    rng = np.random.default_rng(seed)
    X, y = clean_rows(rng, 1500)
    X.fillna(-999).assign(y=y).to_csv(file := folder / f"training{seed}.csv", index=False)
    data = read_dataset(file, missing=["months=-999"])
    model = (RuleListClassifier, ScorecardClassifier)[seed % 2]().fit(data.X, data.y)
    assert len(model.model_.tested) == 5
    new, _ = clean_rows(rng, 200)
    new.loc[3, "rate"] = np.nan
    return model, new, messy(new, rng), model.predict(new).tolist()


@pytest.fixture
def folder(tmp_path_factory):
    return tmp_path_factory.getbasetemp()


@SEEDS
def test_in_frames_and_the_python_export(seed, folder, tmp_path):
    model, _, X, expected = case(seed, folder)
    (tmp_path / "rules.txt").write_text(str(model))
    arrow, records = pa.table(X), X.to_dict("records")
    frames = [
        X,
        X.astype(object),
        X.astype("string"),
        X.convert_dtypes(),
        arrow,
        pl.from_arrow(arrow),
        records,
    ]
    for estimator in (model, load_model(tmp_path / "rules.txt")):
        for frame in (*frames, X.to_dict("list")):
            assert estimator.predict(frame).tolist() == expected, type(frame)
    assert list(map(cases.as_module(model.model_)["predict"], records)) == expected


@SEEDS
def test_in_files(seed, folder, cli, tmp_path):
    model, _, X, expected = case(seed, folder)
    model.save("m.json")
    X.to_csv("d.csv", index=False)
    X.to_csv("german.csv", index=False, sep=";", decimal=",")
    X.to_parquet("d.parquet")
    # These two writers would cut a float32's long decimal short, which makes it another number.
    short = X.assign(rate=X["rate"].astype(float).round(1))
    short.to_json("d.json", orient="records")
    short.to_excel("d.xlsx", index=False)
    X.to_stata("d.dta", write_index=False)
    for file in ("d.csv", "german.csv", "d.parquet", "d.xlsx", "d.dta", "d.json"):
        result = cli("predict", "m.json", file)
        assert pd.read_csv(io.StringIO(result.out))["prediction"].tolist() == expected, file


@SEEDS
def test_in_a_database(seed, folder, engine, dialect):
    model, clean, X, expected = case(seed, folder)
    for rows in (X, clean):  # only the messy rows are cleaned
        engine.load(pa.table(rows))
        assert engine.evaluate([model.to_sql(dialect)]) == [expected]
    engine.load(pa.table(X))
    assert engine.last_column(model.to_sql(dialect, table="cases")) == expected


def test_a_select_cleans_each_column_once_and_reads_like_the_print(folder, dialect):
    model, *_ = case(0, folder)
    cleaning, rules = model.to_sql(dialect, table='bank."my.loans"').split("\nSELECT *, ")
    assert cleaning.count("LOWER(") == 3 + 1  # three columns of text, and once more for a code of only zeros
    assert "bank" in cleaning and "my.loans" in cleaning
    assert not re.search("LOWER|TRIM|COALESCE|NULLIF", rules)
    assert rules.count("-- rule") == len(model.rules_)
    assert "= 'North East'" in rules


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rate": np.nan}, "'rate'"),
        ({"months": lambda X: X["months"] / 1000}, "scale"),
    ],
)
def test_a_batch_that_is_not_what_the_model_learnt_is_refused(folder, change, cause):
    model, X, *_ = case(1, folder)
    wrong = X.assign(**change)
    with pytest.raises(ValueError, match=f"{cause}.*force=True"):
        model.predict(wrong)
    assert len(model.predict(wrong, force=True)) == len(X)
    assert len(model.predict(wrong[:3])) == 3
    assert len(model.predict(pd.concat([X, wrong[:1]]))) == len(X) + 1


def test_a_new_gap_counts_as_a_typical_value(folder):
    model, X, *_ = case(1, folder)
    np.testing.assert_array_equal(model.predict_proba(X[3:4]), model.predict_proba(X[3:4].assign(rate=0.45)))


def test_of_many_categories_a_model_keeps_only_the_common_ones():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"country": rng.choice(["home"] * 50 + [f"land {n}" for n in range(50)], 3000)})
    model = RuleListClassifier(teacher=None, max_rules=1, pinned="IF country = 'land 7'").fit(X, X.index % 2)
    assert model.attributes_[0].values == ("home", "land 7")


def test_a_model_holds_no_value_that_it_does_not_need(tmp_path):
    X, y = clean_rows(np.random.default_rng(0), 600)
    model = RuleListClassifier().fit(
        X.assign(contact=[f"person{row % 300}@example.org" for row in X.index]), y
    )
    model.save(tmp_path / "m.json")
    assert b"example.org" not in (tmp_path / "m.json").read_bytes() + pickle.dumps(model)
