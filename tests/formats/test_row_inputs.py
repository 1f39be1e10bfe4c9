"""The per-row inputs of outcome kinds: those built in, and those of a plugin."""

import pytest

from rulewright.components import build
from rulewright.errors import ConfigError, DataError
from rulewright_formats.names import Expected
from rulewright_formats.prediction import read_for_model

PLUGIN = """
from rulewright import hookimpl
from rulewright.outcomes import OutcomeKind, RowInput

class Trials(OutcomeKind):
    row_inputs = (
        RowInput(name="n_trials", option="trials", help="How often it was tried."),
        RowInput(name="audits", option="audit", help="Whether it was audited.", type="flag",
                 numeric_target=False, testable=True),
    )

@hookimpl
def rulewright_outcomes():
    return {"trials": Trials}
"""
SHOTS = "range,hits,shots,seen\nnear,3,4,yes\nfar,1,5,no\nfar,0,2,no\n"


@pytest.fixture
def plugin(install_plugin):
    install_plugin("trials_plugin", PLUGIN)


def as_lists(inputs):
    return {name: values.tolist() for name, values in inputs.items()}


def test_a_plugin_brings_its_inputs(plugin, read, save):
    inputs = {"n_trials": [4, 5, 2], "audits": [True, False, False]}
    dataset = read(SHOTS, trials="shots", audit="seen")
    assert (dataset.target, dataset.classes) == ("hits", ())
    assert [attribute.name for attribute in dataset.attributes] == ["range", "seen"]
    assert as_lists(dataset.inputs) == inputs
    assert dataset.reading == {"trials": "shots", "audit": "seen"}
    assert read(SHOTS, target="hits", audit="seen").classes

    expected = Expected(dataset.attributes, ["range"], "hits", (), dataset.reading)
    assert as_lists(read_for_model(save(SHOTS), expected).inputs) == inputs
    settings = {"use": "file", "path": str(save(SHOTS)), "trials": "shots", "audit": "seen"}
    assert as_lists(build("dataset", settings).load(0).inputs) == inputs


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (SHOTS.replace("5", "-5"), {"trials": "shots"}, "line 3, column 'shots': the trials is negative"),
        (SHOTS.replace("yes", "maybe"), {"audit": "seen"}, "line 2, column 'seen': 'maybe' is neither"),
        (SHOTS, {"audit": "hits"}, "both the audit and the target"),
        (SHOTS, {"amount": "hits"}, "both the amount and the target"),
        (SHOTS, {"exposure": "hits"}, "both the exposure and the target"),
        (SHOTS, {"event": "range"}, "'near' is neither.*--event 'range=VALUE'"),
        (SHOTS, {"trials": "shot"}, "no column 'shot' for --trials"),
    ],
)
def test_a_bad_input(plugin, read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, target="hits", **options)


@pytest.mark.parametrize(("misspelt", "meant"), [("trails", "trials"), ("seperator", "separator")])
def test_a_misspelt_keyword(plugin, read, misspelt, meant):
    message = f"no parameter '{misspelt}'. Did you mean '{meant}'"
    with pytest.raises(TypeError, match=message):
        read(SHOTS, **{misspelt: "shots"})
    with pytest.raises(ConfigError, match=message) as error:
        build("dataset", {"use": "file", "path": "shots.csv", misspelt: "shots"})
    assert error.value.keys == (misspelt,)


def test_an_input_in_an_experiment_file_is_a_name():
    with pytest.raises(ConfigError, match="exposure should be text, not 3"):
        build("dataset", {"use": "file", "path": "shots.csv", "exposure": 3})
