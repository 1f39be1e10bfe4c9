"""The SQL for a model's cells in a relation: the tested columns, the target, the weight and the per-row inputs."""

from collections.abc import Sequence
from functools import cached_property

import attrs
import pyarrow as pa

from rulewright.data.columns import codes_for_missing, numbers_among
from rulewright.models import Model
from rulewright.models.formulas import Call, Formula, Number
from rulewright_databases.columns import ModelColumns
from rulewright_databases.groups import TARGET
from rulewright_databases.model_rows import ModelRows
from rulewright_exports.sql.categories import category_tests
from rulewright_exports.sql.query import Query
from rulewright_formats.options import as_names
from rulewright_formats.row_values import numeric_roles

#: The name of an extra column in `SqlCells.select`, by its position.
EXTRA_COLUMN = "rulewright_key{}"


@attrs.frozen(eq=False, slots=False)
class SqlCells:
    """Writes queries in which the engine cleans a model's cells as `predict` does.

    Attributes
    ----------
    columns : ModelColumns
        The model, the relation, and which of its columns are needed.
    schema : Schema
        The types that those have in a sample.
    sample : ModelRows
        That sample, as it was read.
    """

    columns: ModelColumns
    schema: pa.Schema
    sample: ModelRows

    @cached_property
    def model(self) -> Model:
        """The model, with the words for a missing value that this call adds."""
        model = self.columns.model
        missing = [*model.reading.get("missing", ()), *as_names(self.columns.options.get("missing"))]
        return attrs.evolve(model, reading={**model.reading, "missing": missing})

    @cached_property
    def tests(self) -> list[Formula]:
        """The test of each rule."""
        return category_tests(self.model, self.sample.cells)

    @cached_property
    def numbers(self) -> dict[str, Number]:
        """The cell of each role that holds numbers."""
        reading = self.model.reading
        has_classes = self.model.classes or reading.get("target_classes")
        numbers = {}
        for role, name in self.columns.roles.items():
            if role in numeric_roles() or (role == TARGET and not has_classes):
                arrow_type = self.columns.relation.first_values(name)[name].type
                is_duration = pa.types.is_duration(arrow_type) or pa.types.is_interval(arrow_type)
                codes = numbers_among(codes_for_missing(reading["missing"], name))
                numbers[role] = Number(
                    f"rulewright_{role}", "duration" if is_duration else "number", codes=codes
                )
        return numbers

    def query(self, *formulas: Formula) -> Query:
        """Prepare the translation of these formulas, and of the `numbers`."""
        # Each is used twice, as far as the query knows, so that one with a name is computed once.
        uses = Call("and", 2 * (*formulas, *self.numbers.values()))
        return Query([uses], self.columns.relation.connection.dialect, ())

    def select(
        self, query: Query, results: Sequence[str], extra_columns: Sequence[str], which_rows: str = ""
    ) -> str:
        """Write a SELECT, to which a GROUP BY may be added.

        Parameters
        ----------
        query : Query
            What has translated the results.
        results : sequence of str
            The SQL of what is selected.
        extra_columns : sequence of str
            SQL over the relation's own columns. The results refer to each as `EXTRA_COLUMN`.
        which_rows : str, optional
            A clause that keeps only some rows of the relation.
        """
        columns = self.columns
        relation = columns.relation
        quote = relation.connection.dialect.column
        cells = {EXTRA_COLUMN.format(position): sql for position, sql in enumerate(extra_columns)}
        for attribute in self.model.tested:
            name = str(columns.find(attribute.name))
            cells[quote(attribute.name)] = (
                quote(name)
                if attribute.is_nominal
                else relation.measure(name, attribute.is_date, self.schema)
            )
        for role, number in self.numbers.items():
            cells[number.name] = relation.measure(columns.roles[role], False, self.schema)
        inner = ", ".join(f"{sql} AS {name}" for name, sql in cells.items()) or "1 AS one"
        layers, table = query.with_layers(
            f"(SELECT {inner} FROM {relation.source} {which_rows}) AS rulewright_rows"
        )
        outer = ", ".join(f"{sql} AS result{position}" for position, sql in enumerate(results))
        return f"{layers}SELECT {outer} FROM {table}"
