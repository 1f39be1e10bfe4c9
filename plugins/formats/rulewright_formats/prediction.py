"""Reading a file for a model, which says what the columns are."""

import os
from collections.abc import Collection, Sequence
from typing import Unpack

import attrs

from rulewright.data import Attribute, Floats, Table, Value
from rulewright.errors import suggest, warn
from rulewright.files import PathLike
from rulewright_formats.columns import convert_measures
from rulewright_formats.grid import Cells, Grid, Kind, TextColumn, Texts, positional_name
from rulewright_formats.layout import Expected, find_name, tidy
from rulewright_formats.numbers import is_missing_word
from rulewright_formats.opening import opened
from rulewright_formats.options import Reading, ReadOptions, option, quoted
from rulewright_formats.training import label_texts


def read_for_model(
    path: PathLike,
    attributes: Sequence[Attribute],
    needed: Collection[str],
    target: str | None,
    **options: Unpack[ReadOptions],
) -> tuple[Table, list[str | None] | None, Floats | None]:
    """The `needed` ones of a model's attributes, the labels if the file has them, and the row weights.

    Categories that the model has not seen are appended to their attribute's values.
    """
    reading = Reading(os.fspath(path), **options)
    expected = Expected(tuple(attributes), target)
    with opened(reading, expected) as grid:
        names = _names(grid, expected)
        wanted = [attribute for attribute in attributes if attribute.name in needed]
        positions = [_position(grid, names, attribute.name, expected) for attribute in wanted]
        label = None if target is None else find_name(target, names, expected.names)
        declared = [grid.columns[position] for position in positions]
        kinds = {slot: _kind(attribute) for slot, attribute in enumerate(wanted)}
        as_text = {
            position
            for slot, position in enumerate(positions)
            if kinds[slot] == "nominal" or kinds[slot] != (declared[slot].kind or "numeric")
        }
        extra = [] if label is None or label in positions else [label]
        cells = grid.fetch([*positions, *extra], {*as_text, *extra})
        labels: list[str | None] | None = None
        if extra:
            texts = label_texts(cells.texts.pop(len(wanted)), grid, grid.columns[extra[0]].kind == "nominal")
            labels = [None if code < 0 else texts.values[code] for code in texts.codes.tolist()]
        cells = Cells(cells.matrix[:, : len(wanted)], cells.texts, cells.decimal)
        columns = {
            slot: TextColumn(wanted[slot].name, texts.without(grid.missing), grid.lines, reading)
            for slot, texts in cells.texts.items()
        }
        convert_measures(grid, cells, declared, columns, kinds, for_model=True)
        for slot, attribute in enumerate(wanted):
            if attribute.is_nominal:
                wanted[slot], cells.matrix[:, slot] = _conform(attribute, cells.texts[slot], grid)
    for message in reading.warnings:
        warn(message)
    return Table(tuple(wanted), cells.matrix), labels, grid.weights


def _kind(attribute: Attribute) -> Kind:
    return "nominal" if attribute.is_nominal else "date" if attribute.is_date else "numeric"


def _names(grid: Grid, expected: Expected) -> dict[str, int]:
    names = grid.names if grid.named else expected.by_position(len(grid.columns))
    if names is None:
        raise grid.reading.error(
            f"the file has no header with the model's column names, and its {len(grid.columns)} column(s) "
            f"cannot be matched by position with the model's {len(expected.attributes)}. Add a header, or "
            f"check {option('separator')}."
        )
    return {name: position for position, name in enumerate(names)}


def _position(grid: Grid, names: dict[str, int], name: str, expected: Expected) -> int:
    position = find_name(name, names, expected.names)
    if position is not None:
        return position
    hint = suggest(name, [other for other in names if other not in expected.names] or names)
    if name == positional_name(expected.names.index(name)):
        hint = f"The model has no column names: pass over the header with {option('skip_rows', '1')}."
    raise grid.reading.error(f"the file lacks the column {quoted(name)}, which the rules need. {hint}")


def _conform(attribute: Attribute, texts: Texts, grid: Grid) -> tuple[Attribute, Floats]:
    from rulewright.data.frames import match_values  # late, because it loads scikit-learn

    known = attribute.values or ()
    # A question mark is a value only for a model that knows it as one.
    missing = grid.missing - ({"?"} & set(known)) | set(grid.reading.missing)
    if not any(isinstance(value, str) for value in known):
        missing |= {text for text in texts.values if is_missing_word(text)}
    texts = texts.without(missing)
    resaved: dict[str, int | None] = {}
    for index, value in enumerate(known):
        key = _as_resaved(str(value))
        resaved[key] = None if key in resaved else index
    unseen: list[Value] = []
    codes = []
    for text, code in zip(texts.values, match_values(texts.values, known), strict=True):
        code = resaved.get(_as_resaved(text)) if code is None else code
        if code is None:
            code = len(known) + len(unseen)
            unseen.append(text)
        codes.append(code)
    return attrs.evolve(attribute, values=(*known, *unseen)), texts.spread(codes)


def _as_resaved(text: str) -> str:
    """What is left of a category after a trip through CSV and a spreadsheet, which writes TRUE for true."""
    text = tidy(text)
    return text.lower() if text.lower() in ("true", "false") else text
