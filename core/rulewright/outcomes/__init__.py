"""What an outcome kind is made of. It says what is predicted, and how that is counted, measured and reported."""

from rulewright.outcomes.base import LearnerChoice, OutcomeKind, outcome_for_data, outcome_of
from rulewright.outcomes.evaluation import Evaluation, Fit, Predictions
from rulewright.outcomes.inputs import RowInput, exposure_of, row_inputs
from rulewright.outcomes.monitoring import Observed, Recount, RuleComparison

__all__ = [
    "Evaluation",
    "Fit",
    "LearnerChoice",
    "Observed",
    "OutcomeKind",
    "Predictions",
    "Recount",
    "RowInput",
    "RuleComparison",
    "exposure_of",
    "outcome_for_data",
    "outcome_of",
    "row_inputs",
]
