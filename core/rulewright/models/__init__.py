"""Fitted models as values. They match, print and store themselves with NumPy alone."""

from rulewright.models.links import RuleList
from rulewright.models.model import Model
from rulewright.models.predictor import Predictor
from rulewright.models.rules import Evidence, Rule
from rulewright.models.storage import read_model

__all__ = ["Evidence", "Model", "Predictor", "Rule", "RuleList", "read_model"]
