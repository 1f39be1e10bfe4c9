"""How well a model works, as the lines and tables that the terminal, redirected text and the report all show."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Dataset, Table, Value
from rulewright.data.targets import class_codes
from rulewright.models import Model
from rulewright.outcomes import Evaluation, Observed, Predictions, outcome_of
from rulewright.report import Block, Text
from rulewright_engine.evaluation.validation import Validation
from rulewright_engine.monitoring.recounting import recount_with_tables
from rulewright_engine.reporting.overview import grids
from rulewright_engine.reporting.words import amount

_MAX_SEGMENTS = 30
# A smaller segment often has the highest selection rate by chance.
_MIN_REFERENCE_ROWS = 30
_MISSING = "(missing)"
_OTHERS = "(all others)"


@attrs.frozen(eq=False, slots=False)
class Results:
    """A model, and its measures.

    Attributes
    ----------
    model : Model or None
        The model to show, or None if the learner gives no rules.
    dataset : Dataset
        The rows that it was fitted or scored on.
    validation : Validation
        The measures on those rows, and those of any refits.
    by : str or None
        The name of the column by whose values results are given.
    refits : sequence of Model
        The models of the folds.
    caveats : sequence of str
        What must be read with the figures.
    recount_tables : mapping of str to DataFrame
        What a recount of the rules found, by title.
    """

    model: Model | None
    dataset: Dataset
    validation: Validation
    by: str | None
    refits: Sequence[Model] = ()
    caveats: Sequence[str] = ()
    recount_tables: Mapping[str, pd.DataFrame] = attrs.field(factory=dict)

    def lines(self) -> list[str]:
        """Give the figures, and the caveats."""
        return [*self.validation.lines(self.dataset.reading.get("weight")), *self.caveats]

    @cached_property
    def model_tables(self) -> list[Block]:
        """The tables on the model itself."""
        evaluation = self.validation.evaluation
        rows = "" if self.validation.dataset is None else ", on the training rows"
        tables = {title + rows: table for title, table in evaluation.tables(self.dataset.table).items()}
        blocks = grids({**self.recount_tables, **tables} | self._by_segment(evaluation.delivered, rows))
        legend = self.by and evaluation.segment_legend()
        return [*blocks, Text(legend)] if legend else blocks

    @cached_property
    def refit_tables(self) -> list[Block]:
        """The tables on the refits."""
        if not self.validation.folds:
            return []
        return grids(self._by_segment(self.validation.evaluation, ", of the refits"))

    def _by_segment(self, evaluation: Evaluation, title_end: str) -> dict[str, pd.DataFrame]:
        if not self.by:
            return {}
        table = _segment_table(evaluation, self.by, by_weight=bool(self.validation.in_engine))
        return {f"Results by {self.by}{title_end}": table}


def score_rows(
    model: Model,
    cells: Table,
    observed: Observed,
    is_weighted: bool,
    segments: pd.Series | None,
    positive: Value | None = None,
    name: str = "",
) -> Results:
    """Measure a model on rows that the user brings, and count its rules' evidence on them.

    Parameters
    ----------
    model : Model
        The model.
    cells : Table
        The rows.
    observed : Observed
        What became of them.
    is_weighted : bool
        Whether the weights in `observed` are the user's.
    segments : Series or None
        The column by whose values results are to be given, under its name.
    positive : str, number or bool, optional
        The class of interest. By default it is the model's.
    name : str, optional
        What a report calls the rows.
    """
    results = measure_rows(model, cells, observed, is_weighted, segments, positive, name)
    if not model.predictor.is_editable:
        return results
    model, tables = recount_with_tables(model, cells, observed)
    return attrs.evolve(results, model=model, recount_tables=tables)


def measure_rows(
    model: Model,
    cells: Table,
    observed: Observed,
    is_weighted: bool,
    segments: pd.Series | None,
    positive: Value | None = None,
    name: str = "",
) -> Results:
    """Do as `score_rows` does, but leave the model its evidence."""
    predictor = model.predictor
    weights = observed.weights if is_weighted else None
    predictions = Predictions(
        observed.y,
        model.predict(cells),
        model.classes,
        model.predict_proba(cells) if predictor.has_probabilities else None,
        weights,
        observed.inputs,
        None if segments is None else segments.astype(object).to_numpy(na_value=None),
    )
    positive = predictor.positive if positive is None else positive
    evaluation = outcome_of(predictor).evaluate(predictions, model, positive)
    validation = Validation(evaluation, "The model as it was given, on these rows")
    labels, classes = class_codes(observed.y, model.classes) if model.classes else (observed.y, [])
    dataset = Dataset(
        name,
        cells,
        model.target,
        tuple(classes),
        labels,
        weights,
        reading=model.reading,
        inputs=observed.inputs,
    )
    return Results(model, dataset, validation, None if segments is None else str(segments.name))


def _segment_table(evaluation: Evaluation, name: str, by_weight: bool) -> pd.DataFrame:
    """Give a row for each of the commonest values, then for all others together, and for the gaps.

    A value is common by its number of rows, or `by_weight` where each row stands for many.
    """
    counts = pd.Series(evaluation.weights if by_weight else np.ones(len(evaluation.weights)))
    cells = pd.Series(evaluation.counted.segments, dtype=object).fillna("")
    values = cells.map(lambda cell: cell.strip() if isinstance(cell, str) else str(cell).removesuffix(".0"))
    commonest = (
        counts[values != ""].groupby(values).sum().sort_index(key=_sort_keys).nlargest(_MAX_SEGMENTS).index
    )
    labels = values.where(values.isin(commonest), np.where(values == "", _MISSING, _OTHERS))
    in_order = commonest.sort_values(key=_sort_keys)
    sizes = counts.groupby(labels).sum().reindex([*in_order, _OTHERS, _MISSING]).dropna()

    rows = []
    for label in sizes.index:
        segment = evaluation.take((labels == label).to_numpy())
        rows.append({"Cases": amount(segment.weights.sum()), **segment.segment_figures()})
    table = pd.DataFrame(rows)
    may_be_reference = sizes.to_numpy() >= min(_MIN_REFERENCE_ROWS, sizes.max())
    rates = table.select_dtypes("float")
    ratios = rates / rates[may_be_reference].max().replace(0, np.nan)
    table[rates.columns] = ratios.map("{:.2f}".format, na_action="ignore").astype(object).fillna("-")
    table.insert(0, name, sizes.index, allow_duplicates=True)
    return table


def _sort_keys(values: pd.Index) -> Any:
    """Sort texts as numbers if they all are."""
    numbers = pd.to_numeric(values, errors="coerce")
    return values if numbers.hasnans else numbers
