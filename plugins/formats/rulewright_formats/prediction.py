"""Reading a file for a model, which says what the columns are."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rulewright.data import Attribute, Floats, Table, Value
from rulewright.data.columns import conform_categories
from rulewright.data.values import Matcher
from rulewright.errors import suggest
from rulewright.runtime.files import PathLike
from rulewright_formats.categories import label_texts, read_categories, read_flags
from rulewright_formats.cells import Cells
from rulewright_formats.measures import checked_measure, read_measures
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.names import Expected, find_name, inputs_by_option, positional_name, remembered_roles
from rulewright_formats.numbers import is_missing_word
from rulewright_formats.opening import naming_the_file, parts, whole
from rulewright_formats.parts import Kind, Part, holds_text
from rulewright_formats.reading import Reading


@attrs.frozen(eq=False)
class NewRows:
    """Rows of a file in a model's terms. Categories that it has not seen are appended to their attribute's."""

    table: Table
    #: If the file has the target: each row's class or None, or its number or NaN.
    labels: NDArray[Any] | None
    weights: Floats | None
    kept: dict[str, pd.Series]
    inputs: dict[str, NDArray[Any]] = attrs.field(factory=dict)


def read_for_model(path: PathLike, expected: Expected, **options: Any) -> NewRows:
    """The `options` are those of `read_dataset` that say how a file is written."""
    reading = Reading(os.fspath(path), expected=expected, **options)
    with naming_the_file(reading):
        rows = _conformed(whole(reading), reading, expected)
    reading.emit_warnings()
    return rows


def stream_for_model(path: PathLike, expected: Expected, **options: Any) -> Iterator[NewRows]:
    """Like `read_for_model`, some rows at a time where the format allows."""
    reading = Reading(os.fspath(path), expected=expected, streamed=True, **options)
    with naming_the_file(reading):
        for part in parts(reading):
            yield _conformed(part, reading, expected)
    reading.emit_warnings()


def first_rows(
    path: PathLike, words: Collection[str], tested: Collection[str], **options: Any
) -> Table | None:
    """The start of the file in these columns, each in the type that it seems to have. None if no word is a column."""
    reading = Reading(os.fspath(path), streamed=True, **options)
    with naming_the_file(reading), closing(parts(reading)) as found:
        part = next(found)
        if part.positions.keys().isdisjoint(words):
            return None
        columns = [
            Cells(part, at, name, reading) for name, at in part.positions.items() if name in {*words, *tested}
        ]
        matrix, kinds = read_measures(columns, [None] * len(columns), part, reading)
        attributes = [
            Attribute(cells.name, is_date=kind == "date") for cells, kind in zip(columns, kinds, strict=True)
        ]
        for slot in (slot for slot, kind in enumerate(kinds) if kind == "nominal"):
            attributes[slot], matrix[:, slot] = read_categories(columns[slot])
    return Table(tuple(attributes), matrix)


def strange_labels(labels: Iterable[Value], classes: Sequence[Value]) -> str | None:
    """A sentence on the labels that are none of the classes, if there are any."""
    strange, known = [str(label) for label in labels if label not in classes], [*map(str, classes)]
    return (
        f"the labels {listed(strange)} match none of the model's classes: {listed(known)}."
        if strange
        else None
    )


def _conformed(part: Part, reading: Reading, expected: Expected) -> NewRows:
    names = _names(part, reading, expected)

    def cells_of(name: Any, known: Any = ()) -> Cells | None:
        position = find_name(name, names, expected.names) if isinstance(name, str) else None
        return None if position is None else Cells(part, position, name, reading, known)

    def required(name: str, use: str, known: Any = ()) -> Cells:
        if cells := cells_of(name, known):
            return cells
        hint = suggest(name, [other for other in names if other not in expected.names] or names)
        if name in expected.names and name == positional_name(expected.names.index(name)):
            hint = f"The model has no column names: pass over the header with {option('skip_rows', '1')}."
        raise reading.error(f"the file lacks the column {quoted(name)}, {use}. {hint}")

    wanted = [attribute for attribute in expected.attributes if attribute.name in expected.needed]
    columns = [required(a.name, "which the rules need", a.codes) for a in wanted]
    kinds: list[Kind] = ["nominal" if a.is_nominal else "date" if a.is_date else "numeric" for a in wanted]
    target = (
        cells_of(expected.target, expected.classes or ()) if expected.target not in expected.needed else None
    )
    roles = {
        role: cells
        for role in remembered_roles()
        if target and (cells := cells_of(expected.remembered.get(role)))
    }
    row_inputs = {role: row_input for role, row_input in inputs_by_option().items() if role in roles}
    flags = {role: roles.pop(role) for role, row_input in row_inputs.items() if row_input.type == "flag"}
    is_number = expected.classes is not None and not len(expected.classes)
    extras = [cells for cells in (*roles.values(), target if is_number else None) if cells]
    kinds += ["numeric" for _ in extras]
    matrix, _ = read_measures([*columns, *extras], kinds, part, reading)
    for slot, attribute in enumerate(wanted):
        if attribute.is_nominal:
            wanted[slot], matrix[:, slot] = _categories(attribute, columns[slot])
    labels = None if target is None else matrix[:, -1] if is_number else _labels(target, expected)
    by_row = {
        role: checked_measure(role, cells, "numeric", np.where(np.isnan(found) & pd.isna(labels), 0, found))
        for (role, cells), found in zip(roles.items(), matrix.T[len(wanted) :], strict=False)
    }
    weights = by_row.get("weight", part.weights)
    if part.weights is not None and "weight" in by_row:
        weights = by_row["weight"] * part.weights
    kept = {name: _as_it_stands(required(name, "which is to be kept")) for name in expected.kept}
    table = Table(tuple(wanted), matrix[:, : len(wanted)])
    inputs = {
        row_input.name: read_flags(role, flags[role], pd.notna(labels)) if role in flags else by_row[role]
        for role, row_input in row_inputs.items()
    }
    return NewRows(table, labels, weights, kept, inputs)


def _names(part: Part, reading: Reading, expected: Expected) -> dict[str, int]:
    if part.named:
        return part.positions
    names = expected.by_position(len(part.columns))
    if names is None:
        raise reading.error(
            f"the file has no header with the model's column names, and its {len(part.columns)} column(s) "
            f"cannot be matched by position with the model's {len(expected.attributes)}. Add a header, or "
            f"check {option('separator')}."
        )
    return {name: position for position, name in enumerate(names)}


def _categories(attribute: Attribute, cells: Cells) -> tuple[Attribute, Floats]:
    texts = cells.texts
    return conform_categories(attribute, texts.values, texts.codes)


def _labels(cells: Cells, expected: Expected) -> NDArray[Any]:
    """As the model's classes, where they match one. The test files of C4.5 end each label with a full stop."""
    classes = list(expected.classes or ())
    matcher = Matcher(classes)
    texts = label_texts(cells, cells.column.kind == "nominal" or any(map(is_missing_word, map(str, classes))))
    labels: list[Value | None] = []
    for text in texts.values:
        places = map(matcher.find, (text, text.removesuffix("."), text + "."))
        labels.append(next((classes[place] for place in places if place is not None), text))
    return np.array([*labels, None], dtype=object)[texts.codes]


def _as_it_stands(cells: Cells) -> pd.Series:
    """Text stays text, so that a code keeps its zeros and digits."""
    array = cells.array
    array = array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array
    if not holds_text(array.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    return pd.Series([text and cells.part.clean(text) for text in array.to_pylist()], dtype="string")
