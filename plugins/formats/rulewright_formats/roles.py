"""What each column of a training file is for: the target, an attribute, a weight, a group, and so on."""

import re
from collections.abc import Mapping
from typing import Any

import attrs

from rulewright.data.frames import arrow_series
from rulewright.errors import suggest
from rulewright_formats.cells import FileCells
from rulewright_formats.messages import listed, option, quoted
from rulewright_formats.names import find_name, inputs_by_option
from rulewright_formats.options import Names, as_names
from rulewright_formats.parts import ColumnKind, Part
from rulewright_formats.reading import Reading

KIND_BY_OPTION: dict[str, ColumnKind] = {"nominal": "nominal", "numeric": "numeric", "dates": "date"}
#: The names under which pandas saves an index.
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_FRACTION = r" *-?\d*[.,]0*[1-9]\d* *"


@attrs.frozen
class ColumnRoles:
    """The columns of a training file, each given by its position.

    Attributes
    ----------
    attributes : list of int
        The columns that rules may test.
    by_role : dict of str to int
        The column of "target", and of "weight", "group", "time", "by" and each row input's option where there
        is one. That of a testable input is an attribute too, and so is that of "by" if it is kept.
    kinds : dict of int to str
        The types that the user chose.
    orders : dict of int to str or sequence of str
        For each column that the user called ordered, the values that were listed for it, if any.
    given : mapping
        The options that name columns, as the user gave them.
    """

    attributes: list[int]
    by_role: dict[str, int]
    kinds: dict[int, ColumnKind]
    orders: dict[int, Names]
    given: Mapping[str, Any]


def assign_roles(part: Part, reading: Reading, choices: Mapping[str, Any]) -> ColumnRoles:
    """Give each column its role and note the chosen types.

    `choices` holds the options of `read_dataset` that name columns. They overrule what the file declares.
    """
    inputs = inputs_by_option()

    def find(option_name: str, column: object) -> int:
        name = str(column)
        if row_input := inputs.get(option_name):
            if question := row_input.question_about(name):
                raise reading.error(question)
            name, _ = row_input.split(name, part.positions)
        position = find_name(name, part.positions)
        if position is None:
            hint = suggest(name, part.names)
            if not part.named:
                hint += f" The first row was read as data; if it holds the names, set {option('header')}."
            raise reading.error(f"there is no column {quoted(name)} for {option(option_name)}. {hint}")
        return position

    # The types that the user chose. An ordered column is nominal.
    orders = {find("ordered", name): order for name, order in _split_orders(choices["ordered"], part).items()}
    kinds: dict[int, ColumnKind] = dict.fromkeys(orders, "nominal")
    for option_name, kind in KIND_BY_OPTION.items():
        for name in as_names(choices[option_name]):
            earlier_kind = kinds.setdefault(find(option_name, name), kind)
            if earlier_kind != kind:
                raise reading.error(f"cannot be both {earlier_kind} and {kind}", column=name)

    # The roles that take a column away from the attributes.
    testable = [role for role in inputs if inputs[role].testable]
    taken = {find("ignore", name): "ignored" for name in as_names(choices["ignore"])}
    by_role = {}
    for role in ("target", "weight", "group", "time", *inputs):
        if role in testable:
            continue
        if choices.get(role) is None:
            candidates = [
                position
                for position, column in enumerate(part.columns)
                if column.role == role and position not in taken
            ]
        else:
            candidates = [find(role, choices[role])]
        if candidates:
            position = by_role[role] = candidates[-1]
            if position in taken and (role == "target" or taken[position] != "ignored"):
                raise reading.error(
                    f"{quoted(part.names[position])} is both the {role} and {taken[position]}"
                )
            taken[position] = f"the {role}"
    if choices["by"] is not None:
        by_role["by"] = find("by", choices["by"])
        if not choices["keep_by"]:
            taken.setdefault(by_role["by"], "the column of by")
    _check_missing_codes(part, reading)
    free = [
        position
        for position in range(len(part.columns))
        if position not in taken
        and (position in kinds or not _is_left_out(FileCells(part, position, reading)))
    ]
    if len(free) < (1 if "target" in by_role else 2):
        left = listed([part.names[position] for position in (*free, *by_role.values())]) or "what is ignored"
        raise reading.error(
            f"a target and at least one more column are needed, but there is only {left}. If the columns were "
            f"not told apart, set {option('separator')}."
        )

    # The roles whose column is an attribute too. The default target is the last column that has none.
    shared = {}
    for role in testable:
        if choices.get(role) is not None:
            position = by_role[role] = find(role, choices[role])
            shared[position] = role
            if inputs[role].type == "number":
                kinds.setdefault(position, "numeric")
    candidates = [position for position in free if position not in shared] or free
    target = by_role.setdefault("target", candidates[-1])
    if target in shared:
        raise reading.error(f"{quoted(choices[shared[target]])} is both the {shared[target]} and the target")
    if choices["target"] is None:
        reading.guesses["target"] = part.names[target]
    return ColumnRoles([position for position in free if position != target], by_role, kinds, orders, choices)


def _split_orders(ordered: Any, part: Part) -> dict[str, Names]:
    """Bring the option `ordered` into a mapping from each column's name to the values listed for it."""
    if isinstance(ordered, Mapping):
        return {name: order if isinstance(order, str) else as_names(order) for name, order in ordered.items()}
    orders: dict[str, Names] = {}
    for text in as_names(ordered):
        name, _, order = text.partition("=")
        orders |= {text: ""} if text in part.positions else {name: order}
    return orders


def _check_missing_codes(part: Part, reading: Reading) -> None:
    """Warn of a code such as "column=-1" whose column does not exist."""
    for code in reading.missing:
        name = code.rpartition("=")[0]
        if name and not any(code.casefold().startswith(f"{other}=".casefold()) for other in part.names):
            reading.warn(
                f"there is no column {quoted(name)}, so {option('missing', code)} is taken as one word. "
                f"{suggest(name, part.names)}"
            )


def _is_left_out(cells: FileCells) -> bool:
    """Tell whether a column is mere layout, holds an index or row names, or is set aside by the file itself."""
    role = cells.column.role
    may_be_index = role == "unnamed" and cells.position == 0 and cells.part.named
    if (may_be_index or _SAVED_INDEX.fullmatch(cells.name)) and _is_index(cells):
        role = "index"
    if role == "unnamed":
        return not cells.texts.values
    if role not in ("index", "ignore"):
        return False
    if role == "index" and not cells.name.startswith("__"):
        cells.warn(
            f"left out, as an index or row names. To learn from it, set {option('numeric', cells.name)} or "
            "--nominal."
        )
    cells.reading.note_guess("ignore", cells.name)
    return True


def _is_index(cells: FileCells) -> bool:
    """Tell whether the values of a column just name or count the rows, in whatever order those stand."""
    # Most indexes differ in every row, which would make `cells.texts` slow.
    count_of = arrow_series(cells.array).astype("string").fillna("").value_counts()
    if "" in count_of or count_of.index.str.fullmatch(_FRACTION).any():
        return False
    if count_of.max() == 1:
        return True
    # Frames that were stacked each count from 0, so no number is in more rows than the one before it.
    counts = count_of.reindex(map(str, range(len(count_of))), fill_value=0)
    return bool(counts.all() and counts.max() < len(counts) and counts.is_monotonic_decreasing)
