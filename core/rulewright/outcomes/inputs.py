"""Values that go with each row beside its target, such as the exposure of a count."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from rulewright.data import Floats
from rulewright.data.targets import class_codes, read_flags, read_nonnegative
from rulewright.errors import ConfigError, DataError, suggest
from rulewright.hooks.registry import installed


@attrs.frozen(kw_only=True)
class RowInput:
    """A value for each row that an outcome kind takes. The commands and file readers get their options from it.

    Attributes
    ----------
    name : str
        The argument of `fit`, and the key in `Dataset.inputs` and `Examples.inputs`.
    option : str
        The option of `read_dataset` and of the commands that names its column. A model remembers that column
        under this key of its `reading`.
    help : str
        What the command line says of the option.
    type : {"number", "flag"}
        A number is zero or more. A flag is written 1, true or yes, and else 0, false or no, unless its column is
        given with the value that means yes, as in "status=dead".
    opposite : str or None
        For a flag, a regular expression for the names of columns that may say the opposite. Their value must be given.
    numeric_target : bool
        Whether giving it means that the target is a number. Such an input is part of the target, so a learner
        that does not take it is refused.
    divides_target : bool
        Whether the model predicts the target for one unit of it, as a rate is a count for one unit of exposure.
    testable : bool
        Whether rules may test its column too.
    required : bool
        Whether the target means nothing without it, so that a model is never measured or checked without it.
    """

    name: str
    option: str
    help: str
    type: Literal["number", "flag"] = "number"
    opposite: str | None = None
    numeric_target: bool = True
    divides_target: bool = False
    testable: bool = False
    required: bool = False

    def values_in(self, inputs: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
        """Take this input from those that a user gave.

        Parameters
        ----------
        inputs : mapping of str to ndarray
            The per-row inputs, by name.

        Returns
        -------
        ndarray of shape (rows,)
            Its values.

        Raises
        ------
        DataError
            If it is not among them. The message says how to give it.
        """
        if self.name not in inputs:
            raise DataError(
                f"This model needs each row's {self.name}: {self.name}=, or the column of --{self.option}. "
                "For cross_val_score, keep it as a column of X, and give fit that column's name."
            )
        return inputs[self.name]

    def split(self, given: str, columns: Collection[str]) -> tuple[str, str | None]:
        """Split a text such as "status=dead".

        Parameters
        ----------
        given : str
            What the user gave for this input, or a model remembers of it.
        columns : collection of str
            The names of the columns, which may have an equals sign themselves.

        Returns
        -------
        column : str
            The name of the column.
        value : str or None
            The value that means yes, if this is a flag and the text has one.
        """
        if self.type != "flag" or given in columns or "=" not in given:
            return given, None
        column, _, value = given.rpartition("=")
        return column, value

    def question_about(self, given: str) -> str | None:
        """Word the question that the name of a flag's column raises.

        Parameters
        ----------
        given : str
            What the user gave for this input.

        Returns
        -------
        str or None
            None if the text says which value means yes, or the name leaves no doubt of that.
        """
        if "=" in given or not (self.opposite and re.search(self.opposite, given)):
            return None
        return (
            f"In a column named {given!r}, 1 may mean that there was no {self.option}. {self._advice(given)}"
        )

    def flags(self, cells: Any, column: str, value: str | None) -> Floats:
        """Say what the cells of a flag's column mean.

        Parameters
        ----------
        cells : array-like of shape (rows,)
            The column.
        column, value
            The result of `split`.

        Returns
        -------
        ndarray of shape (rows,)
            1 for yes, 0 for no, and NaN for a gap or a word for one.

        Raises
        ------
        DataError
            If it is not clear which value means yes.
        """
        codes, values = class_codes(cells, (False, True) if value is None else (value,))
        if value is None and values[2:]:
            raise DataError(
                f"{values[2]!r} is neither 1, true or yes, nor 0, false or no. {self._advice(column)}"
            )
        is_yes = codes == (1 if value is None else 0)
        # Rows may well lack the value. But if they differ otherwise, it is spelt or coded in another way.
        if values[2:] and not is_yes.any():
            raise DataError(f"No row has the {self.option} {value!r}. {suggest(value, map(str, values[1:]))}")
        return np.where(codes < 0, np.nan, is_yes)

    def _advice(self, column: str) -> str:
        given = f"{column}=VALUE"
        return (
            f"Say which value means the {self.option}: --{self.option} {given!r}, or {self.name}={given!r}."
        )


def row_inputs() -> dict[str, RowInput]:
    """Give the per-row inputs of all installed outcome kinds, by name."""
    outcomes = installed().factories("outcome").values()
    return {row_input.name: row_input for outcome in outcomes for row_input in outcome.row_inputs}


def read_inputs(given: Mapping[str, Any], n_rows: int) -> dict[str, NDArray[Any]]:
    """Check the per-row inputs that a user gave by name, each with a value for `n_rows` rows."""
    known = row_inputs()
    inputs = {}
    for name, values in given.items():
        if name not in known:
            raise ConfigError(f"no outcome kind takes {name!r} for each row. {suggest(name, known)}", (name,))
        read = read_flags if known[name].type == "flag" else read_nonnegative
        inputs[name] = read(values, n_rows, name)
    return inputs


def exposure_of(inputs: Mapping[str, NDArray[Any]]) -> Floats | None:
    """Give the one of these per-row inputs that divides the target, if there is one."""
    return next((values for name, values in inputs.items() if row_inputs()[name].divides_target), None)
