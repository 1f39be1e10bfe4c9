"""Numbers: the target is a quantity. Its models are the scorecard of amounts and the list of means.

Any other kind whose rules state a mean can subclass `Numbers`, as rates do.
"""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rulewright.data import Dataset, Floats, Table, Value
from rulewright.data.targets import read_numbers
from rulewright.losses import Targets
from rulewright.models import Model, Predictor
from rulewright.outcomes import (
    Evaluation,
    LearnerChoice,
    Observed,
    OutcomeKind,
    Predictions,
    Recount,
    RuleComparison,
    exposure_of,
)
from rulewright_engine.scorecards.base import Scorecard
from rulewright_outcomes.numbers.mean_list import MeanList
from rulewright_outcomes.numbers.scorecard import AmountScorecard


class Numbers(OutcomeKind):
    """The outcome kind whose rules state the mean of their rows, for one unit of any input that divides the target.

    Attributes
    ----------
    is_ratio : bool
        Whether that figure is a ratio of two totals, such as a rate. Its interval is then taken on the log scale,
        and its evidence holds the totals.
    """

    predictors: ClassVar[tuple[type[Predictor], ...]] = (AmountScorecard, MeanList)
    learner = "scorecard_regressor"
    mean_score_format = "Mean absolute error {:,.6g}"
    counts_in_engine = True
    is_ratio: ClassVar[bool] = False

    def choose_learner(self, dataset: Dataset, given: Collection[str]) -> LearnerChoice:
        reason = f"The target {dataset.target!r} is a number, so the learner is {self.learner}"
        return LearnerChoice(self.learner, reason=f"{reason}; --learner picks another.")

    def evaluate(self, predictions: Predictions, model: Model | None, positive: Value | None) -> Evaluation:
        from rulewright_outcomes.numbers.evaluation import NumberEvaluation

        if model:
            self._require_inputs(model.predictor, predictions.inputs)
        return NumberEvaluation(predictions, model)

    def row_scores(self, predictions: Predictions) -> Floats | None:
        return np.asarray(np.abs(predictions.labels - predictions.estimates))

    def recount(self, predictor: Predictor, table: Table, observed: Observed) -> Recount:
        from rulewright_engine.monitoring.recounting import weights_of_labelled
        from rulewright_outcomes.numbers.evidence import RuleMeans, held_out_evidence

        values = self._values(predictor, observed)
        weights = weights_of_labelled(observed.weights, ~np.isnan(values))
        coverage, counted_table, counted = observed.for_evidence(predictor, table)
        means = RuleMeans(coverage, counted_table, counted, counted.weights)
        predictor = predictor.with_evidence(held_out_evidence(means, self.is_ratio, counted.row_weight))
        if isinstance(predictor, Scorecard):
            predictor = predictor.with_figures(table, weights)
        return Recount(predictor, weights)

    def compare(self, model: Model, stated: pd.DataFrame, table: Table, observed: Observed) -> RuleComparison:
        from rulewright_engine.monitoring.effects import with_effects
        from rulewright_outcomes.numbers.evidence import RuleMeans, compare_means, compare_without_labels

        if observed.y is None:
            return compare_without_labels(model, stated)
        card = model.predictor
        values = self._values(card, observed)
        exposure = exposure_of(observed.inputs)
        means = RuleMeans(card.coverage, table, observed, observed.effective_weights)
        comparison, by_chance = compare_means(model, stated, means, self.is_ratio)
        if observed.grouped:  # only the effects are fitted on the sample
            all_means = RuleMeans(*observed.grouped, observed.grouped[2].effective_weights)
            comparison, _ = compare_means(model, stated, all_means, self.is_ratio)
        targets = Targets.per_unit(
            np.nan_to_num(values), observed.effective_weights * means.labelled, exposure
        )
        return with_effects(comparison, by_chance, card, table, targets)

    def _values(self, predictor: Predictor, observed: Observed) -> Floats:
        """Check the rows' targets and per-row inputs, and give the targets, with NaN for a gap."""
        self._require_inputs(predictor, observed.inputs)
        return read_numbers(observed.y, len(observed.weights))

    def _require_inputs(self, predictor: Predictor, inputs: Mapping[str, Any]) -> None:
        """Raise an error if the rows lack a per-row input that this model needs."""
        for row_input in self.row_inputs:
            if row_input.name in self.needed_inputs(predictor):
                row_input.values_in(inputs)
