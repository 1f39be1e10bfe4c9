"""What each column of a training file is for: the target, an attribute, a weight, a group, a time, or nothing."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from rulewright.errors import suggest
from rulewright_formats.cells import Cells
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.names import find_name, inputs_by_option
from rulewright_formats.options import as_names
from rulewright_formats.parts import Kind, Part
from rulewright_formats.reading import Reading

_KINDS: dict[str, Kind] = {"nominal": "nominal", "numeric": "numeric", "dates": "date"}
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


@attrs.frozen
class Roles:
    """Columns by their positions."""

    target: int
    attributes: list[int]
    #: The columns for "weight", "group" and so on, where there are any. Testable inputs and "by" may be attributes too.
    extras: dict[str, int]
    #: The types that the user chose.
    kinds: dict[int, Kind]
    #: The values of the ordered columns, where the user listed them.
    orders: dict[int, str | Sequence[str] | None]


def assign_roles(part: Part, reading: Reading, wishes: Mapping[str, Any]) -> Roles:
    """`wishes` are the options of `read_dataset` that name columns. They overrule what the file says."""

    def find(name: str, column: str) -> int:
        position = find_name(column, part.positions)
        if position is None:
            hint = suggest(column, part.positions)
            if not part.named:
                hint += f" The first row was read as data; if it holds the names, set {option('header')}."
            raise reading.error(f"there is no column {quoted(column)} for {option(name)}. {hint}")
        return position

    orders = {find("ordered", name): order for name, order in _orders(wishes["ordered"], part).items()}
    kinds: dict[int, Kind] = dict.fromkeys(orders, "nominal")
    for name, kind in _KINDS.items():
        for column in as_names(wishes[name]):
            if (first := kinds.setdefault(find(name, column), kind)) != kind:
                raise reading.error(f"cannot be both {first} and {kind}", column=column)
    taken = {find("ignore", column): "ignored" for column in as_names(wishes["ignore"])}
    special = {}
    inputs = {
        name: row_input for name, row_input in inputs_by_option().items() if wishes.get(name) is not None
    }
    testable = [name for name, row_input in inputs.items() if row_input.testable]
    for name in ("target", "weight", "group", "time", *(name for name in inputs if name not in testable)):
        declared = [at for at, column in enumerate(part.columns) if column.role == name and at not in taken]
        for position in declared[-1:] if wishes[name] is None else [find(name, str(wishes[name]))]:
            if position in taken and (name == "target" or taken[position] != "ignored"):
                raise reading.error(
                    f"{quoted(part.columns[position].name)} is both the {name} and {taken[position]}"
                )
            special[name], taken[position] = position, f"the {name}"
    _check_missing_codes(part, reading)
    free = [at for at in range(len(part.columns)) if at not in taken]
    free = [
        at for at in free if at in kinds or not _is_left_out(Cells(part, at, part.columns[at].name, reading))
    ]
    if len(free) + ("target" in special) < 2:
        left = [part.columns[position].name for position in (*free, *special.values())]
        raise reading.error(
            f"a target and at least one more column are needed, but there is only "
            f"{listed(left) or 'what is ignored'}. If the columns were not told apart, set {option('separator')}."
        )
    shared = {}
    for name in testable:
        special[name] = find(name, str(wishes[name]))
        shared[special[name]] = name
        if inputs[name].type == "number":
            kinds.setdefault(special[name], "numeric")
    target = special.pop("target", ([at for at in free if at not in shared] or free)[-1])
    if target in shared:
        raise reading.error(f"{quoted(wishes[shared[target]])} is both the {shared[target]} and the target")
    free = [at for at in free if at != target]
    if wishes["by"] is not None:
        special["by"] = find("by", str(wishes["by"]))
    if wishes["target"] is None:
        reading.guesses["target"] = part.columns[target].name
    return Roles(target, free, special, kinds, orders)


def _orders(given: Any, part: Part) -> dict[str, str | Sequence[str] | None]:
    if isinstance(given, Mapping):
        return {
            str(name): order if isinstance(order, str) else as_names(order) or None
            for name, order in given.items()
        }
    split = [(text, "", "") if text in part.positions else text.partition("=") for text in as_names(given)]
    return {name: order or None for name, _, order in split}


def _check_missing_codes(part: Part, reading: Reading) -> None:
    for code in reading.missing:
        name = code.rpartition("=")[0]
        if name and not any(code.casefold().startswith(f"{other}=".casefold()) for other in part.positions):
            cause = f"there is no column {quoted(name)}, so {option('missing', code)} is taken as one word."
            reading.warn(f"{cause} {suggest(name, part.positions)}")


def _is_left_out(cells: Cells) -> bool:
    """Whether it is mere layout, an index or row names, or is set aside by the file itself."""
    role, name, reading = cells.column.role, cells.name, cells.reading
    if role == "unnamed" and not cells.texts.values:
        return True
    if (role == "unnamed" and cells.position == 0 and cells.part.named) or _SAVED_INDEX.fullmatch(name):
        role = "index" if _numbers_the_rows(cells) else None
    if role == "index" and not name.startswith("__"):
        cure = f"To learn from it, set {option('numeric', name)} or --nominal."
        reading.warn(f"left out, as an index or row names. {cure}", column=name)
    if role in ("index", "ignore"):
        reading.guesses.setdefault("ignore", []).append(name)
    return role in ("index", "ignore")


def _numbers_the_rows(cells: Cells) -> bool:
    codes, values = cells.texts.codes, cells.texts.values
    if (codes < 0).any() or any(re.fullmatch(r"-?\d*[.,]0*[1-9]\d*", value) for value in values[:100]):
        return False
    # Frames that were stacked count from 0 more than once.
    return len(values) == len(codes) or (
        all(map(str.isdigit, values)) and len(values) > 5 and np.mean(np.diff(codes) == 1) > 0.75
    )
