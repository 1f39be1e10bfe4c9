"""The library that learners share: counting, growing, distillation, calibration, splits and monitoring."""

from typing import Any

from rulewright import hookimpl


@hookimpl
def rulewright_counting() -> Any:
    """Offer the compiled counting behind `SearchSpace`. It is imported when the first search needs it."""
    from rulewright_engine.counting.counter import CompiledCounter

    return CompiledCounter


@hookimpl
def rulewright_engine() -> Any:
    """Offer the steps around a learner's search. They are imported when the first estimator needs them."""
    from rulewright_engine import services

    return services
