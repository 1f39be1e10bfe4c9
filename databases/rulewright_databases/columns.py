"""The columns of a relation that a model needs, and how fetched rows of them are read."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import pyarrow as pa

from rulewright.models import Model
from rulewright_databases.files import file_options
from rulewright_databases.groups import TARGET
from rulewright_databases.model_rows import ModelRows
from rulewright_databases.relation import Relation
from rulewright_formats.names import find_name, inputs_by_option, remembered_roles
from rulewright_formats.row_values import numeric_roles


@attrs.frozen(eq=False, slots=False)
class ModelColumns:
    """Finds the columns that a model needs in a relation.

    Attributes
    ----------
    relation : Relation
        The rows.
    model : Model
        The rules. Its target is the column of true values.
    options : mapping
        The options of `read_dataset`.
    by : str or None
        The column by whose values results are given.
    """

    relation: Relation
    model: Model
    options: Mapping[str, Any]
    by: str | None = None

    def find(self, name: Any) -> str | None:
        """Give the relation's own spelling of a column's name, or None if it lacks that column."""
        columns = self.relation.columns
        positions = {column: position for position, column in enumerate(columns)}
        taken = [attribute.name for attribute in self.model.attributes]
        position = find_name(name, positions, taken) if isinstance(name, str) else None
        return None if position is None else columns[position]

    @cached_property
    def roles(self) -> dict[str, str]:
        """The columns of any target, and beside it of the weight and the per-row inputs, by their options."""
        names: dict[str, Any] = {role: self.model.reading.get(role) for role in remembered_roles()}
        for role, row_input in inputs_by_option().items():
            if names[role]:
                names[role], _ = row_input.split(names[role], self.relation.columns)
        found = {role: self.find(name) for role, name in ({TARGET: self.model.target} | names).items()}
        return {role: name for role, name in found.items() if name and found[TARGET]}

    @property
    def flags(self) -> list[str]:
        """The columns of the per-row inputs that are no numbers."""
        return [name for role, name in self.roles.items() if role not in (TARGET, *numeric_roles())]

    @property
    def names(self) -> list[str]:
        """All columns that are needed, as far as the relation has them."""
        names = [*map(self.find, [*self.model.needed_attributes(), self.by]), *self.roles.values()]
        return [name for name in self.relation.columns if name in names] or self.relation.columns[:1]

    def read(self, sample: pa.Table) -> ModelRows:
        """Read fetched rows for the model."""
        options = file_options(self.options, self.relation.some_rows(sample))
        return ModelRows.read(self.model, f"a sample of {self.relation.name}", options, self.by)
