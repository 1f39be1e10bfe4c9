"""Fitted models as values. They match, print and store themselves with NumPy alone."""

from rulewright.models.ensemble import Ensemble
from rulewright.models.estimates import NumberRule, NumberScorecard
from rulewright.models.lists import RuleList
from rulewright.models.model import Model
from rulewright.models.predictor import Predictor
from rulewright.models.rules import Evidence, Rule
from rulewright.models.scorecards import Scorecard
from rulewright.models.sets import RuleSet
from rulewright.models.storage import read_model
from rulewright.models.sums import RuleSum

__all__ = [
    "Ensemble",
    "Evidence",
    "Model",
    "NumberRule",
    "NumberScorecard",
    "Predictor",
    "Rule",
    "RuleList",
    "RuleSet",
    "RuleSum",
    "Scorecard",
    "read_model",
]
