"""The scikit-learn bases of learners. A learner only implements `_learn`."""

from rulewright.estimator.base import RuleEstimator, load_model
from rulewright.estimator.classifiers import ListClassifier, ListEstimator, RuleClassifier, RuleRegressor
from rulewright.estimator.databases import takes_databases
from rulewright.estimator.fitting import Fitting, Pinned, PinnedRule, RandomSeed, make_rng

__all__ = [
    "Fitting",
    "ListClassifier",
    "ListEstimator",
    "Pinned",
    "PinnedRule",
    "RandomSeed",
    "RuleClassifier",
    "RuleEstimator",
    "RuleRegressor",
    "load_model",
    "make_rng",
    "takes_databases",
]
