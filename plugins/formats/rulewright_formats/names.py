"""Finding columns by name, and the columns that a model expects."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs

from rulewright.data import Attribute, Value
from rulewright.data.values import tidy
from rulewright.outcomes import RowInput, row_inputs


def inputs_by_option() -> dict[str, RowInput]:
    """Give the per-row inputs of the installed outcome kinds, by the option that names their column."""
    return {row_input.option: row_input for row_input in row_inputs().values()}


def remembered_roles() -> list[str]:
    """List the roles whose columns a model remembers, to read them wherever a file has the target."""
    return ["weight", *inputs_by_option()]


def positional_name(position: int) -> str:
    """Name a column that has no name in the file."""
    return f"x{position}"


def _name_key(name: str) -> str:
    return " ".join(tidy(name).strip("'").casefold().split())


def find_name(name: str, positions: Mapping[str, int], taken: Collection[str] = ()) -> int | None:
    """Give the position of a column, or None if it is not there.

    Failing the exact name, one that differs in letter case or spaces will do, if there is only one such that is
    not `taken`.
    """
    if name in positions:
        return positions[name]
    key = _name_key(name)
    similar = [other for other in positions if _name_key(other) == key and other not in taken]
    return positions[similar[0]] if len(similar) == 1 else None


@attrs.frozen
class Expected:
    """The columns of the model for which a file is read.

    Attributes
    ----------
    attributes : sequence of Attribute
        All columns that the model was trained on, without the target.
    needed : collection of str
        The names of those that its rules test. Only these must be in the file.
    target : str or None
        The name of the target, which is read if the file has it.
    classes : sequence of values or None
        Labels are matched with these. If it is empty, they are numbers, and if it is None, they stay as typed.
    remembered : mapping
        `Dataset.reading` of the training data: its options, and the columns of its weight and row inputs.
    kept : sequence of str
        Further columns, to be handed on as they stand in the file.
    captions : sequence of str
        Further columns of text, which are read only to see whether a row says "Total".
    """

    attributes: Sequence[Attribute]
    needed: Collection[str]
    target: str | None
    classes: Sequence[Value] | None = None
    remembered: Mapping[str, Any] = attrs.field(factory=dict)
    kept: Sequence[str] = ()
    captions: Sequence[str] = ()

    @cached_property
    def names(self) -> list[str]:
        """The names of the attributes, and last that of the target."""
        names = [attribute.name for attribute in self.attributes]
        return names if self.target is None else [*names, self.target]

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(_name_key, self.names))

    @cached_property
    def _used_keys(self) -> set[str]:
        by_role = map(self.remembered.get, remembered_roles())
        used = *self.needed, *self.kept, *self.captions, self.target, *by_role
        texts = [text for text in used if isinstance(text, str)]
        columns = [text.rpartition("=")[0] for text in texts]  # as in "status=dead"
        return set(map(_name_key, texts + columns))

    def uses(self, name: str) -> bool:
        """Tell whether a column of this name must be parsed."""
        return _name_key(name) in self._used_keys

    def count_names(self, row: Sequence[str]) -> int:
        """Count the model's column names in a row that may be a header."""
        return len(self._keys.intersection(map(_name_key, row)))

    def by_position(self, width: int) -> list[str] | None:
        """Name the columns of a file without a header. Give None if their number does not fit the model."""
        names = list(map(positional_name, range(width)))
        n_extra = width - len(self.attributes)
        if n_extra > 0 and set(names) >= set(self.names):
            return names  # the model was learnt from a file like this one, wherever its target stood
        return [*self.names, ""][:width] if n_extra in (0, 1) else None
