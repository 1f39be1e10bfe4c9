"""What core's estimators get through the hook `rulewright_engine`. This module is the `Engine` of that hook."""

from typing import Any

from rulewright_engine.calibration import add_evidence
from rulewright_engine.monitoring.checking import check_rules
from rulewright_engine.monitoring.recounting import recount_model
from rulewright_engine.parsing.models import read_model
from rulewright_engine.parsing.pinned import read_pinned
from rulewright_engine.profiles import describe_training
from rulewright_engine.screening import blank_identifiers

__all__ = [
    "add_evidence",
    "blank_identifiers",
    "check_rules",
    "describe_training",
    "read_model",
    "read_pinned",
    "recount_model",
    "report_model",
]


def report_model(*arguments: Any) -> Any:
    """Report on a model. Only this needs matplotlib, so no fit waits for that import."""
    from rulewright_engine.pages import model_page

    return model_page.report_model(*arguments)
