"""Scores and checks a model on a large relation. Counts are of all rows, and the other figures of a sample."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import attrs
import numpy as np

from rulewright.data import Value
from rulewright.errors import DataError, RowError, warn
from rulewright.models import Model, Predictor
from rulewright_databases.columns import ModelColumns
from rulewright_databases.counting import Counter
from rulewright_databases.groups import TARGET, Groups
from rulewright_databases.model_rows import ModelRows
from rulewright_databases.relation import Relation
from rulewright_databases.sampling import Strata, draw
from rulewright_engine.monitoring.checking import Check
from rulewright_engine.monitoring.recounting import recount_with_tables
from rulewright_engine.monitoring.weighing import with_row_weight
from rulewright_engine.pages.results import Results, measure_rows
from rulewright_engine.reporting.words import amount
from rulewright_engine.scorecards.base import RiskScorecard


@attrs.frozen(eq=False)
class CountedRows(ModelRows):
    """Very many rows, as a sample and their sums. The sample's weights add up to that of all.

    Attributes
    ----------
    groups : Groups
        The sums, which are also the `grouped` of `observed`.
    row_weight : float
        How much of the weight of all rows is worth one independent row.
    """

    groups: Groups
    row_weight: float

    @classmethod
    def count(
        cls, relation: Relation, model: Model, options: Mapping[str, Any], by: str | None = None
    ) -> Self:
        """Have the engine draw a sample for a model, and sum up all rows. `options` are those of `read_dataset`."""
        columns = ModelColumns(relation, model, options, by)
        strata = Strata.count(relation, columns.roles.get(TARGET), columns.flags)
        sample = draw(relation, columns.names, strata.chance(relation, labelled_only=False))
        rows = columns.read(sample)
        groups = Counter(columns, sample.schema, rows, strata.sizes.sum()).count()
        observed = rows.observed
        unweighted = with_row_weight(
            attrs.evolve(observed, weights=np.ones(len(rows.cells))), model, rows.cells
        )
        dependence = dependence_in_all(unweighted.row_weight, len(sample) / strata.sizes.sum())
        return cls.of(model, groups, rows, dependence)

    @classmethod
    def of(cls, model: Model, groups: Groups, sample: ModelRows, dependence: float) -> Self:
        """Put sums and a sample together, where so many rows say the same thing as `dependence` tells."""
        observed = sample.observed
        if not (groups.weights.sum() > 0 and observed.weights.any()):
            raise DataError("there are no rows, or none with a weight above zero")
        # As in memory, weights that average less than one would pass for tiny data.
        groups = groups.weighted(1 / min(1, groups.weights.sum() / groups.n_rows))
        are_counts = (model.reading.get("repeats") or model.parameters.get("repeats")) == "counts"
        row_weight = 1.0 if are_counts else groups.weight_of_independent_row * dependence
        weights = observed.weights * groups.weights.sum() / observed.weights.sum()
        coverage, table, counted = groups.for_evidence(row_weight)
        observed = attrs.evolve(
            observed,
            weights=weights,
            row_weight=max(row_weight, weights @ weights / weights.sum()),
            grouped=(coverage, table, attrs.evolve(counted, y=None) if observed.y is None else counted),
        )
        return cls(sample.cells, observed, sample.segments, True, groups, row_weight)

    @property
    def total_weight(self) -> float:
        """The weight of the rows that have a label."""
        return float(self.groups.labelled.weights.sum())

    def check(self, model: Model) -> Check:
        """Test whether the rules still hold."""
        with of_sample(len(self.cells)):
            check = super().check(model)
        comparison = attrs.evolve(check.comparison, labelled=self.groups.labelled.n_rows)
        return attrs.evolve(check, rows=self.groups.n_rows, comparison=comparison)

    def score(self, model: Model, name: str, positive: Value | None, force: bool) -> Results:
        """Measure a model, and count its rules' evidence anew. Unless forced, refuse rows that look misread."""
        with of_sample(len(self.cells)):
            return super().score(model, name, positive, force)

    def _score(self, model: Model, name: str, positive: Value | None) -> Results:
        results = self.measure(model, "The model as it was given, on these rows", name, positive)
        counted, tables = recount_with_tables(model, self.cells, self.observed, self.groups.labelled.n_rows)
        profiled = {"rows": float(self.observed.effective_weights.sum())}
        counted = attrs.evolve(
            counted,
            predictor=self.with_bands(counted.predictor),
            rows=self.total_weight,
            row_weight=self.row_weight,
            schema={name: profile.model_copy(update=profiled) for name, profile in counted.schema.items()},
        )
        return attrs.evolve(results, model=counted, recount_tables=tables)

    def measure(self, model: Model, title: str, name: str, positive: Value | None) -> Results:
        """Measure a model on all rows where their sums allow that, and else on the sample."""
        results = measure_rows(model, self.cells, self.observed, True, self.segments, positive, name)
        evaluation = results.validation.evaluation
        n_rows = self.groups.labelled.n_rows
        sentence = f"These figures are from a random sample of {len(self.cells):,} of the {n_rows:,} rows."
        if predictions := self.groups.predictions(model.predictor):
            evaluation = attrs.evolve(evaluation, predictions=predictions)
            sentence = f"These figures are from all {n_rows:,} rows."
        if not np.isclose(self.total_weight, n_rows):
            sentence += f" Those count by their weights, {amount(self.total_weight)} in all."
        if n_unlabelled := self.groups.n_rows - n_rows:
            sentence += f" {n_unlabelled:,} more have no true value."
        validation = attrs.evolve(
            results.validation, evaluation=evaluation, title=title, in_engine=sentence, n_rows=n_rows
        )
        return attrs.evolve(results, validation=validation)

    def with_bands(self, card: Predictor) -> Predictor:
        """Give a scorecard of two classes the score bands of all rows. Any other model stays as it is."""
        predictions = self.groups.labelled.predictions(card)
        if not (predictions and isinstance(card, RiskScorecard)):
            return card
        totals: Any = predictions.decisions
        return card.with_bands(totals, np.asarray(predictions.weights), predictions.labels == card.positive)


@contextmanager
def without_row_numbers() -> Iterator[None]:
    """Keep a row's place in a sample out of an error, where it would pass for its place in the table."""
    try:
        yield
    except RowError as error:
        raise DataError(error.placed("a sampled row")) from None


@contextmanager
def of_sample(n_rows: int) -> Iterator[None]:
    """Say in each warning and error that it is about a sample. The rows without a label are counted elsewhere."""
    with warnings.catch_warnings(record=True, action="always") as caught, without_row_numbers():
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        if "row(s) have no" not in message:
            warn(f"In a sample of {n_rows:,} rows: {message}")


def dependence_in_all(in_sample: float, sampled_share: float) -> float:
    """Estimate how many of all rows say the same thing as any one. A sample holds only its share of that row's like."""
    return 1 + max(0.0, round(in_sample - 1, 6)) / sampled_share
