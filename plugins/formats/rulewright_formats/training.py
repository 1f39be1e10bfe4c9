"""Reading a file as a data set to learn from."""

import inspect
import os
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from rulewright.data import Attribute, Dataset, Integers, Table, Value
from rulewright.data.columns import FEW_VALUES
from rulewright.errors import suggest
from rulewright.runtime.files import PathLike
from rulewright_engine.rows.arms import implied_target_type
from rulewright_formats import diagnostics
from rulewright_formats.categories import join_letter_cases, label_texts, put_in_order, read_categories
from rulewright_formats.cells import FileCells
from rulewright_formats.measures import read_measures
from rulewright_formats.messages import option
from rulewright_formats.names import inputs_by_option, remembered_roles
from rulewright_formats.opening import read_whole, reporting
from rulewright_formats.options import ByColumn, Names, as_names
from rulewright_formats.parts import Part
from rulewright_formats.reading import Reading
from rulewright_formats.roles import ColumnRoles, assign_roles
from rulewright_formats.row_values import checked_numbers, numeric_roles, read_arms, read_row_values
from rulewright_formats.totals import find_total_rows, warn_of_totals
from rulewright_formats.unpacking import without_compression


def read_dataset(
    path: PathLike,
    *,
    target: str | None = None,
    target_type: Literal["classes", "number", "auto"] | None = None,
    ignore: Names = (),
    nominal: Names = (),
    numeric: Names = (),
    dates: Names = (),
    ordered: ByColumn = (),
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
    by: str | None = None,
    keep_by: bool = False,
    treated: Value | None = None,
    control: Value | None = None,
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
    quote: str | None = None,
    all_rows: bool | None = None,
    **input_columns: str | None,
) -> Dataset:
    """Read a data file of any registered format as a data set to learn from.

    The options up to `missing` say what the columns are. The others say how the file is written, and are
    guessed where they are left out. A column's name may differ from the file's in letter case and spaces.

    Parameters
    ----------
    path : str or path-like
        The file, or a folder of Parquet files. A file may be packed with gzip, bzip2, xz, zstd or zip.
    target : str, optional
        The column to predict. By default it is the one that the file marks, or else the last that has no other
        role. Rows in which it is missing are left out, with a warning.
    target_type : {"classes", "number", "auto"}, optional
        What the target holds. With "auto" it is a number if it has many distinct numbers or is a count. The
        default is "classes", or "number" if a row input such as `exposure` implies that, or "auto" with a `treatment`.
    ignore : str or list of str
        Columns to leave out.
    nominal, numeric, dates : str or list of str
        Columns to read as categories, numbers or dates, whatever their cells suggest.
    ordered : str, list of str or dict
        Columns of ordered categories with their values from the lowest up, as "size=S,M,L" or
        ``{"size": ["S", "M", "L"]}``. A name alone takes the declared order, or that of numbers.
    weight : str, optional
        The column that says how many rows each row counts as. It is left out of `X`.
    group : str, optional
        The column by which rows stay on one side of a split, such as the customer. It is left out of `X`.
    time : str, optional
        The column of dates or numbers that puts the rows in order, so that later rows are tested. It is left out of
        `X`.
    by : str, optional
        A column by whose values results are also given. It is left out of `X`, and is in `segments`.
    keep_by : bool, default=False
        Whether the column of `by` stays in `X`, so that rules may test it.
    treated, control : str, number or bool, optional
        The two arms to compare, of those in the column of ``treatment``. Rows of other arms are left out. The control
        need not be named if it is 0, false, no, "control" or "placebo", or if it is the only arm beside `treated`.
    missing : str, list of str or dict
        Further texts that mean a missing value: "-999" in every column, or "age=-1" and ``{"age": -1}`` in one.
    format : str or Format, optional
        The name of a registered format, or a format object. By default the content decides, then the
        extension, and else it is "csv".
    encoding : str, optional
        The encoding of a text file. UTF-8, UTF-16, UTF-32 and cp1252 are recognised without it.
    separator : str, optional
        The character between the cells of a text file, or "tab", or "space" for any run of spaces.
    decimal : {".", ","}, optional
        The decimal mark.
    thousands : {".", ",", " ", "'", ""}, optional
        The mark between thousands. The empty text says that there is none.
    header : bool, optional
        Whether the first row of the table holds the names. Without names, the columns are x0, x1, and so on.
    skip_rows : int, optional
        The number of lines above the table. By default, up to 40 rows of titles are passed over.
    date_format : str, optional
        A pattern for `datetime.strptime`, such as "%d/%m/%Y".
    sheet : str or int, optional
        The name of a workbook's sheet, or its number from 1. By default it is the first visible one that holds
        a table.
    percent : {"points", "fraction"}, optional
        Whether 12% is read as 12, which is the default, or as 0.12.
    quote : {'"', "'"}, optional
        The character around the cells of a text file. If it is given, a cell means the same with and without it.
    all_rows : bool, optional
        Whether every row below the header is data, so that none is left out as a total, a note or a repeated header.
    **input_columns : str
        Further columns with a special role, as in ``exposure="years"``. The built-in roles are ``amount`` (what each
        case is worth; it stays in `X`), ``exposure`` (how long a count was observed), ``event`` (whether a time
        ended in the event), ``treatment`` (the arm of an experiment) and ``propensity`` (the chance of the treated
        arm). ``event="status=dead"`` also says which value means the event. A plugin adds a role by a
        `rulewright.outcomes.RowInput`.

    Returns
    -------
    Dataset
        `X` holds the columns that rules may test, and `y` the target. `weights`, `groups` and `times` hold the
        columns that `weight`, `group` and `time` name. `inputs` holds those of the further roles, under the keys
        "amounts", "exposure", "events", "treatment" and "propensity". Pass these to `fit` yourself. Its `guesses`
        give the options that were guessed, and its `warnings` the texts of the warnings.

    Raises
    ------
    DataError
        If the file is broken or can be read in two ways, or an option does not fit it. The message names the
        file, line, column and cause, and the option that settles it.
    TypeError
        If a keyword is neither a parameter nor the option of a row input.

    Warns
    -----
    RulewrightWarning
        Where the file can be read but is probably not what was meant, as when a column looks like an identifier.

    Examples
    --------
    >>> loans = read_dataset("examples/loans.csv", target="repaid", ignore="id")
    >>> loans.target
    'repaid'
    """
    inputs = inputs_by_option()
    for keyword in input_columns:
        if keyword not in inputs:
            known = {*inspect.signature(read_dataset).parameters, *inputs} - {"input_columns"}
            raise TypeError(f"read_dataset has no parameter {keyword!r}. {suggest(keyword, known)}")
    if target_type in (None, "auto"):
        given = [inputs[keyword] for keyword, column in input_columns.items() if column is not None]
        target_type = implied_target_type(given) or target_type
    by_role = {"weight": weight, "group": group, "time": time, "by": by, **input_columns}
    as_typed = {"nominal": nominal, "dates": dates, "ordered": ordered, "ignore": ignore}
    # In "size=S,M,L", the name is what stands before the sign.
    texts = [text for names in (target, *by_role.values(), *as_typed.values()) for text in as_names(names)]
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
        quote=quote,
        all_rows=all_rows,
        ignored=[name for name in as_names(ignore) if name not in by_role.values()],
        named=texts + [text.partition("=")[0] for text in texts],
    )
    if target_type not in (None, "classes", "number", "auto"):
        raise reading.error(f"{option('target_type')} should be classes, number or auto, not {target_type!r}")
    with reporting(reading):
        part = read_whole(reading)
        choices = {"target": target, "numeric": numeric, "keep_by": keep_by, **as_typed, **by_role}
        roles = assign_roles(part, reading, choices | {"treated": treated, "control": control})
        return _make_dataset(part, reading, roles, target_type)


def _make_dataset(part: Part, reading: Reading, roles: ColumnRoles, target_type: str | None) -> Dataset:
    """Convert the columns to a data set. It starts again wherever it finds rows to leave out."""

    def cells_at(position: int) -> FileCells:
        kind = roles.kinds.get(position)
        # A question mark is a value among declared categories, unless their order leaves it out.
        known = ["?"] if kind == "nominal" and "?" in roles.orders.get(position, "?") else []
        return FileCells(part, position, reading, kind, known=known)

    columns = list(map(cells_at, roles.attributes))
    by_role = {role: cells_at(position) for role, position in roles.by_role.items()}

    # Leave out the rows without a label, and settle what the target holds.
    target = by_role["target"]
    are_words_classes = target_type != "number" and (target.kind == "nominal" or _counts_from_none(target))
    labelled = label_texts(target, are_words_classes).codes >= 0
    if not labelled.any():
        raise target.error(f"no row has a label. To predict another column, set {option('target')}.")
    arms = read_arms(by_role, roles.given, labelled)
    if arms and not arms.is_compared.all():
        return _make_dataset(part.take(arms.is_compared), reading, roles, target_type)
    if not arms and (roles.given["treated"], roles.given["control"]) != (None, None):
        raise reading.error(f"the arms are named, but not their column. Set {option('treatment')}.")
    if not labelled.all():
        cause = f"{np.sum(~labelled)} row(s) have no label and are left out; this is the first."
        if target_type != "number" and np.any(target.texts.codes[~labelled] >= 0):
            cause += f" If a word such as NA is a class, set {option('nominal', target.name)}."
        target.warn(cause, ~labelled)
        return _make_dataset(part.take(labelled), reading, roles, target_type)
    is_number = target_type == "number" or (
        target_type == "auto"
        and target.kind != "nominal"
        and (target.is_chosen or diagnostics.is_quantity(target))
    )

    # Convert all numbers and dates together, with the attributes first. Only then can totals be seen.
    measured = columns.copy()
    for role, cells in by_role.items():
        if role in numeric_roles() or (role == "target" and is_number):
            cells.kind = "numeric"
            cells.is_chosen = True
            measured.append(cells)
        elif role == "time":
            measured.append(cells)
    matrix = read_measures(measured, part, reading)
    if not reading.all_rows:
        is_total = find_total_rows(measured, len(matrix), None if is_number else target)
        if is_total.any():
            warn_of_totals(reading, part.lines[is_total])
            return _make_dataset(part.take(~is_total), reading, roles, target_type)

    # The rows are final now, so convert the rest and look for signs of trouble.
    weights, inputs = read_row_values(by_role, part, roles.given)
    inputs |= arms.inputs if arms else {}
    times = checked_numbers("time", by_role["time"]) if "time" in by_role else None
    table = Table(tuple(_read_attribute(cells, roles) for cells in columns), matrix[:, : len(columns)])
    classes, labels = ((), checked_numbers("target", target)) if is_number else _read_classes(target, table)
    chosen = {part.names[position] for position in roles.kinds}
    diagnostics.check_attributes(table, labels, chosen, reading)
    diagnostics.check_leaks(table, labels > np.median(labels) if is_number else labels, reading)
    if is_number and target_type == "auto":
        reading.guesses["target_type"] = "number"

    by = by_role.get("by")
    return Dataset(
        without_compression(reading.path).stem,
        table,
        target.name,
        classes,
        labels,
        weights=weights,
        guesses=reading.guesses,
        warnings=tuple(reading.warnings),
        groups=_read_groups(by_role["group"]) if "group" in by_role else None,
        times=times,
        reading=_to_remember(table, chosen, by_role, roles, reading) | (arms.names if arms else {}),
        inputs=inputs,
        lines=part.lines,
        segments=by.texts.by_row(by.texts.values) if by else None,
    )


def _counts_from_none(target: FileCells) -> bool:
    """Tell whether the labels are a few such as None, 1, 2, in which the word stands where 0 would."""
    labels = target.texts.values
    are_few = len(labels) <= FEW_VALUES and not target.is_chosen
    return are_few and "None" in labels and "1" in labels and "0" not in labels


def _to_remember(
    table: Table, chosen: set[str], by_role: dict[str, FileCells], roles: ColumnRoles, reading: Reading
) -> dict[str, Any]:
    """Give `Dataset.reading`: what a model must know of this file, where the user has `chosen` some types."""
    remembered = reading.to_remember()
    remembered |= {role: cells.name for role, cells in by_role.items() if role in remembered_roles()}
    for role, row_input in inputs_by_option().items():
        if role in by_role and (value := row_input.split(roles.given[role], by_role[role].part.positions)[1]):
            remembered[role] += f"={value}"
    if pa.types.is_duration(by_role["target"].array.type):
        remembered["target_unit"] = "seconds"
    # A learner would pass over an identifier, but not one whose type the user chose.
    if kept := [name for name in table.positions if name in chosen]:
        remembered["keep"] = kept
    return remembered


def _read_attribute(cells: FileCells, roles: ColumnRoles) -> Attribute:
    """Give the attribute that a column is. If it is nominal, fill in its `numbers`."""
    if cells.kind != "nominal":
        is_date = cells.kind == "date"
        if is_date and not (cells.column.kind or cells.is_chosen):
            cells.reading.note_guess("dates", cells.name)
        return Attribute(cells.name, is_date=is_date, is_duration=pa.types.is_duration(cells.array.type))
    attribute, cells.numbers[:] = read_categories(cells)
    if cells.position in roles.orders:
        attribute, cells.numbers[:] = put_in_order(cells, attribute, roles.orders[cells.position])
    elif cells.column.values is None:
        diagnostics.check_categories(cells, attribute)
    return attribute


def _read_classes(target: FileCells, table: Table) -> tuple[tuple[Value, ...], Any]:
    """Give the classes, and the index of each row's class."""
    if target.kind != "nominal":  # which the user or the file would have declared
        join_letter_cases(target, table)
    attribute, indices = read_categories(target, are_labels=True)
    classes = attribute.values or ()
    if isinstance(classes[0], str):
        diagnostics.check_labels(target)
    # In the test files of C4.5, a full stop ends each row.
    may_be_c45 = not (target.part.named or target.is_chosen)
    if may_be_c45 and all(str(label)[1:].endswith(".") for label in classes):
        classes = tuple(str(label)[:-1] for label in classes)
    return classes, indices.astype(np.intp)


def _read_groups(cells: FileCells) -> Integers:
    """Number the groups. Each row without one is a group by itself."""
    texts = label_texts(cells, is_nominal=False)
    alone = texts.codes < 0
    return np.where(alone, len(texts.values) + np.cumsum(alone) - 1, texts.codes).astype(np.int64)
