"""The rows on which a model is scored or checked: read whole, or counted in their engine if they are very many."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulewright.models import Model
from rulewright.outcomes import outcome_of
from rulewright_databases.model_rows import ModelRows
from rulewright_databases.opening import open_if_large
from rulewright_formats.prediction import expected_for_scoring

if TYPE_CHECKING:
    from rulewright_databases.relation import Relation


def rows_for(
    model: Model, path: Path, relation: Relation | None, options: Mapping[str, Any], by: str | None = None
) -> ModelRows:
    """Read rows for a model, or have them counted.

    Parameters
    ----------
    model : Model
        The rules. Its target and its `reading` name the columns of the true values and of the per-row inputs.
    path : Path
        A file, or what to call the `relation`.
    relation : Relation or None
        What `open_database` gave.
    options : mapping
        Those options of `read_dataset` that say how a file is written.
    by : str, optional
        The column by whose values results are to be given.
    """
    predictor = model.predictor
    needs_all = None if outcome_of(predictor).counts_in_engine else f"This {predictor.noun}"
    options = dict(options)
    expected = expected_for_scoring(model, options, [by] if by else [])
    with ExitStack() as stack:
        if large := open_if_large(path, relation, options, stack, expected, needs_all):
            from rulewright_databases.scoring import CountedRows

            return CountedRows.count(large, model, options, by)
    return ModelRows.read(model, path, options | ({"format": relation.all_rows()} if relation else {}), by)
