import numpy as np
import pandas as pd
import pytest

from rulewright import CoveringClassifier, RulewrightError, RulewrightWarning
from rulewright.data.frames import infer_table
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
    assert [attribute.values for attribute in table.attributes] == [None, None, (True,), ("NA",), None]
    assert table.values[0].tolist() == [1, 1.5, 0, 0, 0]
    assert np.isnan(table.values[1]).all()


def test_a_stray_word_among_numbers_is_reported():
    with pytest.warns(RulewrightWarning, match="'age' mixes numbers with 'unknown'"):
        infer_table(pd.DataFrame({"age": [1, 2, "unknown"]}))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"a": [1, np.inf]}), "'a', row 1: infinity"),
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
