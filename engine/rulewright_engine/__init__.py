"""The library that learners share: counting, growing, distillation, calibration, splits and monitoring."""

from typing import Any

from rulewright import hookimpl


@hookimpl
def rulewright_counting() -> Any:
    """Offer the compiled counting behind `SearchSpace`. It is imported when the first search needs it."""
    from rulewright_engine.counting.counter import CompiledCounter

    return CompiledCounter
