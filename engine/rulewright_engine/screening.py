"""Looks at the columns before and after a search, for those that will not serve on new rows."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import attrs
import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Table
from rulewright.errors import first_few
from rulewright.literals import date_text
from rulewright.models import Rule
from rulewright.models.matching import Bodies
from rulewright.search import Examples
from rulewright_engine.identifiers import is_identifier, may_be_identifier

if TYPE_CHECKING:  # importing the estimators would load scikit-learn
    from rulewright.estimator import Fitting


def blank_identifiers(examples: Examples, fitting: Fitting, kept: Collection[str]) -> Examples:
    """Put gaps in place of each identifier, so that no rule tests it and the other columns keep their positions.

    The `kept` columns stay, and so do those of pinned rules. A pinned rule that matches no row gets a warning.
    """
    table = examples.table
    bodies = [rule.conditions for rule in fitting.pinned]
    for body in bodies:
        if not Rule(body).covers(table).any():
            fitting.warn(
                f"No row matches the pinned rule `IF {conjunction_text(body)}`, so it has no evidence."
            )
    needed = {*kept, *Bodies.of(bodies).attribute_names}
    identifiers = [
        attribute.name
        for attribute in table.attributes
        if attribute.name not in needed
        and is_identifier(attribute, table.column(attribute.name), examples.labels)
    ]
    if len(identifiers) in (0, len(table.attributes)):
        return examples
    names = first_few(identifiers)
    fitting.note(
        f"Left out as an identifier or row number: {names}. To keep one, name it with --numeric or --nominal, "
        'or list it in the frame\'s attrs["keep"].'
    )
    values = table.values.copy(order="K")
    values[:, [table.positions[name] for name in identifiers]] = np.nan
    return attrs.evolve(examples, table=Table(table.attributes, values))


def warn_of_transient_columns(tested: list[str], table: Table, fitting: Fitting) -> None:
    """Warn of tested columns whose values will not recur in new rows: dates and identifiers."""
    for name in tested:
        attribute = table.attribute(name)
        cells = table.column(name)
        if attribute.is_date and not np.isnan(cells).all():
            fitting.warn(
                f"A rule tests the date {name!r}, which ends at {date_text(np.nanmax(cells))}. If new rows are later, "
                "they will all fall on one side: give the column as the time (times=, --time), or leave it out."
            )
        elif may_be_identifier(attribute, cells):
            fitting.warn(
                f"A rule tests {name!r}, which may be an identifier. If so, new rows will have other values: "
                "leave the column out (--ignore), or give it as the group (groups=, --group)."
            )
