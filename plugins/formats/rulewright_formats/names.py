"""Finding columns by name, and the columns that a model expects."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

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
    return f"x{position}"


def _loose(name: str) -> str:
    return " ".join(tidy(name).strip("'").casefold().split())


def find_name(name: str, names: Mapping[str, int], taken: Collection[str] = ()) -> int | None:
    """The position of a name; failing that, of the only one not `taken` that differs in case or spaces."""
    if name in names:
        return names[name]
    key = _loose(name)
    near = [position for other, position in names.items() if _loose(other) == key and other not in taken]
    return near[0] if len(near) == 1 else None


@attrs.frozen
class Expected:
    """The model for which a file is read. Only the `needed` ones of its attributes must be there."""

    attributes: Sequence[Attribute]
    needed: Collection[str]
    target: str | None
    #: Labels are matched with these. None leaves them as typed, and with no classes they are numbers.
    classes: Sequence[Value] | None = None
    #: `Dataset.reading` of the training data.
    remembered: Mapping[str, object] = attrs.field(factory=dict)
    #: Further columns, to be handed on as they stand in the file.
    kept: Sequence[str] = ()

    @cached_property
    def names(self) -> list[str]:
        return [a.name for a in self.attributes] + ([] if self.target is None else [self.target])

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(_loose, self.names))

    @cached_property
    def _used_keys(self) -> set[str]:
        used = *self.needed, *self.kept, self.target, *map(self.remembered.get, remembered_roles())
        return {_loose(name) for name in used if isinstance(name, str)}

    def uses(self, name: str) -> bool:
        return _loose(name) in self._used_keys

    def count_names(self, row: Sequence[str]) -> int:
        return len(self._keys.intersection(map(_loose, row)))

    def by_position(self, width: int) -> list[str] | None:
        """The names of a file's columns if it has no header, or None if their number does not fit."""
        ours = [positional_name(position) for position in range(width)]
        if width > len(self.attributes) and set(ours) >= set(self.names):
            return ours  # the model was learnt from a file like this one, wherever its target stood
        if width in (len(self.attributes), len(self.attributes) + 1):
            return [*self.names, ""][:width]
        return None
