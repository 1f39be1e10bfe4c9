"""Data sets: the user's files, bundled and UCI data, and generators."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories
from rulewright_datasets.bundled import BreastCancer, DiabetesProgression, Digits, Iris, Wine
from rulewright_datasets.file import File
from rulewright_datasets.generators import F1, F2, R1
from rulewright_datasets.uci import Uci

__all__ = ["F1", "F2", "R1", "BreastCancer", "DiabetesProgression", "Digits", "File", "Iris", "Uci", "Wine"]


@hookimpl
def rulewright_datasets() -> Factories:
    """Offer the built-in data sets."""
    return {
        "file": File,
        "iris": Iris,
        "wine": Wine,
        "breast_cancer": BreastCancer,
        "digits": Digits,
        "diabetes_progression": DiabetesProgression,
        "uci": Uci,
        "f1": F1,
        "f2": F2,
        "r1": R1,
    }
