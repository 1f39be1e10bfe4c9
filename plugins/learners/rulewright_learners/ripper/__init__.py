"""RIPPER (Cohen, 1995)."""

from rulewright_learners.ripper.classifier import RipperClassifier

__all__ = ["RipperClassifier"]
