"""Reading a file for a model, which says what the columns are."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rulewright.data import Attribute, Floats, Table, Value
from rulewright.data.columns import conform_categories
from rulewright.data.targets import class_codes
from rulewright.data.values import Matcher
from rulewright.errors import DataError, RulewrightError, suggest, warn
from rulewright.models import Model
from rulewright.outcomes import Observed, row_inputs
from rulewright.runtime.files import PathLike
from rulewright_formats.categories import label_texts, read_categories
from rulewright_formats.cells import FileCells
from rulewright_formats.measures import read_measures
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.names import Expected, find_name, inputs_by_option, positional_name, remembered_roles
from rulewright_formats.numbers import is_missing_word
from rulewright_formats.opening import read_parts, read_whole, reporting
from rulewright_formats.parts import ColumnKind, Part, holds_text
from rulewright_formats.reading import Reading
from rulewright_formats.row_values import numeric_roles, read_arms, read_row_values
from rulewright_formats.totals import find_total_rows, warn_of_totals


@attrs.frozen(eq=False)
class NewRows:
    """Rows of a file in a model's terms.

    Attributes
    ----------
    table : Table
        The columns that the model needs. Categories that it has not seen are appended to their attribute's.
    labels : ndarray of shape (n_rows,) or None
        If the file has the target, each row's class or None, or its number or NaN.
    weights : ndarray of shape (n_rows,) or None
        The weights of the rows, if the file has any.
    kept : dict of str to Series
        The columns of `Expected.kept`, as they stand in the file.
    inputs : dict of str to ndarray of shape (n_rows,)
        If the file has the target, the row inputs that the model was trained with and that the file has too,
        by their `RowInput.name`.
    """

    table: Table
    labels: NDArray[Any] | None
    weights: Floats | None
    kept: dict[str, pd.Series]
    inputs: dict[str, NDArray[Any]] = attrs.field(factory=dict)


def read_for_model(path: PathLike, expected: Expected, **options: Any) -> NewRows:
    """Read all rows of a file in the types that a model was trained on.

    Parameters
    ----------
    path : str or path-like
        The file.
    expected : Expected
        The model's columns. They are matched by name, or by position if the file has no header.
    **options
        The options of `read_dataset` that say how a file is written.

    Returns
    -------
    NewRows
        All rows, also those without a label, but for any totals.

    Raises
    ------
    DataError
        If the file is broken, lacks a needed column, or has a cell that does not fit its column's type.
    """
    reading = Reading(os.fspath(path), expected=expected, **options)
    with reporting(reading):
        return _conform(read_whole(reading), reading, expected)


def stream_for_model(path: PathLike, expected: Expected, **options: Any) -> Iterator[NewRows]:
    """Read a file as `read_for_model` does, but yield some rows at a time where the format allows that.

    Each row is to get a prediction, so a row of totals loses only its label.
    """
    reading = Reading(os.fspath(path), expected=expected, streamed=True, **options)
    with reporting(reading):
        for part in read_parts(reading):
            yield _conform(part, reading, expected)


def expected_by(model: Model, options: dict[str, Any], kept: Sequence[str] = ()) -> Expected:
    """Say what the model needs of a file. For printed rules, this adds to the `options` that there is a header."""
    if model.columns == "partial" and not options.setdefault("header", True):
        raise RulewrightError(
            "A printed list does not know the order of the columns, so the data needs a header."
        )
    return Expected(
        model.attributes, model.needed_attributes(), model.target, model.classes, model.reading, kept
    )


def expected_for_scoring(model: Model, options: dict[str, Any], kept: Sequence[str]) -> Expected:
    """Say what `expected_by` does, and ask for the columns by which a fit would have known a row of totals."""
    expected = expected_by(model, options, kept)
    captions = [
        each.name for each in model.attributes if each.is_nominal and each.name not in expected.needed
    ]
    return attrs.evolve(expected, captions=captions)


def read_with_outcomes(
    model: Model, path: PathLike, options: Mapping[str, Any], kept: Sequence[str] = ()
) -> tuple[NewRows, Observed]:
    """Read the rows for a model, and what became of them. `Observed.y` is None if the file has no labels."""
    options = dict(options)
    expected = expected_for_scoring(model, options, kept)
    rows = read_for_model(path, expected, **options)
    weights = np.ones(len(rows.table)) if rows.weights is None else rows.weights
    if rows.labels is None or pd.isna(rows.labels).all():
        return rows, Observed(None, weights)
    for name, row_input in row_inputs().items():
        column = model.reading.get(row_input.option)
        if column and name not in rows.inputs:
            if row_input.numeric_target:
                raise DataError(
                    f"{path} lacks the model's {row_input.option}, {column!r}. If the column has another name here, "
                    f"give that as the column of --{row_input.option}."
                )
            warn(
                f"{path} has no column {column!r}, so the figures that need the {row_input.option} are left out."
            )
    if model.classes:
        labels = dict.fromkeys(label for label in rows.labels if label is not None)
        if complaint := strange_labels(labels, model.classes):
            if not any(label in model.classes for label in labels):
                raise DataError(f"{path}: {complaint}")
            warn(f"{path}: {complaint}")
    return rows, Observed(rows.labels, weights, rows.inputs)


def no_true_values(target: str) -> DataError:
    """Make the error for a file that lacks the target."""
    return DataError(f"there are no true values in a column {target!r}; name their column with --target.")


def first_rows(
    path: PathLike, words: Collection[str], tested: Collection[str], **options: Any
) -> Table | None:
    """Read the start of a file, to learn which words of a printed model are columns, and of what types.

    Parameters
    ----------
    path : str or path-like
        The file.
    words : collection of str
        The words that may be names of columns.
    tested : collection of str
        Further columns to read.
    **options
        The options of `read_dataset` that say how a file is written.

    Returns
    -------
    Table or None
        Those of the columns that the file has, each in the type that it seems to have. It is None if none of
        the `words` is a column.
    """
    reading = Reading(os.fspath(path), streamed=True, **options)
    with reporting(reading, emit_warnings=False), closing(read_parts(reading)) as parts:
        part = next(parts)
        if part.positions.keys().isdisjoint(words):
            return None
        wanted = {*words, *tested}
        columns = [
            FileCells(part, position, reading) for name, position in part.positions.items() if name in wanted
        ]
        matrix = read_measures(columns, part, reading)
        attributes = []
        for cells in columns:
            attribute = Attribute(cells.name, is_date=cells.kind == "date")
            if cells.kind == "nominal":
                attribute, cells.numbers[:] = read_categories(cells)
            attributes.append(attribute)
    return Table(tuple(attributes), matrix)


def strange_labels(labels: Iterable[Value], classes: Sequence[Value]) -> str | None:
    """Word a message on the labels that are none of a model's classes. Give None if there are no such labels."""
    strange = [str(label) for label in labels if label not in classes]
    if not strange:
        return None
    return f"the labels {listed(strange)} match none of the model's classes: {listed([*map(str, classes)])}."


def _conform(part: Part, reading: Reading, expected: Expected) -> NewRows:
    """Find the model's columns in a part, and convert them to its types."""
    positions = column_positions(part, reading, expected)

    def find(name: Any, kind: ColumnKind, known: Any = ()) -> FileCells | None:
        position = find_name(name, positions, expected.names) if isinstance(name, str) else None
        return None if position is None else FileCells(part, position, reading, kind, name, known)

    def require(name: str, purpose: str, kind: ColumnKind = "nominal", known: Any = ()) -> FileCells:
        if cells := find(name, kind, known):
            return cells
        hint = suggest(name, positions.keys() - expected.names or positions)
        if name in expected.names and name == positional_name(expected.names.index(name)):
            hint = f"The model has no column names: pass over the header with {option('skip_rows', '1')}."
        raise reading.error(f"the data lacks the column {quoted(name)}, {purpose}. {hint}")

    # Find the columns. The weight and the row inputs are read only beside a target.
    attributes = [attribute for attribute in expected.attributes if attribute.name in expected.needed]
    columns = [require(a.name, "which the rules need", kind_of(a), a.codes) for a in attributes]
    # A model of an experiment predicts a number even if its target has two classes, which then count as 0 and 1.
    counted_classes = expected.remembered.get("target_classes")
    classes = counted_classes or expected.classes
    target = find(expected.target, "numeric", classes or ())
    # The target may be a mere attribute of this model. And no row's outcome tells how good a predicted effect is.
    if expected.target in expected.needed or (reading.streamed and "control" in expected.remembered):
        target = None
    is_number = classes is not None and not len(classes)
    by_role = {}
    if target:
        row_inputs = inputs_by_option()
        for role in remembered_roles():
            name = expected.remembered.get(role)
            if isinstance(name, str) and role in row_inputs:
                name, _ = row_inputs[role].split(name, positions)
            if cells := find(name, "numeric"):
                by_role[role] = cells
        columns += [by_role[role] for role in numeric_roles() if role in by_role]
        if is_number:
            columns.append(target)

    # Convert them. The matrix has the attributes first.
    matrix = read_measures(columns, part, reading)
    is_total = np.zeros(len(matrix), dtype=bool)
    if not reading.all_rows and (target or not reading.streamed):
        captions = [cells for name in expected.captions if (cells := find(name, "nominal"))]
        is_total = find_total_rows(columns + captions, len(matrix), None)
    if is_total.any():
        warn_of_totals(reading, part.lines[is_total])
        if not reading.streamed:
            return _conform(part.take(~is_total), reading, expected)
    for index, attribute in enumerate(attributes):
        if attribute.is_nominal:
            texts = columns[index].texts
            attributes[index], matrix[:, index] = conform_categories(attribute, texts.values, texts.codes)
    labels = None
    if target:
        labels = target.numbers if is_number else _match_labels(target, classes or ())
        labels[is_total] = None  # among numbers, that is NaN
        if counted_classes:
            labels = _as_numbers(labels, counted_classes, target)
    arms = read_arms(by_role, expected.remembered, pd.notna(labels))
    if arms and not arms.is_compared.all():
        return _conform(part.take(arms.is_compared), reading, expected)
    weights, inputs = read_row_values(by_role, part, expected.remembered, pd.notna(labels))
    inputs |= arms.inputs if arms else {}
    kept = {name: _as_it_stands(require(name, "which an option names")) for name in expected.kept}
    return NewRows(Table(tuple(attributes), matrix[:, : len(attributes)]), labels, weights, kept, inputs)


def kind_of(attribute: Attribute) -> ColumnKind:
    """Give the type in which a model's column is read."""
    if attribute.is_nominal:
        return "nominal"
    return "date" if attribute.is_date else "numeric"


def column_positions(part: Part, reading: Reading, expected: Expected) -> dict[str, int]:
    """Give the position of each column by its name. Without a header, the names are the model's."""
    names = part.names if part.named else expected.by_position(len(part.columns))
    if names is None:
        raise reading.error(
            f"the file has no header with the model's column names, and its {len(part.columns)} column(s) "
            f"cannot be matched by position with the model's {len(expected.attributes)}. Add a header, or "
            f"check {option('separator')}."
        )
    return {name: position for position, name in enumerate(names)}


def _match_labels(cells: FileCells, classes: Sequence[Value]) -> Any:
    """Give each row's label as the class that it matches, or else as it was typed."""
    matcher = Matcher(classes)
    texts = label_texts(cells, cells.column.kind == "nominal" or any(map(is_missing_word, map(str, classes))))
    labels = []
    for text in texts.values:
        # The test files of C4.5 end each label with a full stop.
        matches = map(matcher.find, (text, text.removesuffix("."), text + "."))
        labels.append(next((classes[index] for index in matches if index is not None), text))
    return texts.by_row(labels)


def _as_numbers(labels: Any, classes: Sequence[Value], cells: FileCells) -> Floats:
    """Give each row's index among the classes, or NaN. Any other label is an error."""
    codes, all_labels = class_codes(labels, classes)
    if complaint := strange_labels(all_labels, classes):
        raise cells.error(complaint, codes >= len(classes))
    return np.where(codes < 0, np.nan, codes)


def _as_it_stands(cells: FileCells) -> pd.Series:
    """Copy a column. Text stays text, so that a code keeps its zeros and digits."""
    array = cells.array
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if not holds_text(array.type):
        return pd.Series(pd.arrays.ArrowExtensionArray(array))
    return pd.Series([text and cells.part.clean(text) for text in array.to_pylist()], dtype="string")
