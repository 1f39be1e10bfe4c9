"""The study of "Modeling Rule Precision" (Fürnkranz)."""

from rulewright_studies.rule_precision.study import RulePrecision

__all__ = ["RulePrecision"]
