"""Reads a model from its file: JSON, or printed rules."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import attrs

from rulewright.data import Attribute, Table, Value
from rulewright.data.frames import as_matrix, has_names, infer_table
from rulewright.errors import RulewrightWarning
from rulewright.literals import Token
from rulewright.models import Model
from rulewright.models.kinds import predictor_type, predictor_types
from rulewright.models.preamble import ASSUMED_CATEGORIES, LIST_OPTIONS, text_options
from rulewright.models.schema import ColumnProfile
from rulewright.models.storage import from_json
from rulewright.runtime.files import PathLike, read_stored_text
from rulewright_engine.parsing.statements import StatementReader
from rulewright_engine.parsing.values import number_of


@attrs.frozen(eq=False, slots=False, kw_only=True)
class PrintedModel(Model):
    """A model that was read from printed rules.

    Attributes
    ----------
    text : str
        Those rules.
    ambiguous_identifiers : frozenset of str
        The words that would be read otherwise if they were columns: in `now != before`, the second may be one.
    has_consequents : bool
        False if the rules are only conditions, as in a WHERE clause.
    """

    text: str
    ambiguous_identifiers: frozenset[str]
    has_consequents: bool

    def for_data(self, X: Any) -> Model:
        """Read the rules again, if any ambiguous word is a column of `X`."""
        if not self.ambiguous_identifiers or not has_names(X := as_matrix(X)):
            return self
        frame = X.to_frame() if isinstance(X, Table) else X.rename(columns=str)
        if self.ambiguous_identifiers.isdisjoint(frame.columns):
            return self
        names = self.ambiguous_identifiers.union(self.needed_attributes())
        with warnings.catch_warnings(action="ignore", category=RulewrightWarning):
            table = infer_table(frame[[name for name in frame if name in names]])
        known = {attribute.name: attribute for attribute in table.attributes}
        model = parse_model(self.text, "the printed rules", known)
        return attrs.evolve(model, target=self.target, learner=self.learner, parameters=self.parameters)


def read_model(path: PathLike) -> Model:
    """Read a JSON file, or printed rules, edited or not. Nothing that the file names is run or imported."""
    text = read_stored_text(path)
    content = text.strip()
    is_json = content.startswith("{") or (content.startswith("[") and content.endswith("]"))
    if is_json or str(path).lower().endswith(".json"):
        return from_json(text, path)
    return parse_model(text, path)


def parse_model(text: str, source: object, known: Mapping[str, Attribute] | None = None) -> PrintedModel:
    """Read printed rules. `source` is what errors call them, and `known` are the data's columns, if at hand."""
    reader = StatementReader(text, source, known)
    printed = reader.printed
    # A text that no kind of model claims is a list, or gets a list's errors.
    kind = next((kind for kind in predictor_types().values() if kind.reads(printed)), predictor_type("list"))
    predictor = kind.parse(printed)
    attributes, schema, reading = _read_schema(reader)
    # A kind of model may print, in lines of its own, more on how to read a file.
    reading |= getattr(predictor, "reading", {})
    return PrintedModel(
        predictor,
        "class" if printed.target is None else printed.target,
        attributes,
        "partial",
        reading=reading,
        schema=schema,
        text=text,
        ambiguous_identifiers=frozenset(() if known else reader.conditions.ambiguous_identifiers),
        has_consequents=any(statement.rest for statement in printed.statements),
    )


def _read_schema(
    reader: StatementReader,
) -> tuple[tuple[Attribute, ...], dict[str, ColumnProfile], dict[str, Any]]:
    """Give the attributes, their profiles and the reading options, from the rules and the lines FILL and READ."""
    attributes = {attribute.name: attribute for attribute in reader.attributes()}
    reading: dict[str, Any] = {}
    for line, key, token in reader.pairs["read"]:
        if key in LIST_OPTIONS:
            reading.setdefault(key, []).append(token.text)
        elif key in text_options():
            reading[key] = token.text
        elif key not in ("na_is_missing", "duration", "exact"):
            with reader.printed.at(line):
                keys = ", ".join((*text_options(), *LIST_OPTIONS))
                raise ValueError(f"READ takes {keys}, na_is_missing, exact or duration, not {key!r}")
        elif key == "duration" and token.text in attributes:
            attributes[token.text] = attrs.evolve(attributes[token.text], is_duration=True)
    schema = {}
    for line, name, token in reader.pairs["fill"]:
        if name in attributes:  # its rule may have been deleted
            with reader.printed.at(line):
                schema[name] = ColumnProfile(fill=_read_fill(attributes[name], token))
    with_known_gaps = {*schema, *reader.columns_read_as("na_is_missing")}
    for name, attribute in attributes.items():
        if attribute.matcher.holds_text and not (
            attribute.ordered or attribute.exact or name in with_known_gaps
        ):
            assumed = (value for value in ASSUMED_CATEGORIES if attribute.matcher.find(value) is None)
            attributes[name] = attrs.evolve(attribute, values=(*(attribute.values or ()), *assumed))
    return tuple(attributes.values()), schema, reading


def _read_fill(attribute: Attribute, token: Token) -> Value:
    if attribute.is_nominal:
        return token.value()
    date = token.date() if attribute.is_date else None
    return number_of(token) if date is None else date
