"""Gives a model new evidence from rows that the user brings. The outcome kind counts; the rest is here."""

from collections.abc import Mapping

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions.expressions import OneOf, named_values
from rulewright.data import Floats, Mask, Table
from rulewright.errors import DataError, warn
from rulewright.literals import value_text
from rulewright.models import Model, Predictor
from rulewright.models.schema import ColumnProfile
from rulewright.outcomes import Observed, outcome_of
from rulewright_engine.monitoring.weighing import with_row_weight
from rulewright_engine.profiles import gap_share, profile_numbers, size_range, with_shares


def recount_model(model: Model, cells: Table, observed: Observed) -> Model:
    """Count the rules' evidence anew. Nothing corrects for a search, so use rows that played no part in one."""
    return recount_with_tables(model, cells, observed)[0]


def recount_with_tables(
    model: Model, cells: Table, observed: Observed, n_rows: int = 0
) -> tuple[Model, Mapping[str, pd.DataFrame]]:
    """Give the recounted model, and any tables that its outcome kind has. A sample stands for `n_rows` rows."""
    table = model.table(cells)
    observed = with_row_weight(observed, model, table)
    recount = outcome_of(model.predictor).recount(model.predictor, table, observed)
    weights = observed.weights * pd.notna(observed.y) if observed.grouped else recount.weights
    if not observed.grouped:
        _warn_of_absent_categories(model.predictor, table)
    scores = recount.predictor.scores(table)
    note = (
        f"The rules' figures were counted anew on {n_rows or np.count_nonzero(weights):,} rows, with no correction: "
        "too high if the rules were chosen on them."
    )
    if not np.array_equal(scores, model.predictor.scores(table)):
        note += " The probabilities were estimated anew with them; each row's predicted class is as before."
    if rate := model.parameters.get("base_rate"):
        note += f" The stated risks are still for the base rate of {100 * rate:g}%, whatever these rows have."
    # A plain model, even from printed rules: with evidence, they must not be read again.
    fields = {field.name: getattr(model, field.name) for field in attrs.fields(Model)}
    counted = attrs.evolve(
        Model(**fields),
        predictor=recount.predictor,
        notes=(note, *recount.notes),
        rows=float(weights.sum()),
        row_weight=observed.row_weight,
        schema=_counted_schema(model, cells, weights),
        score=profile_numbers(scores, weights),
    )
    return counted, recount.tables


def weights_of_labelled(weights: Floats, labelled: Mask) -> Floats:
    """Give the weights, with 0 for the rows that have no usable label. Some must be left."""
    if not weights[labelled].any():
        raise DataError("no row has both a weight above zero and a label that the model knows")
    return np.asarray(weights * labelled)


def _counted_schema(model: Model, cells: Table, weights: Floats) -> dict[str, ColumnProfile]:
    """Profile these rows. The fills stay, so that a cell goes on meaning what it did."""
    schema = {}
    for attribute in sorted(model.tested, key=lambda attribute: attribute.is_nominal):
        old = model.schema.get(attribute.name, ColumnProfile())
        values = cells.column(attribute.name)
        if attribute.is_nominal:
            profile = old.model_copy(
                update={"gaps": gap_share(values, weights), "novelty": old.novelty or 0.0}
            )
            profile = with_shares(profile, values, weights, len(attribute.codes))
        else:
            profile = profile_numbers(values, weights)
            profile.fill = old.fill
            profile.size_range = size_range(np.append(values, old.size_range))
        schema[attribute.name] = profile
    return schema


def _warn_of_absent_categories(predictor: Predictor, table: Table) -> None:
    """A misspelt category in edited rules would otherwise go unnoticed."""
    for condition in predictor.bodies.conditions:
        named = list(named_values(condition.expression()))
        absent = [value for name, value in named if not OneOf(name, (value,)).evaluate(table).any()]
        if absent:
            which = "" if len(named) == 1 else f": {', '.join(map(value_text, absent))}"
            warn(f"No row has the category that `{condition}` tests{which}")
