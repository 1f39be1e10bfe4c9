"""The base of outcome kinds: what is predicted, and what goes with each row besides its target."""

from typing import ClassVar, Literal

import attrs

from rulewright.hooks.registry import installed


@attrs.frozen(kw_only=True)
class RowInput:
    """A value for each row that an outcome kind takes beside the target, such as the exposure of a count.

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
        Whether giving it means that the target is a number.
    testable : bool
        Whether rules may test its column too.
    """

    name: str
    option: str
    help: str
    type: Literal["number", "flag"] = "number"
    numeric_target: bool = True
    testable: bool = False


class OutcomeKind:
    """A kind of outcome."""

    row_inputs: ClassVar[tuple[RowInput, ...]] = ()


def row_inputs() -> dict[str, RowInput]:
    """Give the per-row inputs of all installed outcome kinds, by name."""
    kinds = (entry.factory for entry in installed().components("outcome").values())
    return {row_input.name: row_input for kind in kinds for row_input in getattr(kind, "row_inputs", ())}
