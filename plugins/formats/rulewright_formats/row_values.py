"""What each row has beside its attributes and its label: a weight, a time, and the inputs of outcome kinds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rulewright.data import Floats, Mask, Value
from rulewright.errors import DataError, RowError
from rulewright.literals import Token
from rulewright.outcomes import RowInput
from rulewright_engine.rows.arms import ArmInput, Arms
from rulewright_formats.cells import FileCells
from rulewright_formats.messages import option
from rulewright_formats.names import inputs_by_option
from rulewright_formats.parts import Part


def numeric_roles() -> list[str]:
    """List the roles whose columns must be numbers of zero or more."""
    return ["weight", *(role for role, row_input in inputs_by_option().items() if row_input.type == "number")]


def read_row_values(
    by_role: Mapping[str, FileCells], part: Part, given: Mapping[str, Any], labelled: Any = True
) -> tuple[Floats | None, dict[str, Any]]:
    """Read and check the weights of the rows, and the inputs of outcome kinds. Arms are left to `read_arms`.

    Parameters
    ----------
    by_role : mapping of str to FileCells
        The column of each role that the file has. Those of `numeric_roles` have been through `read_measures`.
    part : Part
        The rows. Any weights that the format gives them are multiplied in.
    given : mapping of str to str
        What the user gave for each role. For a flag, that may hold the value that means yes.
    labelled : ndarray of shape (n_rows,) or True
        The rows that must have these values. In the others, a missing one counts as zero.

    Returns
    -------
    weights : ndarray of shape (n_rows,) or None
    inputs : dict of str to ndarray of shape (n_rows,)
        The values of each input, by its `RowInput.name`.
    """
    weights = part.weights
    if "weight" in by_role:
        factors = checked_numbers("weight", by_role["weight"], labelled)
        weights = factors if weights is None else factors * weights
    inputs: dict[str, Any] = {}
    for role, row_input in inputs_by_option().items():
        if role not in by_role or isinstance(row_input, ArmInput):
            continue
        if row_input.type == "flag":
            inputs[row_input.name] = _read_flags(row_input, by_role[role], given[role], labelled)
        else:
            inputs[row_input.name] = checked_numbers(role, by_role[role], labelled)
    return weights, inputs


class FileArms(NamedTuple):
    """The arms of a file.

    Attributes
    ----------
    names : dict
        The two that are compared, by their options.
    inputs : dict of str to ndarray of bool
        Whether each row is treated, under the name of that per-row input.
    is_compared : ndarray of bool
        Whether each row is in one of the two.
    """

    names: dict[str, Value]
    inputs: dict[str, Mask]
    is_compared: Mask


def read_arms(
    by_role: Mapping[str, FileCells], given: Mapping[str, Any], labelled: Any = True
) -> FileArms | None:
    """Find the arms of an experiment, or give None if the file is none. The arguments are as in `read_row_values`."""
    arm_inputs = [each for each in inputs_by_option().values() if isinstance(each, ArmInput)]
    row_input = next((each for each in arm_inputs if each.option in by_role), None)
    if row_input is None or not np.any(labelled):
        return None
    cells = by_role[row_input.option]
    values = cells.texts.by_row([Token(text).value() for text in cells.texts.values])
    try:
        arms = Arms.choose(values, cells.name, given.get("treated"), given.get("control"))
        flags = arms.flags(values, labelled)
    except RowError as error:
        cause = f"{error.complaint}. Correct it, or delete the row."
        raise cells.error(cause, np.arange(len(values)) == error.row) from None
    except DataError as error:
        raise cells.error(str(error)) from None
    return FileArms(arms._asdict(), {row_input.name: flags == 1}, ~np.isnan(flags))


def checked_numbers(role: str, cells: FileCells, labelled: Any = True) -> Floats:
    """Give a copy of a column's numbers. All must be finite, and only a time or a target may be negative."""
    if cells.kind == "nominal":
        raise cells.error(
            f"the {role} must be dates or numbers. If it holds dates, set {option('date_format')}."
        )
    numbers = np.where(labelled | ~np.isnan(cells.numbers), cells.numbers, 0)
    wrong = ~np.isfinite(numbers)
    if role not in ("time", "target"):
        wrong |= numbers < 0
    if wrong.any():
        number = numbers[wrong.argmax()]
        fault = "infinite" if np.isinf(number) else "negative"
        if np.isnan(number):
            fault = "missing"
        raise cells.error(f"the {role} is {fault}. Correct it, or delete the row.", wrong)
    return numbers


def _read_flags(row_input: RowInput, cells: FileCells, given: str, labelled: Any) -> Mask:
    _, value = row_input.split(given, cells.part.positions)
    texts = cells.texts
    try:
        flags = row_input.flags(np.where(labelled, texts.by_row(texts.values), None), cells.name, value)
    except DataError as error:
        stray = next((text for text in texts.values if str(error).startswith(repr(text))), None)
        raise cells.error(str(error), stray) from None
    is_missing = np.isnan(flags) & labelled
    if is_missing.any():
        raise cells.error(f"the {row_input.option} is missing. Correct it, or delete the row.", is_missing)
    return flags > 0
