"""Fitted models as immutable values, which match rows, print themselves and are stored as JSON."""

from rulewright.models.combining import FirstMatch, Sum
from rulewright.models.kinds import RuleList
from rulewright.models.model import Model
from rulewright.models.predictor import Predictor
from rulewright.models.rules import Evidence, Rule

__all__ = ["Evidence", "FirstMatch", "Model", "Predictor", "Rule", "RuleList", "Sum"]
