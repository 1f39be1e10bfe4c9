"""The scikit-learn bases of learners. A learner only implements `_learn`."""

from rulewright.estimator.base import RuleEstimator, blank, load_model
from rulewright.estimator.classifiers import (
    ListClassifier,
    RuleClassifier,
    RuleRegressor,
)
from rulewright.pipeline.fitting import Fitting, RandomSeed, make_rng
from rulewright.pipeline.pinned import Pinned, PinnedRule

__all__ = [
    "Fitting",
    "ListClassifier",
    "Pinned",
    "PinnedRule",
    "RandomSeed",
    "RuleClassifier",
    "RuleEstimator",
    "RuleRegressor",
    "blank",
    "load_model",
    "make_rng",
]
