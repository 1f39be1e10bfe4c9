"""Frames, arrays and dicts as tables: the types that are inferred, and matching them for prediction."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from rulewright import CoveringClassifier, RulewrightError, RulewrightWarning
from rulewright.data.frames import infer_table
from rulewright.data.values import match_values
from support import loans


@pytest.fixture(scope="module")
def model():
    return CoveringClassifier("laplace").fit(*loans())


def test_types_are_taken_as_they_come():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None], dtype="Int64"),
            "numbers": pd.Series([1.5, None], dtype=object),
            "flag": pd.array([True, None], dtype="boolean"),
            "text": pd.array(["NA", None], dtype="string"),
            "zoned": pd.to_datetime(["1970-01-01 01:00+01:00", None]),
        }
    )
    table = infer_table(frame)
    assert [attribute.values for attribute in table.attributes] == [None, None, (False, True), ("NA",), None]
    assert table.values[0].tolist() == [1, 1.5, 1, 0, 0]
    assert np.isnan(table.values[1]).all()


def test_a_stray_word_among_numbers_is_reported():
    with pytest.warns(RulewrightWarning, match="'age' mixes numbers with 'unknown'"):
        infer_table(pd.DataFrame({"age": [1, 2, "unknown"]}))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "columns of one length"),
        (sparse.csr_array((10**5, 10**4)), "limit is 200,000,000"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "named 'a'"),
        (pd.DataFrame({"a": []}), "0 rows"),
    ],
)
def test_unusable_frames(frame, message):
    with pytest.raises(RulewrightError, match=message):
        infer_table(frame)


def test_columns_match_by_name_and_take_the_models_types(model):
    X, _ = loans(seed=1)
    as_text = X.astype(str).where(X.notna()).iloc[:, ::-1].assign(extra=1)
    assert list(model.predict(as_text)) == list(model.predict(X))


def test_row_by_row_equals_the_batch(model):
    X, _ = loans(40, seed=1)
    assert [model.predict(pd.DataFrame([row]))[0] for row in X.to_dict("records")] == list(model.predict(X))


def test_only_needed_columns_must_be_there():
    X = pd.DataFrame({"a": [0, 1, 2, 3], "b": 0})
    model = CoveringClassifier().fit(X, [0, 0, 1, 1])
    assert list(model.predict(X[["a"]])) == [0, 0, 1, 1]
    with pytest.raises(RulewrightError, match="lacks the column 'a'"):
        model.predict(X[["b"]])
    with pytest.raises(RulewrightError, match=r"'a' held numbers.*'tall'"):
        model.predict(pd.DataFrame({"a": ["1", "tall"]}))


def test_unseen_categories_are_counted(model):
    X, _ = loans(5)
    with pytest.warns(RulewrightWarning, match="'region': 2 row.*'mars'"):
        model.predict(X.assign(region=["mars", "north", "mars", None, "NA"]))


def test_masked_cells_are_missing_and_numbers_can_be_names():
    assert np.isnan(infer_table(np.ma.masked_equal([[1, -999]], -999)).values[0, 1])
    X = pd.DataFrame({5: [0, 0, 1, 1], 7: [1, 0, 1, 0]})
    assert CoveringClassifier().fit(X, [0, 0, 1, 1]).score(X[[7, 5]], ["0", "0", "1", "1"]) == 1


@pytest.mark.parametrize("library", ["arrow", "polars", "lazy polars"])
def test_other_frames_keep_their_names_and_types(library):
    def convert(frame):
        table = pa.Table.from_pandas(frame)
        if library == "arrow":
            return table
        made = pytest.importorskip("polars").from_arrow(table)
        return made.lazy() if "lazy" in library else made

    X, y = loans()
    X = X.drop(columns="and")  # polars has no categories that are numbers
    model, fitted = (CoveringClassifier("laplace").fit(each, y) for each in (X, convert(X)))
    assert str(fitted) == str(model)
    assert list(fitted.predict(convert(X.iloc[:, ::-1]))) == list(model.predict(X))


def test_dicts_are_rows_or_columns(model):
    X, _ = loans(40, seed=1)
    rows, expected = X.to_dict("records"), list(model.predict(X))
    assert list(model.predict(rows)) == list(model.predict(X.to_dict("list"))) == expected
    assert [model.predict(row)[0] for row in rows] == expected
    assert len(model.predict(dict.fromkeys(X.columns))) == 1


def test_a_sparse_matrix_is_its_dense_one():
    dense = np.eye(4)
    assert infer_table(sparse.csr_matrix(dense)).values.tolist() == dense.tolist()


def test_infinity_is_beyond_every_threshold():
    X = pd.DataFrame({"ratio": [-np.inf, 1, 2, 3, np.inf] * 4})
    y = ["low", "mid", "mid", "mid", "high"] * 4
    fitted = CoveringClassifier("laplace").fit(X, y)
    assert list(fitted.predict(X)) == y
    assert "inf" not in str(fitted) and np.isinf(X["ratio"][0])


def test_long_codes_stay_apart():
    codes = [10**18 + 1, 10**18 + 2]
    for X in pd.DataFrame({"a": codes}), pa.table({"a": [*codes, None]}):
        with pytest.warns(RulewrightWarning, match="too long to tell apart"):
            assert infer_table(X).attributes[0].values == tuple(codes)
    assert match_values(codes, list(map(str, codes))) == [0, 1]


def test_order_and_durations():
    sizes = pd.Categorical(["L", "S"], ["S", "L"], ordered=True)
    table = infer_table(pd.DataFrame({"size": sizes, "wait": pd.to_timedelta(["90s", None])}))
    assert (table.attributes[0].values, table.attributes[0].ordered) == (("S", "L"), True)
    assert table.values[0].tolist() == [1, 90] and np.isnan(table.values[1, 1])


def test_forms_of_one_value():
    found = ["2.0", 2, "TRUE", True, " a ", "b", "02", "1.10"]
    assert match_values(found, ["2", "true", "a", "'b'", "1.1"]) == [0, 0, 1, 1, 2, 3, 0, None]
    assert match_values(["true", "1.0"], ["True", "TRUE", "1", "1.0"]) == [None, 3]


def test_frames_need_neither_scikit_learn_nor_numba():
    program = (
        "import sys; from rulewright.data.frames import infer_table; infer_table([{'a': 1, 'b': 'x'}]);"
        "assert not {'sklearn', 'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
