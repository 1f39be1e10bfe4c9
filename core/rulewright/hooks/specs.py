"""The hooks. All but the engine's two return a mapping from a component's name to its factory.

A factory's keyword parameters are the component's settings, and are checked against their annotations.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

PROJECT = "rulewright"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)

Factories = Mapping[str, Callable[..., Any]]


@_hookspec
def rulewright_heuristics() -> Factories:  # type: ignore[empty-body]
    """Functions `h(p, n, P, N, **settings)`, or factories of them: NumPy, elementwise, higher is better."""


@_hookspec
def rulewright_refiners() -> Factories:  # type: ignore[empty-body]
    """Factories of `rulewright.search.Refiner`: the conditions that may be added to a rule."""


@_hookspec
def rulewright_searchers() -> Factories:  # type: ignore[empty-body]
    """Factories of `rulewright.search.Searcher`: a strategy that finds one rule."""


@_hookspec
def rulewright_losses() -> Factories:  # type: ignore[empty-body]
    """Factories of `rulewright.losses.Loss`: a link, a value and gradients, for a scorecard to minimise."""


@_hookspec
def rulewright_outcomes() -> Factories:  # type: ignore[empty-body]
    """Subclasses of `rulewright.outcomes.OutcomeKind`: what is predicted, with its models and measures."""


@_hookspec
def rulewright_precision_estimators() -> Factories:  # type: ignore[empty-body]
    """Factories of `rulewright.precision.PrecisionEstimator`: from a rule's counts to its figure on new rows."""


@_hookspec
def rulewright_learners() -> Factories:  # type: ignore[empty-body]
    """Factories of scikit-learn classifiers."""


@_hookspec
def rulewright_datasets() -> Factories:  # type: ignore[empty-body]
    """Factories of `rulewright.sources.DataSource`: a data set, from parameters and a seed."""


@_hookspec
def rulewright_studies() -> Factories:  # type: ignore[empty-body]
    """Factories of `rulewright.experiment.Study`: independent tasks, then tables and figures."""


@_hookspec
def rulewright_formats() -> Factories:  # type: ignore[empty-body]
    """Factories of `rulewright.formats.Format`: a kind of data file, read as typed or text columns."""


@_hookspec
def rulewright_exports() -> Factories:  # type: ignore[empty-body]
    """Functions `export(model, **settings)` that give a `rulewright.models.Model` as text."""


@_hookspec(firstresult=True)
def rulewright_engine() -> Any:
    """The `rulewright.models.services.Engine`, through which models and estimators reach the engine."""


@_hookspec(firstresult=True)
def rulewright_counting() -> Any:
    """The compiled counting behind `rulewright.search.SearchSpace`."""
