"""Reading a file as a data set to learn from."""

import inspect
import os
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from rulewright.data import Attribute, Dataset, Floats, Integers, Mask, Table, Value
from rulewright.data.identifiers import names_rows
from rulewright.errors import suggest
from rulewright.runtime.files import PathLike
from rulewright_formats.categories import label_texts, put_in_order, read_categories, read_flags
from rulewright_formats.cells import Cells
from rulewright_formats.doubts import (
    doubt_attributes,
    doubt_categories,
    doubt_labels,
    doubt_leaks,
    is_quantity,
)
from rulewright_formats.measures import checked_measure, read_measures
from rulewright_formats.messages import option
from rulewright_formats.names import inputs_by_option, remembered_roles
from rulewright_formats.opening import naming_the_file, whole
from rulewright_formats.options import ByColumn, Names, as_names
from rulewright_formats.parts import Kind, Part
from rulewright_formats.reading import Reading
from rulewright_formats.roles import Roles, assign_roles
from rulewright_formats.totals import total_rows
from rulewright_formats.unpacking import stem_and_suffix

TargetType = Literal["classes", "number", "auto"]


def read_dataset(
    path: PathLike,
    *,
    target: str | None = None,
    target_type: TargetType | None = None,
    ignore: Names = (),
    nominal: Names = (),
    numeric: Names = (),
    dates: Names = (),
    ordered: ByColumn = (),
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    by: str | None = None,
    missing: ByColumn = (),
    format: Any = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    date_format: str | None = None,
    sheet: str | int | None = None,
    percent: str | None = None,
    **input_columns: str | None,
) -> Dataset:
    """Read a data file of any registered format. The `target` is the last column unless named.

    It holds classes unless `target_type` is "number", or is "auto" and the target is a quantity.
    `ignore` leaves columns out; `nominal`, `numeric`, `dates` and `ordered` ("size=S,M,L") set their types.
    `weight`, `group` and `time` name columns that say this of each row, and are no attributes.
    `input_columns` name the columns of the outcome kinds' per-row inputs, each by its `RowInput.option`.
    `by` names a column, ignored or not, whose values become `segments`.
    `missing` adds texts that mean a missing value: in every column, or as "column=code" in one.
    The other options say how the file is written, and are guessed where left out: see `guesses` on the
    result. A file that is broken, or can be read in two ways, raises `DataError`.
    """
    inputs = inputs_by_option()
    for keyword in input_columns:
        if keyword not in inputs:
            known = {*inspect.signature(read_dataset).parameters, *inputs} - {"input_columns"}
            raise TypeError(f"read_dataset has no parameter {keyword!r}. {suggest(keyword, known)}")
    by_role = {"weight": weight, "group": group, "time": time, **input_columns, "by": by}
    if any(inputs[name].numeric_target for name, column in input_columns.items() if column is not None):
        target_type = "number" if target_type in (None, "auto") else target_type
    named = [*as_names([target, *by_role.values()]), *as_names(nominal), *as_names(dates)]
    named += [text.partition("=")[0] for text in (*as_names(ordered), *as_names(ignore))]
    ignored = [name for name in as_names(ignore) if name not in by_role.values()]
    reading = Reading(
        os.fspath(path),
        missing=missing,
        format=format,
        encoding=encoding,
        separator=separator,
        decimal=decimal,
        thousands=thousands,
        header=header,
        skip_rows=skip_rows,
        date_format=date_format,
        sheet=sheet,
        percent=percent,
        ignored=ignored,
        named=named,
    )
    if target_type not in (None, "classes", "number", "auto"):
        raise reading.error(f"{option('target_type')} should be classes, number or auto, not {target_type!r}")
    wishes = {"target": target, "ignore": ignore, **by_role}
    kinds = {"nominal": nominal, "numeric": numeric, "dates": dates, "ordered": ordered}
    with naming_the_file(reading):
        part = whole(reading)
        dataset = _dataset(
            part, reading, assign_roles(part, reading, wishes | kinds), target_type or "classes"
        )
    reading.emit_warnings()
    return dataset


def _dataset(part: Part, reading: Reading, roles: Roles, target_type: TargetType) -> Dataset:
    def cells_at(position: int) -> Cells:
        return Cells(part, position, part.columns[position].name, reading)

    target = cells_at(roles.target)
    kind = roles.kinds.get(roles.target, target.column.kind)
    labels = label_texts(target, kind == "nominal" and target_type != "number")
    if not (labelled := labels.codes >= 0).all():
        _report_unlabelled(target, labelled)
        part = part.take(labelled)
        target = cells_at(roles.target)
    is_number = target_type == "number" or (
        target_type == "auto" and kind != "nominal" and (roles.target in roles.kinds or is_quantity(target))
    )
    # All at once, since a file has one decimal mark and one order of day and month.
    row_inputs = {name: row_input for name, row_input in inputs_by_option().items() if name in roles.extras}
    flags = [name for name, row_input in row_inputs.items() if row_input.type == "flag"]
    measured = {name: at for name, at in roles.extras.items() if name not in ("group", "by", *flags)}
    measured |= {"target": roles.target} if is_number else {}
    columns = [cells_at(position) for position in (*roles.attributes, *measured.values())]
    given = [roles.kinds.get(position) for position in roles.attributes]
    given += [roles.kinds.get(at) if name == "time" else "numeric" for name, at in measured.items()]
    matrix, kinds = read_measures(columns, given, part, reading)
    width, are_numbers = len(roles.attributes), np.array([kind == "numeric" for kind in kinds])
    numbers = matrix if are_numbers.all() else matrix[:, are_numbers]
    texts = [cells for cells, kind in zip(columns, kinds, strict=True) if kind == "nominal"]
    if (totals := total_rows(texts + [target] * (not is_number), numbers)).any():
        cause = f"{totals.sum()} row(s) of totals are left out; this is the first."
        reading.warn(cause, int(part.lines[totals.argmax()]))
        return _dataset(part.take(~totals), reading, roles, target_type)
    by_row = {
        name: checked_measure(name, columns[slot], kinds[slot], matrix[:, slot].copy())
        for slot, name in enumerate(measured, width)
    }
    table = _table(columns[:width], kinds, matrix[:, :width], roles)
    classes, y = ((), by_row["target"]) if is_number else _classes(target, roles.target in roles.kinds)
    weights = by_row.get("weight", part.weights)
    if weights is not None and part.weights is not None and "weight" in by_row:
        weights = weights * part.weights
    chosen = {part.columns[position].name for position in roles.kinds}
    doubt_attributes(table, chosen, reading)
    doubt_leaks(table, y > np.median(y) if is_number else y, reading)
    remembered = reading.to_remember()
    remembered |= {
        role: part.columns[at].name for role, at in roles.extras.items() if role in remembered_roles()
    }
    if kept := [a.name for a in table.attributes if a.name in chosen and names_rows(a, table.column(a.name))]:
        remembered["keep"] = kept
    if is_number and target_type == "auto":
        reading.guesses["target_type"] = "number"
    groups = _groups(cells_at(roles.extras["group"])) if "group" in roles.extras else None
    inputs = {
        row_input.name: read_flags(role, cells_at(roles.extras[role])) if role in flags else by_row[role]
        for role, row_input in row_inputs.items()
    }
    return Dataset(
        stem_and_suffix(reading.path)[0],
        table,
        target.name,
        classes,
        y,
        weights=weights,
        guesses=reading.guesses,
        warnings=tuple(reading.warnings),
        groups=groups,
        times=by_row.get("time"),
        reading=remembered,
        inputs=inputs,
        lines=part.lines,
        segments=_segments(cells_at(roles.extras["by"])) if "by" in roles.extras else None,
    )


def _report_unlabelled(target: Cells, labelled: Mask) -> None:
    reading, part = target.reading, target.part
    if not labelled.any():
        cure = f"To predict another column, set {option('target')}."
        raise reading.error(f"no row has a label. {cure}", column=target.name)
    cause = f"{np.sum(~labelled)} row(s) have no label and are left out; this is the first."
    reading.warn(cause, int(part.lines[np.argmin(labelled)]), target.name)


def _table(columns: list[Cells], kinds: list[Kind], matrix: Floats, roles: Roles) -> Table:
    attributes = []
    for slot, cells in enumerate(columns):
        is_duration = pa.types.is_duration(cells.array.type)
        attribute = Attribute(cells.name, is_date=kinds[slot] == "date", is_duration=is_duration)
        if kinds[slot] == "nominal":
            attribute, codes = read_categories(cells)
            if cells.position in roles.orders:
                attribute, codes = put_in_order(cells, attribute, codes, roles.orders[cells.position])
            elif cells.column.values is None:
                doubt_categories(cells, attribute, is_chosen=cells.position in roles.kinds)
            matrix[:, slot] = codes
        elif attribute.is_date and not (cells.column.kind or cells.position in roles.kinds):
            cells.reading.guesses.setdefault("dates", []).append(cells.name)
        attributes.append(attribute)
    return Table(tuple(attributes), matrix)


def _classes(target: Cells, is_chosen: bool) -> tuple[tuple[Value, ...], Integers]:
    attribute, codes = read_categories(target, in_order_found=True)
    classes = attribute.values or ()
    if isinstance(classes[0], str):
        doubt_labels(target, check_continuous=target.column.values is None and not is_chosen)
    # In the test files of C4.5, a full stop ends each row.
    if not target.part.named and all(str(label)[1:].endswith(".") for label in classes):
        classes = tuple(str(label)[:-1] for label in classes)
    return classes, codes.astype(np.intp)


def _segments(cells: Cells) -> Any:
    return np.array([*cells.texts.values, None], dtype=object)[cells.texts.codes]


def _groups(cells: Cells) -> Integers:
    """A row without a group is one of its own."""
    texts = label_texts(cells, is_nominal=False)
    alone = texts.codes < 0
    return np.where(alone, len(texts.values) + np.cumsum(alone) - 1, texts.codes).astype(np.int64)
