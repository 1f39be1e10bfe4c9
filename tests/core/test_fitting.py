import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from rulewright.data import Dataset
from rulewright.data.frames import infer_table
from rulewright.errors import DataError
from rulewright_engine.evaluation.fitting import fit_dataset, predict_dataset

LABELS = np.arange(30) % 3 // 2
ONE_HOT, FILLED = "categories one-hot encoded", "missing numbers filled with the median"


def data(labels=LABELS, **columns):
    return Dataset("d", infer_table(pd.DataFrame(columns)), "y", ("no", "yes"), np.array(labels))


@pytest.mark.parametrize(
    ("learner", "notes"),
    [
        (HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=1), []),
        (DecisionTreeClassifier(), [ONE_HOT]),
        (make_pipeline(StandardScaler(), LogisticRegression()), [ONE_HOT, FILLED]),
    ],
)
@pytest.mark.parametrize("kinds", [["a", "c", "b"], pd.Categorical([1, 3, 2])], ids=["words", "codes"])
def test_a_learner_gets_only_the_encoding_that_it_needs(learner, notes, kinds):
    dataset = data(kind=pd.Categorical([*kinds] * 10), size=[np.nan, *range(29)])
    fitted = fit_dataset(learner, dataset)
    assert fitted.notes == notes
    assert list(predict_dataset(fitted, dataset).predicted) == list(dataset.y)


def test_the_encoding_comes_from_the_training_rows_alone():
    fitted = fit_dataset(KNeighborsClassifier(1), data([0, 1, 0], size=[1, 2, 90], kind=["a", "a", "a"]))
    found = predict_dataset(
        fitted, data([1, 0, 0], kind=["new", "a", None], size=[np.nan, 80, 99], more=[1, 2, 3])
    )
    assert (list(found.predicted), fitted.notes) == (["yes", "no", "no"], [ONE_HOT, FILLED])


def test_a_pipeline_that_names_columns_gets_the_frame_and_the_weights():
    pipeline = make_pipeline(make_column_transformer((StandardScaler(), ["size"])), DummyClassifier())
    dataset = attrs.evolve(data(kind=list("abc") * 10, size=range(30)), weights=1 + 9.0 * LABELS)
    fitted = fit_dataset(pipeline, dataset)
    assert (fitted.notes, predict_dataset(fitted, dataset).predicted[0]) == ([], "yes")
    with pytest.raises(DataError, match="weights, which KNeighborsClassifier does not take"):
        fit_dataset(KNeighborsClassifier(), dataset)


def test_groups_and_times_go_to_a_learner_that_takes_them():
    class Aware(DummyClassifier):
        def fit(self, X, y, groups=None, times=None):
            self.seen = groups, times

    dataset = attrs.evolve(data(size=range(30)), groups=LABELS, times=np.arange(30.0))
    groups, times = fit_dataset(Aware(), dataset).seen
    assert (groups is dataset.groups, times is dataset.times) == (True, True)
    assert fit_dataset(DummyClassifier(), dataset).predict(dataset.X)[0] == "no"
