"""Nominal columns and labels: their values, in what order, and which of them are booleans."""

from collections.abc import Sequence

import attrs
import numpy as np

from rulewright.data import Attribute, Floats, Mask, Value
from rulewright.data.columns import infer_categories, spread
from rulewright.data.values import BOOLEANS, Matcher, match_values, tidy
from rulewright.errors import suggest
from rulewright_formats.cells import Cells, Texts
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.numbers import NumberStyle, is_missing_word, is_number


def label_texts(cells: Cells, is_nominal: bool) -> Texts:
    """The labels, without the missing ones. Among numbers and booleans, NA is missing too."""
    texts = cells.texts
    words = {text for text in texts.values if is_missing_word(text)}
    others = [text for text in texts.values if text not in words]
    if not (words and others):
        return texts
    return (
        texts.without(words)
        if _are_booleans(others) or (not is_nominal and all(map(is_number, others)))
        else texts
    )


def read_flags(role: str, cells: Cells, needed: Mask | bool = True) -> Mask:
    """Read a column of yes and no. The rows that are `needed` must say."""
    texts = cells.texts
    flags = np.array(
        [*(-1 if own is None else own for own in match_values(texts.values, (False, True))), -1]
    )[texts.codes]
    if (wrong := (flags < 0) & needed).any():
        code = texts.codes[wrong.argmax()]
        fault = "missing" if code < 0 else quoted(texts.values[code])
        cause = f"the {role} is {fault}. It has two values: 1, true or yes for the {role}, and else 0, false or no."
        raise cells.reading.error(cause, cells.part.lines[wrong.argmax()], cells.name)
    return np.asarray(flags == 1)


def _are_booleans(texts: Sequence[str]) -> bool:
    return all(text.lower() in BOOLEANS for text in texts)


def read_categories(cells: Cells, in_order_found: bool = False) -> tuple[Attribute, Floats]:
    """The values are the declared ones, or else those in the cells."""
    declared = cells.declared
    texts = cells.texts if declared is not None else label_texts(cells, is_nominal=True)
    if declared is None:
        found: list[Value] = [*texts.values]
        if _are_booleans(texts.values):
            found = [BOOLEANS[text.lower()] for text in texts.values]
        if not in_order_found:
            return infer_categories(cells.name, found, texts.codes)
        attribute = Attribute(cells.name, tuple(dict.fromkeys(found)))
        return attribute, spread([attribute.codes[value] for value in found], texts.codes)
    attribute = Attribute(cells.name, tuple(v for v in declared if v not in cells.codes_for_missing))
    for text in texts.values:
        if not text and text not in attribute.codes:
            raise cells.error(text, "the cell is empty. Write ? for a missing value.")
        if text not in attribute.codes:
            is_split = " " in text and set(text.split()) <= set(declared)
            cure = "Put it in quotes, also where it is declared." if is_split else suggest(text, declared)
            raise cells.error(text, f"{quoted(text)} is not among the declared values. {cure}")
    codes = spread([attribute.codes[text] for text in texts.values], texts.codes)
    # Declared values stay as they are spelt, but for the spelling in which booleans are written.
    if set(declared) <= {"False", "True"}:
        attribute = Attribute(cells.name, tuple(value == "True" for value in attribute.codes))
    return attrs.evolve(attribute, ordered=cells.column.ordered), codes


def put_in_order(
    cells: Cells, attribute: Attribute, codes: Floats, wish: str | Sequence[str] | None
) -> tuple[Attribute, Floats]:
    """The `wish` lists the values from the lowest up. Without one, they are as declared, or are numbers."""
    values = list(attribute.values or ())
    if wish is None:
        numbers = {value: NumberStyle().parse(str(value)) for value in values}
        if cells.declared is None and None in numbers.values():
            example = f"{cells.name}={','.join(map(str, values[:3]))}"
            cure = f"List them from the lowest up, as in {option('ordered', example)}."
            raise cells.reading.error(f"the file gives its values no order. {cure}", column=cells.name)
        order = values if cells.declared else sorted(values, key=lambda v: numbers[v] or 0)
    else:
        ways = [wish.split(","), wish.split("<")] if isinstance(wish, str) else [wish]
        orders = [[_as_found(text, attribute.matcher, values) for text in way] for way in ways]
        order = max(orders, key=lambda order: len(set(order) & set(values)))
    ordered = Attribute(attribute.name, tuple(dict.fromkeys(order)), ordered=True)
    if lacking := [str(value) for value in values if value not in ordered.codes]:
        raise cells.reading.error(f"{option('ordered')} leaves out {listed(lacking)}", column=cells.name)
    return ordered, spread(
        [ordered.codes[value] for value in values], np.nan_to_num(codes, nan=-1).astype(int)
    )


def _as_found(text: str, matcher: Matcher, values: Sequence[Value]) -> Value:
    place = matcher.find(text)
    return tidy(text) if place is None else values[place]
