"""The path by which release 1's pickles name these classes."""

from rulewright.models import Evidence, Rule, RuleList

__all__ = ["Evidence", "Rule", "RuleList"]
