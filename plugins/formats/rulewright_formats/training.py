"""Reading a file as a data set to learn from."""

import os
from collections.abc import Iterable

import numpy as np

from rulewright.data import Attribute, Dataset, Floats, Table
from rulewright.errors import suggest, warn
from rulewright.files import PathLike
from rulewright_formats.columns import convert_measures, guess_kind
from rulewright_formats.doubts import doubt_attributes, doubt_categories, doubt_labels
from rulewright_formats.grid import Cells, Column, Grid, Kind, TextColumn, Texts
from rulewright_formats.layout import find_name
from rulewright_formats.numbers import is_missing_word, is_number
from rulewright_formats.opening import opened, stem_and_suffix
from rulewright_formats.options import Names, Reading, as_names, listed, option, quoted


def read_dataset(
    path: PathLike,
    *,
    target: str | None = None,
    ignore: Names = (),
    nominal: Names = (),
    numeric: Names = (),
    dates: Names = (),
    missing: Names = (),
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    date_format: str | None = None,
    sheet: str | int | None = None,
) -> Dataset:
    """Read an ARFF, CSV, TSV, xlsx or Parquet file. The `target` is the last column unless named.

    `ignore` leaves columns out; `nominal`, `numeric` and `dates` set their types; `missing` adds texts that
    mean a missing value. The other options say how the file is written, and are guessed where left out:
    see `guesses` on the result. A file that is broken, or can be read in two ways, raises `DataError`.
    """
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
    )
    with opened(reading) as grid:
        ignored = set(_positions(grid, "ignore", ignore))
        chosen = _chosen_kinds(grid, nominal=nominal, numeric=numeric, dates=dates)
        kept = [position for position in range(len(grid.columns)) if position not in ignored]
        if len(kept) < 2:
            raise reading.error(
                f"a target and at least one more column are needed, but there is only "
                f"{listed([grid.columns[position].name for position in kept]) or 'what is ignored'}. "
                f"If the columns were not told apart, set {option('separator')}."
            )
        label = kept[-1] if target is None else _positions(grid, "target", str(target))[0]
        if label in ignored:
            raise reading.error(f"{quoted(grid.columns[label].name)} is both the target and ignored")
        if target is None:
            reading.guesses["target"] = grid.columns[label].name
        dataset = _build(grid, [position for position in kept if position != label], label, chosen)
    for message in reading.warnings:
        warn(message)
    return dataset


def _positions(grid: Grid, name: str, wanted: Names) -> list[int]:
    names = {column: position for position, column in enumerate(grid.names)}
    positions = []
    for column in as_names(wanted):
        position = find_name(column, names)
        if position is None:
            hint = suggest(column, names)
            if not grid.named:
                hint += (
                    " The first row was read as data; if it holds the names, set " + option("header") + "."
                )
            raise grid.reading.error(f"there is no column {quoted(column)} for {option(name)}. {hint}")
        positions.append(position)
    return positions


def _chosen_kinds(grid: Grid, **names: Names) -> dict[int, Kind]:
    kinds: dict[str, Kind] = {"nominal": "nominal", "numeric": "numeric", "dates": "date"}
    chosen: dict[int, Kind] = {}
    for name, kind in kinds.items():
        for position in _positions(grid, name, names[name]):
            if chosen.setdefault(position, kind) != kind:
                column = grid.columns[position].name
                raise grid.reading.error(f"cannot be both {chosen[position]} and {kind}", column=column)
    return chosen


def label_texts(texts: Texts, grid: Grid, is_nominal: bool) -> Texts:
    """The labels, without the missing ones. Among numbers, NA is missing too."""
    texts = texts.without(grid.missing)
    words = {text for text in texts.values if is_missing_word(text)}
    numbers = [text for text in texts.values if text not in words]
    return texts.without(words) if not is_nominal and numbers and all(map(is_number, numbers)) else texts


def _build(grid: Grid, positions: list[int], label: int, chosen: dict[int, Kind]) -> Dataset:
    reading, target = grid.reading, grid.columns[label]
    declared = [grid.columns[position] for position in positions]
    given = [chosen.get(position, grid.columns[position].kind) for position in positions]
    as_text = {
        position
        for position, column, kind in zip(positions, declared, given, strict=True)
        if kind == "nominal" or kind not in (None, column.kind or "numeric")
    }
    cells = grid.fetch([*positions, label], {*as_text, label})
    is_nominal = chosen.get(label, target.kind) == "nominal"
    labels = label_texts(cells.texts.pop(len(positions)), grid, is_nominal)
    cells = Cells(cells.matrix[:, :-1], cells.texts, cells.decimal)

    lines, weights, labelled = grid.lines, grid.weights, labels.codes >= 0
    if not labelled.any():
        raise reading.error(
            f"no row has a label. To predict another column, set {option('target')}.", None, target.name
        )
    if not labelled.all():
        cause = f"{np.sum(~labelled)} row(s) have no label and are left out; this is the first."
        reading.warn(cause, int(lines[np.argmin(labelled)]), target.name)
        texts = {slot: column.take(labelled) for slot, column in cells.texts.items()}
        cells = Cells(cells.matrix.T.compress(labelled, axis=1).T, texts, cells.decimal)
        labels, lines = labels.take(labelled), lines[labelled]
        weights = None if weights is None else weights[labelled]

    columns = {
        slot: TextColumn(declared[slot].name, texts.without(grid.missing), lines, reading)
        for slot, texts in cells.texts.items()
    }
    table = _table(grid, cells, declared, columns, given)
    label_column = TextColumn(target.name, labels, lines, reading)
    classes, codes = _categories(label_column, target, labels.values)
    doubt_labels(label_column, check_continuous=target.values is None and label not in chosen)
    doubt_attributes(table, {grid.columns[position].name for position in chosen}, reading)
    name = stem_and_suffix(reading.path)[0]
    findings = reading.guesses, tuple(reading.warnings)
    return Dataset(name, table, target.name, classes, codes.astype(np.intp), weights, *findings)


def _table(
    grid: Grid, cells: Cells, declared: list[Column], columns: dict[int, TextColumn], given: list[Kind | None]
) -> Table:
    kinds: dict[int, Kind] = {
        slot: kind or (guess_kind(columns[slot]) if slot in columns else "numeric")
        for slot, kind in enumerate(given)
    }
    convert_measures(grid, cells, declared, columns, kinds)
    attributes = []
    for slot, column in enumerate(declared):
        values = None
        if kinds[slot] == "nominal":
            values, cells.matrix[:, slot] = _categories(
                columns[slot], column, sorted(columns[slot].texts.values)
            )
            if column.values is None:
                doubt_categories(columns[slot])
        elif kinds[slot] == "date" and given[slot] is None:
            grid.reading.guesses.setdefault("dates", []).append(column.name)
        attributes.append(Attribute(column.name, values, kinds[slot] == "date"))
    return Table(tuple(attributes), cells.matrix)


def _categories(column: TextColumn, declared: Column, found: Iterable[str]) -> tuple[tuple[str, ...], Floats]:
    """The declared values, or else the `found` ones, and each row's index into them."""
    values = tuple(found if declared.values is None else declared.values)
    values = tuple(value for value in values if value not in column.reading.missing)
    codes = {value: code for code, value in enumerate(values)}
    for text in column.texts.values:
        if not text and text not in codes:
            raise column.error(text, "the cell is empty. Write ? for a missing value.")
        if text not in codes:
            cure = "Put it in quotes, also where it is declared." if " " in text else ""
            cure = cure if cure and set(text.split()) <= set(values) else suggest(text, values)
            raise column.error(text, f"{quoted(text)} is not among the declared values. {cure}")
    return values, column.texts.spread(codes[text] for text in column.texts.values)
