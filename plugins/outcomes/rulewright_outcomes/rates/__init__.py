"""Rates: the target is a count or a cost, for which each row may have an exposure. Its model is the tariff."""

from collections.abc import Collection

from rulewright.data import Dataset, Floats, Value
from rulewright.data.targets import are_counts
from rulewright.losses import refuse_rows
from rulewright.models import Model, Predictor
from rulewright.outcomes import Evaluation, LearnerChoice, Observed, Predictions, RowInput
from rulewright_outcomes.classes import Classes
from rulewright_outcomes.numbers import Numbers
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

        of_numbers = super().evaluate(predictions, model, positive)
        return RateEvaluation(predictions, model) if model else of_numbers

    def _values(self, predictor: Predictor, observed: Observed) -> Floats:
        values = super()._values(predictor, observed)
        refuse_rows(values < 0, "A count or a cost is negative")
        return values

    def needed_inputs(self, predictor: Predictor) -> set[str]:
        assert isinstance(predictor, Tariff)
        return {_EXPOSURE.name} if predictor.per else set()
