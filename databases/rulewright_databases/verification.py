"""Makes sure on some rows that the engine reads cells as `predict` does, before its counts are trusted."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rulewright.conditions.base import conjunction_text
from rulewright.data import Attribute, Table
from rulewright.errors import DataError
from rulewright.models.formulas import call
from rulewright_databases.cells import EXTRA_COLUMN, SqlCells
from rulewright_databases.files import file_options
from rulewright_databases.settings import SETTINGS
from rulewright_formats.names import Expected
from rulewright_formats.parts import holds_text
from rulewright_formats.prediction import read_for_model


def verify(cells: SqlCells, n_rows: float) -> None:
    """Raise an error if the engine misreads cells, as it would 1.234,5. The relation has about `n_rows`."""
    columns = cells.columns
    relation = columns.relation
    model = columns.model
    connection = relation.connection
    numeric_columns = [columns.roles[role] for role in cells.numbers]

    # Only numbers and dates that are stored as text are worth another pass over all rows.
    measures = [columns.find(attribute.name) for attribute in model.tested if not attribute.is_nominal]
    which_rows = f"LIMIT {SETTINGS.trial_rows}"
    if any(holds_text(cells.schema.field(name).type) for name in (*measures, *numeric_columns)):
        which_rows = connection.random_filter.format(f"{SETTINGS.rows / n_rows:e}")

    # One query gives what the engine makes of each row, and then the row's raw cells.
    matches = [call("cases", test, 1, 0) for test in cells.tests]
    query = cells.query(*matches)
    by_engine = [query.translate(formula) for formula in (*matches, *cells.numbers.values())]
    raw_cells = list(map(connection.dialect.column, columns.names))
    results = [*by_engine, *map(EXTRA_COLUMN.format, range(len(raw_cells)))]
    arrays = connection.fetch(cells.select(query, results, raw_cells, which_rows)).columns
    raw_rows = relation.some_rows(pa.table(arrays[len(by_engine) :], columns.names))

    def read(attributes: Sequence[Attribute]) -> Table:
        expected = Expected(attributes, [each.name for each in attributes], None, remembered=model.reading)
        return read_for_model(relation.name, expected, **file_options(columns.options, raw_rows)).table

    masks = model.predictor.bodies.mask(model.table(read(model.tested)))
    rules = model.predictor.rules
    ours = [(f"`{conjunction_text(rule.conditions)}`", mask) for rule, mask in zip(rules, masks, strict=True)]
    ours += [(repr(name), read([Attribute(name)]).values[:, 0]) for name in numeric_columns]
    for (subject, values), theirs in zip(ours, arrays, strict=False):
        if not np.allclose(values, np.asarray(theirs.cast(pa.float64())), rtol=1e-6, atol=0, equal_nan=True):
            raise DataError(
                f"{relation.name}: the engine reads the cells of {subject} otherwise than rulewright does, and so "
                "cannot count them. Convert them in a query: numbers or dates that are stored as text, or bytes."
            )
