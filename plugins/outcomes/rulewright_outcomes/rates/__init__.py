"""Rates: the target is a count or a cost, for which each row may have an exposure. Its model is the tariff."""

from collections.abc import Collection

import numpy as np

from rulewright.data import Dataset, Floats, Table, Value
from rulewright.data.targets import are_counts
from rulewright.errors import DataError
from rulewright.models import Model, Predictor
from rulewright.outcomes import Evaluation, LearnerChoice, Observed, Predictions, RowInput
from rulewright_outcomes.classes import Classes
from rulewright_outcomes.numbers import Numbers
from rulewright_outcomes.numbers.effects import RuleEffects, regression_effects
from rulewright_outcomes.numbers.means import RuleMeans
from rulewright_outcomes.rates.tariff import Tariff

_EXPOSURE = RowInput(
    name="exposure",
    option="exposure",
    help="For a target of counts: the column of how long each row was observed.",
    divides_target=True,
)


class Rates(Numbers):
    """The outcome kind whose rules multiply a rate."""

    predictors = (Tariff,)
    row_inputs = (_EXPOSURE,)
    is_ratio = True
    figure_heading = "Expected"

    def suits(self, dataset: Dataset) -> bool:
        return not dataset.classes and are_counts(dataset.labels)

    def choose_learner(self, dataset: Dataset, given: Collection[str]) -> LearnerChoice:
        if "loss" in given:
            return super().choose_learner(dataset, given)
        reason = (
            f"The target {dataset.target!r} is taken as a count: {self.learner} with loss=poisson. "
            f"For classes, set --learner {Classes.learner}."
        )
        return LearnerChoice(self.learner, ("loss=poisson",), reason)

    def evaluate(self, predictions: Predictions, model: Model | None, positive: Value | None) -> Evaluation:
        from rulewright_outcomes.rates.evaluation import RateEvaluation

        if model is None:
            return super().evaluate(predictions, model, positive)
        self._need_exposure(model.predictor, predictions.inputs)
        return RateEvaluation(predictions, model)

    def means(self, predictor: Predictor, table: Table, observed: Observed, weights: Floats) -> RuleMeans:
        self._need_exposure(predictor, observed.inputs)
        return super().means(predictor, table, observed, weights)

    def _effects(self, predictor: Predictor, table: Table, observed: Observed) -> RuleEffects | None:
        assert isinstance(predictor, Tariff)
        log_factors = np.log([rule.points[0] for rule in (predictor.default, *predictor.rules)])
        loss = "poisson" if predictor.power == 1 else "gamma"
        return regression_effects(predictor, log_factors, loss, table, observed)

    def needed_inputs(self, predictor: Predictor) -> set[str]:
        assert isinstance(predictor, Tariff)
        return {_EXPOSURE.name} if predictor.per else set()

    def _need_exposure(self, predictor: Predictor, inputs: Collection[str]) -> None:
        if not self.needed_inputs(predictor).issubset(inputs):
            raise DataError(
                "This tariff states rates, so it needs each row's exposure: exposure=, or the column of --exposure. "
                "For cross_val_score, keep it as a column of X, and give fit that column's name."
            )
