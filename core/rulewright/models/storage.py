"""Model files in JSON."""

from __future__ import annotations

import base64
import json
import typing
from functools import cache
from typing import Any, Literal

import attrs
import pydantic

from rulewright.data import Attribute, Value
from rulewright.errors import ModelFileError
from rulewright.hooks.parameters import NonNegative
from rulewright.models.fields import ReadCondition, StoredRule, dump_rule, restore_condition
from rulewright.models.kinds import predictor_type
from rulewright.models.migrations import migrate
from rulewright.models.model import ColumnMatching, Model, class_array
from rulewright.models.preamble import LIST_OPTIONS
from rulewright.models.predictor import Predictor
from rulewright.models.schema import ColumnProfile
from rulewright.runtime.files import PathLike, parse_stored
from rulewright.runtime.stored import Stored, damaged

FORMAT = "rulewright-model"
VERSION = 4


class _StoredAttribute(Stored):
    name: str
    type: Literal["numeric", "nominal", "ordered", "date", "duration"]
    values: list[Value] = []  # noqa: RUF012
    exact: bool = False

    def restore(self) -> Attribute:
        if self.type in ("nominal", "ordered"):
            return Attribute(self.name, tuple(self.values), ordered=self.type == "ordered", exact=self.exact)
        return Attribute(self.name, is_date=self.type == "date", is_duration=self.type == "duration")


class _StoredModel(Stored):
    format: str
    version: int
    kind: str
    learner: str | None
    parameters: dict[str, Any]
    target: str
    classes: list[Value]
    positive: Value | None
    columns: ColumnMatching
    attributes: list[_StoredAttribute]
    tested: dict[str, ColumnProfile]
    score: ColumnProfile | None
    notes: list[str]
    reading: dict[str, Any]
    rows: NonNegative | None
    row_weight: NonNegative = 1.0
    #: The fields that the kind of model adds to those of `Predictor`.
    link: dict[str, Any]
    default: StoredRule
    rules: list[StoredRule] = []  # noqa: RUF012
    packed: dict[str, Any] | None = None


@cache
def link_schema(kind: type[Predictor]) -> type[Stored]:
    """Make the schema of the fields that a kind of model adds to those of `Predictor`."""
    hints = typing.get_type_hints(kind, include_extras=True)
    added = attrs.fields(kind)[len(attrs.fields(Predictor)) :]
    fields: dict[str, Any] = {
        field.name: (hints[field.name], ... if field.default is attrs.NOTHING else None) for field in added
    }
    return pydantic.create_model(kind.__name__, __base__=Stored, **fields)


def to_json(model: Model) -> str:
    """Give the text of a model file."""
    predictor = model.predictor
    schema = link_schema(type(predictor))
    link = schema(**{name: getattr(predictor, name) for name in schema.model_fields})
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": predictor.kind,
        "learner": model.learner,
        "parameters": dict(model.parameters),
        "target": model.target,
        "classes": model.classes,
        "positive": predictor.positive,
        "columns": model.columns,
        "attributes": list(map(_dump_attribute, model.attributes)),
        "tested": {name: profile.model_dump(exclude_defaults=True) for name, profile in model.schema.items()},
        "score": model.score and model.score.model_dump(exclude_defaults=True),
        "notes": model.notes,
        "reading": dict(model.reading),
        "rows": model.rows,
        "row_weight": model.row_weight,
        "link": link.model_dump(exclude_none=True),
        "default": dump_rule(predictor.default),
        **predictor.dump_rules(),
    }
    return _laid_out(document, "") + "\n"


def from_json(text: str, source: PathLike, read: ReadCondition = restore_condition) -> Model:
    """Make a model from the text of a model file of any version. Nothing that it names is run or imported."""
    document = parse_stored(text, source, FORMAT, VERSION)
    try:
        return _restore_model(_StoredModel.model_validate(migrate(document)), read)
    except pydantic.ValidationError as error:
        raise damaged(source, error) from error
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{source}: the model cannot be loaded: {error}") from error


def _restore_model(stored: _StoredModel, read: ReadCondition) -> Model:
    attributes = {attribute.name: attribute.restore() for attribute in stored.attributes}
    if len(set(stored.classes)) < len(stored.classes) or len(attributes) < len(stored.attributes):
        raise ValueError("a class or an attribute is listed twice")
    class_array(stored.classes)  # refuses classes of mixed types
    predictor = _restore_predictor(stored, read)
    for condition in predictor.bodies.conditions:
        if not condition.fits(attributes):
            raise ValueError(f"the condition `{condition}` does not fit the listed attributes")
    for name, profile in stored.tested.items():
        if name not in predictor.bodies.attribute_names or not _suits(profile, attributes[name]):
            raise ValueError(f"what is stored of the column {name!r} does not fit the rules and attributes")
    for option in LIST_OPTIONS:
        texts = stored.reading.get(option, [])
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise ValueError("the reading options are not lists of text")
    return Model(
        predictor,
        stored.target,
        tuple(attributes.values()),
        stored.columns,
        stored.learner,
        stored.parameters,
        tuple(stored.notes),
        stored.reading,
        stored.rows,
        stored.tested,
        stored.score,
        stored.row_weight,
    )


def _restore_predictor(stored: _StoredModel, read: ReadCondition) -> Predictor:
    kind = predictor_type(stored.kind)
    link = link_schema(kind).model_validate(stored.link)
    classes = tuple(stored.classes)
    default = stored.default.restore(classes, read)
    rules = tuple(rule.restore(classes, read) for rule in stored.rules)
    if default.conditions or not all(rule.conditions for rule in rules):
        raise ValueError("the default, and no other rule, must be without conditions")
    if classes and any(rule.label is None for rule in rules):
        raise ValueError("a rule does not fit the listed classes")
    if stored.positive not in (*classes, None):
        raise ValueError("positive does not fit the listed classes")
    fields = {name: getattr(link, name) for name in link.model_fields_set}
    all_rules = kind.restore_rules(rules, stored.packed, classes, read)
    predictor = kind(all_rules, default, classes, stored.positive, **fields)
    predictor.validate()
    return predictor


def _suits(profile: ColumnProfile, attribute: Attribute) -> bool:
    base64.b64decode(profile.sketch or "", validate=True)
    n_bins = len(profile.edges if profile.novelty is None else attribute.values or ()) + 2
    fill_suits = (
        profile.fill in attribute.codes if attribute.is_nominal else not isinstance(profile.fill, str)
    )
    return (profile.fill is None or fill_suits) and len(profile.shares) in (0, n_bins)


def _dump_attribute(attribute: Attribute) -> dict[str, Any]:
    if attribute.is_nominal:
        kind = "ordered" if attribute.ordered else "nominal"
        stored = {"name": attribute.name, "type": kind, "values": attribute.values}
        return stored | {"exact": True} if attribute.exact else stored
    kind = "duration" if attribute.is_duration else "numeric"
    return {"name": attribute.name, "type": "date" if attribute.is_date else kind}


def _laid_out(value: Any, indent: str) -> str:
    """Write JSON with one attribute or rule a line, so that files can be read and compared."""
    inner = indent + " "
    if isinstance(value, dict) and value and len(indent) < 2:
        lines = [f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        lines = [inner + json.dumps(item, ensure_ascii=False) for item in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False)
