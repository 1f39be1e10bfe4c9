"""The JSON format of models."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import attrs
import numpy as np
import pydantic

from rulewright import registry
from rulewright.components import plain_setting, restored_setting
from rulewright.conditions import Condition, Equals, Threshold
from rulewright.data import Attribute, Value
from rulewright.parameters import check_settings, parameters_of
from rulewright.schema import Stored

if TYPE_CHECKING:
    from rulewright.estimator import RuleClassifier

FORMAT = "rulewright-model"
VERSION = 1


class _StoredAttribute(Stored):
    name: str
    type: Literal["numeric", "nominal", "date"]
    values: list[Value] = pydantic.Field(default_factory=list)


class _StoredModel(Stored):
    format: str
    version: int
    learner: str
    parameters: dict[str, Any]
    target: str
    classes: list[Value] = pydantic.Field(min_length=1)
    columns: Literal["named", "positional", "partial"]
    attributes: list[_StoredAttribute]
    model: dict[str, Any]


def model_text(model: RuleClassifier) -> str:
    named = "named" if hasattr(model, "feature_names_in_") else "positional"
    document = {
        "format": FORMAT,
        "version": VERSION,
        "learner": _learner_name(model),
        "parameters": plain_setting(model._settings()),
        "target": model.target_name_,
        "classes": model._class_values(),
        "columns": named if model._knows_training_data else "partial",
        "attributes": [_dump_attribute(attribute) for attribute in model.attributes_],
        "model": model._dump(),
    }
    return _laid_out(document, "") + "\n"


def restore_model(document: dict[str, Any]) -> RuleClassifier:
    """Raises a ValueError on damaged data."""
    stored = _StoredModel.model_validate(document)
    model: RuleClassifier = registry.installed().find("learner", stored.learner).factory()
    if not hasattr(model, "_restore"):
        raise ValueError(f"the learner {stored.learner!r} has no model files")
    known = parameters_of(type(model))
    model.set_params(
        **{key: restored_setting(value) for key, value in stored.parameters.items() if key in known}
    )
    attributes = tuple(
        Attribute(a.name, tuple(a.values) if a.type == "nominal" else None, a.type == "date")
        for a in stored.attributes
    )
    if len(set(stored.classes)) < len(stored.classes) or len({a.name for a in attributes}) < len(attributes):
        raise ValueError("a class or an attribute is listed twice")
    model._describe_data(attributes, class_array(stored.classes), stored.target, stored.columns == "named")
    if stored.columns == "partial":
        model._knows_training_data = False
    model._restore(stored.model)
    _check_conditions(model)
    return model


def _learner_name(model: RuleClassifier) -> str:
    """A plugin's subclass is saved under its own name."""
    learners = registry.installed().components("learner")
    return next((name for name, own in learners.items() if own.factory is type(model)), model.learner_name)


def class_array(classes: Sequence[Value]) -> Any:
    if len({type(label) for label in classes}) > 1:
        raise ValueError("the classes are of mixed types")
    return np.array(classes, dtype=object if isinstance(classes[0], str) else None)


def condition_types() -> dict[str, type[Condition]]:
    """The kinds of condition in core, and those that registered refiners bring."""
    found: list[type[Condition]] = [Threshold, Equals]
    for registration in registry.installed().components("refiner").values():
        found += getattr(registration.factory, "condition_types", ())
    return {condition_type.kind: condition_type for condition_type in found}


def dump_condition(condition: Condition) -> dict[str, Any]:
    fields = attrs.asdict(condition)  # type: ignore[arg-type]
    return {"kind": condition.kind, **plain_setting(fields)}


def restore_condition(stored: Mapping[str, Any], types: Mapping[str, type[Condition]]) -> Condition:
    kind = stored.get("kind")
    if not isinstance(kind, str) or kind not in types:
        raise ValueError(f"no installed plugin knows conditions of the kind {kind!r}")
    fields = {key: value for key, value in stored.items() if key != "kind"}
    return types[kind](**check_settings(f"a {kind} condition", parameters_of(types[kind]), fields))


def _check_conditions(model: RuleClassifier) -> None:
    attributes = {attribute.name: attribute for attribute in model.attributes_}
    for condition in model._conditions():
        for tested in condition.attributes():
            known = attributes.get(tested.name)
            fits = known and (known.is_nominal, known.is_date) == (tested.is_nominal, tested.is_date)
            if (
                not known
                or not fits
                or (isinstance(condition, Equals) and condition.value not in known.codes)
            ):
                raise ValueError(f"the condition `{condition}` does not fit the listed attributes")


def _dump_attribute(attribute: Attribute) -> dict[str, Any]:
    if attribute.is_nominal:
        return {"name": attribute.name, "type": "nominal", "values": attribute.values}
    return {"name": attribute.name, "type": "date" if attribute.is_date else "numeric"}


def _laid_out(value: Any, indent: str) -> str:
    """JSON with one attribute or rule a line, so that files can be read and compared."""
    inner = indent + " "
    if isinstance(value, dict) and value and len(indent) < 2:
        lines = [f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return (
            "[\n"
            + ",\n".join(inner + json.dumps(item, ensure_ascii=False) for item in value)
            + f"\n{indent}]"
        )
    return json.dumps(value, ensure_ascii=False)
