"""Files that other programs wrote, compared with what they are known to hold."""

import json
from pathlib import Path

import arff
import pytest

from rulewright import CoveringClassifier, read_dataset
from rulewright.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.errors.RulewrightWarning")

WEKA_EXAMPLES = Path("/usr/share/doc/weka/examples")
# Rows and attributes, as `java weka.core.Instances FILE` of Weka 3.6.14 prints them.
WEKA_COUNTS = {
    "ReutersCorn-test": (604, 2),
    "ReutersCorn-train": (1554, 2),
    "ReutersGrain-test": (604, 2),
    "ReutersGrain-train": (1554, 2),
    "breast-cancer": (286, 10),
    "contact-lenses": (24, 5),
    "cpu": (209, 7),
    "cpu.with.vendor": (209, 8),
    "credit-g": (1000, 21),
    "diabetes": (768, 9),
    "glass": (214, 10),
    "ionosphere": (351, 35),
    "iris.2D": (150, 3),
    "iris": (150, 5),
    "labor": (57, 17),
    "segment-challenge": (1500, 20),
    "segment-test": (810, 20),
    "soybean": (683, 36),
    "supermarket": (4627, 217),
    "unbalanced": (856, 33),
    "vote": (435, 17),
    "weather.nominal": (14, 5),
    "weather.numeric": (14, 5),
}


def test_sample_inputs(shared, both_parsers):
    for name, expected in json.loads((shared / "inputs" / "expected.json").read_text("utf-8")).items():
        if "error_mentions" in expected:
            with pytest.raises(DataError) as caught:
                read_dataset(shared / "inputs" / name)
            assert [part for part in expected["error_mentions"] if part not in str(caught.value)] == []
            continue
        dataset = read_dataset(shared / "inputs" / name)
        kinds = {a.name: "nominal" if a.is_nominal else "numeric" for a in dataset.attributes}
        assert expected == {
            "rows": len(dataset),
            "attributes": kinds | {dataset.target: "nominal"},
            "target": dataset.target,
            "classes": list(dataset.classes),
        }


def test_more_sample_inputs(shared, cli):
    folder = shared / "more-inputs"
    cases = json.loads((folder / "expected.json").read_text("utf-8"))
    for name, expected in cases.items():
        if "fit_on" in expected:
            options = cases[expected["fit_on"]].get("options", {})
            training = read_dataset(folder / expected["fit_on"], **options)
            CoveringClassifier().fit(training.X, training.y).save("model.json")
            result = cli("predict", "model.json", folder / name)
            assert result.out.split()[1:] == expected.get("predictions", result.out.split()[1:])
            assert ("Accuracy 100.0%" in result.err) == ("accuracy" in expected)
        if "predictions" in expected:
            continue
        dataset = read_dataset(folder / name, **expected.get("options", {}))
        kinds = {a.name: "nominal" if a.is_nominal else "numeric" for a in dataset.attributes}
        found = {
            "rows": len(dataset),
            "attributes": kinds | {dataset.target: "nominal"},
            "target": dataset.target,
            "classes": list(dataset.classes),
            "missing": {column: dataset.X[column].isna().sum() for column in expected.get("missing", ())},
            "total_weight": None if dataset.weights is None else dataset.weights.sum(),
            "warning_mentions": [
                w for w in expected.get("warning_mentions", ()) if w in str(dataset.warnings)
            ],
        }
        assert {key: expected.get(key, value) for key, value in found.items()} == found, name


@pytest.mark.parametrize("name", ["credit-g", "horse-colic", "hypothyroid", "segment", "soybean"])
def test_cells_agree_with_liac_arff(shared, cells, name):
    path = shared / "uci" / f"{name}.arff"
    dataset = read_dataset(path)
    ours = [list(row) for row in zip(*cells(dataset).values(), dataset.y, strict=True)]
    assert ours == arff.loads(path.read_text("utf-8"))["data"]


@pytest.mark.parametrize("name", WEKA_COUNTS)
def test_weka_examples(name):
    path = WEKA_EXAMPLES / f"{name}.arff"
    if not path.exists():
        pytest.skip("needs Debian's weka")
    dataset = read_dataset(path)
    assert (len(dataset), len(dataset.attributes) + 1) == WEKA_COUNTS[name]
