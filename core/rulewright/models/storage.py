"""Model files: JSON, and printed rules."""

from __future__ import annotations

import json
from typing import Any, Literal

import pydantic

from rulewright.data import Attribute, Value
from rulewright.errors import ModelFileError
from rulewright.hooks.parameters import NonNegative, Share
from rulewright.models.ensemble import Ensemble
from rulewright.models.estimates import NumberScorecard
from rulewright.models.fields import ReadCondition, restore_condition
from rulewright.models.lists import RuleList
from rulewright.models.model import Columns, Model, class_array
from rulewright.models.parsing import Printed
from rulewright.models.predictor import Predictor
from rulewright.models.scorecards import Scorecard
from rulewright.models.sets import RuleSet
from rulewright.runtime.files import PathLike, parse_stored, read_stored_text
from rulewright.runtime.stored import Stored, damaged

FORMAT = "rulewright-model"
VERSION = 2

_PREDICTORS: tuple[type[Predictor], ...] = (Scorecard, NumberScorecard, RuleSet, RuleList, Ensemble)


class _StoredAttribute(Stored):
    name: str
    type: Literal["numeric", "nominal", "ordered", "date"]
    values: list[Value] = pydantic.Field(default_factory=list)

    def restored(self) -> Attribute:
        values = tuple(self.values) if self.type in ("nominal", "ordered") else None
        return Attribute(self.name, values, self.type == "date", self.type == "ordered")


class _StoredModel(Stored):
    format: str
    version: int
    kind: str
    learner: str | None
    parameters: dict[str, Any]
    target: str
    classes: list[Value]
    columns: Columns
    attributes: list[_StoredAttribute]
    notes: list[str]
    reading: dict[str, Any]
    rows: NonNegative | None
    gaps: dict[str, Share]
    model: dict[str, Any]


def read_model(path: PathLike) -> Model:
    """The model in a JSON file, or in printed rules, edited or not. Nothing that it names is run or imported."""
    text = read_stored_text(path)
    if text.lstrip().startswith(("{", "[")) or str(path).lower().endswith(".json"):
        return from_json(text, path)
    return from_print(text, path)


def from_print(text: str, source: object) -> Model:
    printed = Printed(text, source)
    predictor = next(
        (own for own in _PREDICTORS if own.keyword and printed.has(own.keyword)), RuleList
    ).parse(printed)
    return Model(
        predictor, "class" if printed.target is None else printed.target, printed.attributes(), "partial"
    )


def to_json(model: Model) -> str:
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": model.predictor.kind,
        "learner": model.learner,
        "parameters": dict(model.parameters),
        "target": model.target,
        "classes": model.classes,
        "columns": model.columns,
        "attributes": [_dump_attribute(attribute) for attribute in model.attributes],
        "notes": model.notes,
        "reading": dict(model.reading),
        "rows": model.rows,
        "gaps": dict(model.gaps),
        "model": model.predictor.dump(),
    }
    return _laid_out(document, "") + "\n"


def from_json(text: str, source: PathLike, read: ReadCondition = restore_condition) -> Model:
    document = parse_stored(text, source, FORMAT, VERSION)
    try:
        return _restored(_StoredModel.model_validate(_from_version_1(document)), read)
    except pydantic.ValidationError as error:
        raise damaged(source, error) from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{source}: the model cannot be loaded: {error}") from error


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    if document["version"] > 1:
        return document
    kind = Ensemble.kind if "base" in document.get("model", ()) else RuleList.kind
    return {"kind": kind, "notes": [], "reading": {}, "rows": None, "gaps": {}} | document


def _restored(stored: _StoredModel, read: ReadCondition) -> Model:
    attributes = {own.name: own.restored() for own in stored.attributes}
    if len(set(stored.classes)) < len(stored.classes) or len(attributes) < len(stored.attributes):
        raise ValueError("a class or an attribute is listed twice")
    class_array(stored.classes)
    kinds = {own.kind: own for own in _PREDICTORS}
    if stored.kind not in kinds:
        raise ValueError(f"there is no kind of model {stored.kind!r}")
    predictor = kinds[stored.kind].restore(stored.model, tuple(stored.classes), read)
    for condition in predictor.bodies.conditions:
        if not condition.fits(attributes):
            raise ValueError(f"the condition `{condition}` does not fit the listed attributes")
    predictor.importances(list(attributes.values()))
    known = {name: getattr(stored, name) for name in ("learner", "parameters", "reading", "rows", "gaps")}
    return Model(
        predictor,
        stored.target,
        tuple(attributes.values()),
        stored.columns,
        notes=tuple(stored.notes),
        **known,
    )


def _dump_attribute(attribute: Attribute) -> dict[str, Any]:
    if attribute.is_nominal:
        return {
            "name": attribute.name,
            "type": "ordered" if attribute.ordered else "nominal",
            "values": attribute.values,
        }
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
