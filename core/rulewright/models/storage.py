"""Model files: JSON, and printed rules."""

from __future__ import annotations

import base64
import json
from typing import Any, Literal

import pydantic

from rulewright.data import Attribute, Value
from rulewright.errors import ModelFileError
from rulewright.hooks.parameters import NonNegative
from rulewright.models.fields import ReadCondition, StoredRule, dump_rule, restore_condition
from rulewright.models.links import LINKS, Votes
from rulewright.models.model import Columns, Model, class_array
from rulewright.models.packed import PackedRules
from rulewright.models.predictor import Predictor
from rulewright.models.released import migrated
from rulewright.models.schema import Column
from rulewright.runtime.files import PathLike, parse_stored, read_stored_text
from rulewright.runtime.stored import Stored, damaged

FORMAT = "rulewright-model"
VERSION = 3


class _StoredAttribute(Stored):
    name: str
    type: Literal["numeric", "nominal", "ordered", "date", "duration"]
    values: list[Value] = pydantic.Field(default_factory=list)

    def restored(self) -> Attribute:
        values = tuple(self.values) if self.type in ("nominal", "ordered") else None
        return Attribute(
            self.name, values, self.type == "date", self.type == "ordered", self.type == "duration"
        )


class _StoredModel(Stored):
    format: str
    version: int
    kind: str
    learner: str | None
    parameters: dict[str, Any]
    target: str
    classes: list[Value]
    positive: Value | None
    columns: Columns
    attributes: list[_StoredAttribute]
    tested: dict[str, Column]
    score: Column | None
    notes: list[str]
    reading: dict[str, Any]
    rows: NonNegative | None
    link: dict[str, Any]
    default: StoredRule
    rules: list[StoredRule] = pydantic.Field(default_factory=list)
    packed: dict[str, Any] | None = None


def read_model(path: PathLike) -> Model:
    """The model in a JSON file, or in printed rules, edited or not. Nothing that it names is run or imported."""
    text = read_stored_text(path)
    is_json = text.lstrip().startswith("{") or (text.lstrip().startswith("[") and text.rstrip().endswith("]"))
    if is_json or str(path).lower().endswith(".json"):
        return from_json(text, path)
    return Model.from_print(text, path)


def to_json(model: Model) -> str:
    predictor, packed = model.predictor, model.predictor.packed
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": predictor.link.kind,
        "learner": model.learner,
        "parameters": dict(model.parameters),
        "target": model.target,
        "classes": model.classes,
        "positive": predictor.positive,
        "columns": model.columns,
        "attributes": [_dump_attribute(attribute) for attribute in model.attributes],
        "tested": {name: own.model_dump(exclude_defaults=True) for name, own in model.schema.items()},
        "score": model.score and model.score.model_dump(exclude_defaults=True),
        "notes": model.notes,
        "reading": dict(model.reading),
        "rows": model.rows,
        "link": predictor.link.model_dump(exclude_none=True),
        "default": dump_rule(predictor.default),
        **({"rules": list(map(dump_rule, predictor.rules))} if packed is None else {"packed": packed.dump()}),
    }
    return _laid_out(document, "") + "\n"


def from_json(text: str, source: PathLike, read: ReadCondition = restore_condition) -> Model:
    document = parse_stored(text, source, FORMAT, VERSION)
    try:
        return _restored(_StoredModel.model_validate(migrated(document)), read)
    except pydantic.ValidationError as error:
        raise damaged(source, error) from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{source}: the model cannot be loaded: {error}") from error


def _restored(stored: _StoredModel, read: ReadCondition) -> Model:
    attributes = {own.name: own.restored() for own in stored.attributes}
    if len(set(stored.classes)) < len(stored.classes) or len(attributes) < len(stored.attributes):
        raise ValueError("a class or an attribute is listed twice")
    class_array(stored.classes)
    predictor = _predictor(stored, read)
    for condition in predictor.bodies.conditions:
        if not condition.fits(attributes):
            raise ValueError(f"the condition `{condition}` does not fit the listed attributes")
    for name, column in stored.tested.items():
        if name not in predictor.bodies.attribute_names or not _suits(column, attributes[name]):
            raise ValueError(f"what is stored of the column {name!r} does not fit the rules and attributes")
    lists = (stored.reading.get(key, []) for key in ("missing", "percent_columns"))
    if not all(isinstance(own, list) and all(isinstance(text, str) for text in own) for own in lists):
        raise ValueError("the reading options are not lists of text")
    known = {name: getattr(stored, name) for name in ("learner", "parameters", "reading", "rows", "score")}
    parts = predictor, stored.target, tuple(attributes.values()), stored.columns
    return Model(*parts, notes=tuple(stored.notes), schema=stored.tested, **known)


def _predictor(stored: _StoredModel, read: ReadCondition) -> Predictor:
    classes, links = tuple(stored.classes), {own.kind: own for own in LINKS}
    if stored.kind not in links:
        raise ValueError(f"there is no kind of model {stored.kind!r}")
    link = links[stored.kind].model_validate(stored.link)
    default, *rules = (own.restored(classes, read) for own in (stored.default, *stored.rules))
    if default.conditions or not all(rule.conditions for rule in rules):
        raise ValueError("the default, and no other rule, must be without conditions")
    if stored.positive not in (*classes, None):
        raise ValueError("positive does not fit the listed classes")
    packed = PackedRules.restore(stored.packed, classes, read) if isinstance(link, Votes) else None
    predictor = Predictor(tuple(rules) if packed is None else packed, default, link, classes, stored.positive)
    if (classes or not predictor.is_sum) and any(
        r.label is None for r in rules + [default] * (not predictor.is_sum)
    ):
        raise ValueError("a rule does not fit the listed classes")
    link.check(predictor)
    return predictor


def _suits(column: Column, attribute: Attribute) -> bool:
    base64.b64decode(column.sketch or "", validate=True)
    bins = len(column.edges if column.novelty is None else attribute.values or ()) + 2
    fits = column.fill in attribute.codes if attribute.is_nominal else not isinstance(column.fill, str)
    return (column.fill is None or fits) and len(column.shares) in (0, bins)


def _dump_attribute(attribute: Attribute) -> dict[str, Any]:
    if attribute.is_nominal:
        kind = "ordered" if attribute.ordered else "nominal"
        return {"name": attribute.name, "type": kind, "values": attribute.values}
    kind = "date" if attribute.is_date else "duration" if attribute.is_duration else "numeric"
    return {"name": attribute.name, "type": kind}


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
