"""The inputs of a fit, checked."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import attrs
import numpy as np

from rulewright.conditions import conjunction_text
from rulewright.data import Table
from rulewright.data.identifiers import is_identifier, names_rows
from rulewright.errors import DataError, suggest
from rulewright.literals import date_text
from rulewright.models import Model, Rule
from rulewright.models.schema import Column, described
from rulewright.pipeline.fitting import Fitting
from rulewright.search import Examples

_SCORED_ROWS, _MANY_RULES = 20_000, 100


def usable_examples(examples: Examples) -> Examples:
    """The rows that have a label and a weight."""
    usable = examples.labels >= 0 if examples.n_classes else ~np.isnan(examples.labels)
    if examples.weights is not None:
        usable &= examples.weights > 0
    if examples.inputs.get("exposure") is not None:
        usable &= examples.inputs.get("exposure") > 0
    if not usable.any():
        raise DataError("No row has both a label and a weight above zero")
    if not usable.all():
        examples = examples.take(usable)
    if examples.weights is None:
        return examples
    # Weights count as rows. Weights that average less than one, such as shares, would pass for tiny data.
    weights = examples.weights / min(1.0, examples.weights.mean())
    return attrs.evolve(examples, weights=None if np.allclose(weights, 1, 1e-12, 0) else weights)


def set_apart(table: Table, roles: dict[str, Any]) -> tuple[Table, list[Any]]:
    """The table without the columns that have a role; and each role's value a row, which its column may give."""
    apart, values = set[str | None](), []
    for role, given in roles.items():
        if isinstance(given, str):
            if given not in table.positions:
                raise DataError(
                    f"{role} is {given!r}, which is not a column. {suggest(given, table.positions)}"
                )
            apart.add(None if role == "amounts" else given)
            given = Table((table.attribute(given),), table.column(given)[:, None]).to_frame()[given]
        elif role not in ("sample_weight", "amounts"):  # these may well be columns to test too
            apart.add(getattr(given, "name", None))
        values.append(given)
    others = [position for position, own in enumerate(table.attributes) if own.name not in apart]
    if not others:
        raise DataError("Every column gives weights, groups or times, and none is left for rules to test")
    if len(others) < len(table.attributes):
        table = Table(tuple(table.attributes[position] for position in others), table.values[:, others])
    return table, values


def without_identifiers(examples: Examples, kept: Collection[str], fitting: Fitting) -> Examples:
    """With gaps in place of each identifier, so that no rule tests it and the other columns keep their places."""
    table = examples.table
    found = [
        place
        for place, own in enumerate(table.attributes)
        if own.name not in kept and names_rows(own, table.values[:, place])
    ]
    if len(found) in (0, len(table.attributes)):
        return examples
    names = ", ".join(repr(table.attributes[place].name) for place in found[:5]) + ", ..." * (len(found) > 5)
    fitting.note(
        f"Left out as an identifier or row number: {names}. To keep one, name it with --numeric or --nominal, "
        'or list it in the frame\'s attrs["keep"].'
    )
    values = table.values.copy(order="K")
    values[:, found] = np.nan
    return attrs.evolve(examples, table=Table(table.attributes, values))


def described_model(model: Model, examples: Examples, fills_gaps: bool) -> Model:
    """With what training saw in the tested columns, and without the categories that it does not need."""
    predictor, bodies = model.predictor, model.predictor.bodies
    tested, schema = described(
        examples.table, examples.weights, bodies.conditions, bodies.attribute_names, fills_gaps
    )
    bare = (attrs.evolve(own, values=()) if own.is_nominal else own for own in model.attributes)
    # Many rules are slow to apply, and a tenth of the rows tell their deciles well enough.
    scored = _SCORED_ROWS // (10 if len(bodies) > _MANY_RULES else 1)
    some = examples.take(slice(None, None, len(examples) // scored + 1))
    return attrs.evolve(
        model,
        attributes=tuple(tested.get(own.name, own) for own in bare),
        rows=examples.total_weight,
        schema=schema,
        score=Column.of_numbers(predictor.scores(some.table), some.weights),
    )


def warn_of_idle_rules(table: Table, fitting: Fitting) -> None:
    for rule in fitting.pinned:
        if not Rule(rule.conditions, "").covers(table).any():
            fitting.warn(
                f"No row matches the pinned rule `IF {conjunction_text(rule.conditions)}`, so it has no evidence."
            )


def warn_of_passing_columns(names: list[str], table: Table, fitting: Fitting) -> None:
    """Of tested columns whose values new rows will have left behind."""
    for name in names:
        attribute, cells = table.attribute(name), table.column(name)
        if attribute.is_date and not np.isnan(cells).all():
            fitting.warn(
                f"A rule tests the date {name!r}, which ends at {date_text(np.nanmax(cells))}. If new rows are later, "
                "they will all fall on one side: give the column as the time (times=, --time), or leave it out."
            )
        elif is_identifier(attribute, cells):
            fitting.warn(
                f"A rule tests {name!r}, which looks like an identifier, so new rows will have other values. "
                "Leave the column out (--ignore), or give it as the group (groups=, --group)."
            )
