"""The study `random_rules`: the protocol of Piškorec and Gamberger's report on synthetic data."""

from rulewright_studies.random_rules.study import RandomRulesStudy

__all__ = ["RandomRulesStudy"]
