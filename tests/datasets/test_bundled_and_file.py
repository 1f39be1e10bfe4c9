import inspect

import pytest

from rulewright import read_dataset
from rulewright.components import build
from rulewright.errors import DataError
from rulewright.hooks.parameters import check_settings, parameters_of
from rulewright_datasets import rulewright_datasets
from rulewright_datasets.file import File


@pytest.mark.parametrize(
    ("name", "shape", "first_class"),
    [
        ("iris", (150, 4), "setosa"),
        ("wine", (178, 13), "class_0"),
        ("breast_cancer", (569, 30), "malignant"),
        ("digits", (1797, 64), "0"),
        ("diabetes_progression", (442, 10), 151),
    ],
)
def test_bundled_sets(name, shape, first_class):
    source = rulewright_datasets()[name]()
    dataset = source.load(0)
    assert (source.name, dataset.name, dataset.X.shape, dataset.y[0]) == (name, name, shape, first_class)


def test_file_takes_every_option_of_read_dataset():
    assert list(inspect.signature(File).parameters) == list(inspect.signature(read_dataset).parameters)


def test_file_with_settings_as_yaml_gives_them(tmp_path):
    path = tmp_path / "loans.v2.csv"
    path.write_text("repaid;sum;note\nyes;1.234;a\nno;-999;b\n")
    settings = {"path": str(path), "target": "repaid", "ignore": ["note"], "decimal": ",", "missing": -999}
    source = File(**check_settings("file", parameters_of(File), settings))
    dataset = source.load(0)
    assert source.name == dataset.name == "loans.v2"
    assert dataset.X.fillna(0).to_dict("list") == {"sum": [1234, 0]}


@pytest.mark.filterwarnings("ignore::rulewright.errors.RulewrightWarning")
def test_a_test_file_is_read_like_the_training_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("size,n,price\nM,1,2.5\nS,2,3\n")
    settings = {
        "use": "file",
        "path": str(path),
        "format": "CSV",
        "weight": "n",
        "ordered": {"size": ["S", "M"]},
    }
    training = build("dataset", settings | {"target_type": "number"}).load(0)
    assert build("dataset", settings).load_like(training, 0).checksum() == training.checksum()


def test_an_absent_file_is_an_error(tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv: cannot read"):
        File(path=tmp_path / "absent.csv").load(0)
