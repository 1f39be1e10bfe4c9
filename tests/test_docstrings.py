"""`help()` explains every parameter of what users call, and the manual shows the example that is tested."""

import inspect
import re

import pytest

import rulewright
from rulewright.estimator import RuleEstimator
from rulewright.hooks.registry import installed

LEARNERS = [
    entry.factory
    for entry in installed().components("learner").values()
    if inspect.isclass(entry.factory) and issubclass(entry.factory, RuleEstimator)
]


def public_callables():
    methods = {
        method
        for learner in LEARNERS
        for name, method in inspect.getmembers(learner, inspect.isfunction)
        if not name.startswith("_") and method.__module__.startswith("rulewright")
    }
    found = [*LEARNERS, *methods, rulewright.read_dataset, rulewright.load_model]
    return sorted(found, key=lambda function: function.__qualname__)


@pytest.mark.parametrize("function", public_callables(), ids=lambda function: function.__qualname__)
def test_every_parameter_and_result_is_documented(function):
    text = inspect.getdoc(function)
    entries = re.findall(r"^([\w*, ]+?) ?:( |$)", text, re.MULTILINE)
    documented = {name.strip("* ") for names, _ in entries for name in names.split(",")}
    signature = inspect.signature(function)
    assert set(signature.parameters) - {"self"} <= documented
    if not inspect.isclass(function) and signature.return_annotation not in (None, "None"):
        assert "\nReturns\n-------\n" in text


def test_the_manual_shows_the_tested_outcome_kind(root):
    example = (root / "examples/outcome_plugin/rulewright_shares.py").read_text(encoding="utf-8")
    assert f"```py\n{example}```" in (root / "docs/plugins.md").read_text(encoding="utf-8")
