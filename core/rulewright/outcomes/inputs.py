"""Values that go with each row beside its target, such as the exposure of a count."""

from collections.abc import Mapping
from typing import Any, Literal

import attrs
from numpy.typing import NDArray

from rulewright.data import Floats
from rulewright.data.targets import read_flags, read_nonnegative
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
        A number is zero or more. A flag is written 1, true or yes, and else 0, false or no.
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
                f"This model needs each row's {self.name}: {self.name}=, or the column of --{self.option}."
            )
        return inputs[self.name]


def row_inputs() -> dict[str, RowInput]:
    """Give the per-row inputs of all installed outcome kinds, by name."""
    outcomes: list[Any] = [entry.factory for entry in installed().components("outcome").values()]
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
