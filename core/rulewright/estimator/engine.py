"""What an estimator needs of the engine. Core imports nothing from there, and gets these through a hook."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Protocol

import pandas as pd

from rulewright.data import Table
from rulewright.estimator.fitting import Fitting, PinnedRule
from rulewright.hooks.registry import installed
from rulewright.models import Model, Predictor
from rulewright.outcomes import Observed
from rulewright.runtime.files import PathLike
from rulewright.search import Examples

Learn = Callable[[Examples, Fitting], Predictor]


class Engine(Protocol):
    """The steps around a learner's search, in the order of a fit, and then those for a fitted model."""

    def read_pinned(self, pinned: Any, table: Table, fitting: Fitting) -> list[PinnedRule]:
        """Read the rules that a user gave as text, lines or a path."""

    def blank_identifiers(self, examples: Examples, fitting: Fitting, kept: Collection[str]) -> Examples:
        """Put gaps in the columns that only name rows, unless they are `kept` or a pinned rule tests them."""

    def add_evidence(
        self, predictor: Predictor, examples: Examples, fitting: Fitting, learn: Learn, estimator: Any
    ) -> Predictor:
        """Count the rules' evidence. With a precision `estimator`, run trials of `learn` and correct it."""

    def describe_training(
        self, model: Model, examples: Examples, fitting: Fitting, fills_gaps: bool
    ) -> Model:
        """Add the fit's notes, and what the training rows held in the tested columns."""

    def read_model(self, path: PathLike) -> Model:
        """Read a model file, or printed rules."""

    def check_rules(self, model: Model, X: Any, observed: Observed) -> pd.DataFrame:
        """Test whether the rules still hold on new rows."""

    def recount_model(self, model: Model, cells: Table, observed: Observed) -> Model:
        """Count the rules' evidence anew."""

    def report_model(
        self, model: Model, path: PathLike | None, X: Any, force: bool, by_row: Mapping[str, Any]
    ) -> Any:
        """Write the report, or give it for a notebook. `by_row` holds `y` and whatever else has a value a row."""


def engine() -> Engine:
    """Give the installed engine."""
    services: Engine = installed().service("rulewright_engine")
    return services
