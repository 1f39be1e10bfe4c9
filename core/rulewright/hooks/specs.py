# mypy: disable-error-code="empty-body"
"""The hooks that a plugin may implement.

A plugin is a module named in the entry-point group `rulewright`. It implements a hook by a function of the same
name, decorated with `rulewright.hookimpl`::

    @hookimpl
    def rulewright_losses():
        return {"log_cosh": LogCosh}

All hooks but the last two return a mapping from a component's name to its factory, which is a class or a function.
The factory's parameters are the component's settings, and are checked against their annotations.
"""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

PROJECT = "rulewright"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)

Factory = Callable[..., Any]
Factories = Mapping[str, Factory]

#: For each kind of component, the name of its hook and the method that such a component must have.
#: The declarations below fill both.
HOOKS: dict[str, str] = {}
REQUIRED_METHODS: dict[str, str] = {}


def _offers(kind: str, method: str = "__call__") -> Factory:
    """Declare a hook that offers components of this kind, which must have this method."""

    def declare(spec: Factory) -> Factory:
        HOOKS[kind] = spec.__name__
        REQUIRED_METHODS[kind] = method
        return _hookspec(spec)

    return declare


@_offers("heuristic")
def rulewright_heuristics() -> Factories:
    """Offer functions `h(p, n, P, N, **settings)`, or factories of them, that score rules.

    A rule covers `p` of `P` positive and `n` of `N` negative examples. `p` and `n` are arrays with an entry for each
    candidate. Higher is better.
    """


@_offers("refiner", method="candidates")
def rulewright_refiners() -> Factories:
    """Offer factories of `rulewright.search.Refiner`, which lists the conditions that may be added to a rule."""


@_offers("searcher")
def rulewright_searchers() -> Factories:
    """Offer functions `search(start, space, heuristic, rng)`, or factories of them, that find one rule."""


@_offers("loss", method="derivatives")
def rulewright_losses() -> Factories:
    """Offer factories of `rulewright.losses.Loss`, which is what a scorecard minimises."""


@_offers("outcome", method="row_inputs")
def rulewright_outcomes() -> Factories:
    """Offer subclasses of `rulewright.outcomes.OutcomeKind`: what is predicted, with its models and measures."""


@_offers("precision_estimator", method="estimate")
def rulewright_precision_estimators() -> Factories:
    """Offer factories of `rulewright.precision.PrecisionEstimator`, which says how a rule will do on new rows."""


@_offers("learner", method="fit")
def rulewright_learners() -> Factories:
    """Offer factories of scikit-learn estimators."""


@_offers("dataset", method="members")
def rulewright_datasets() -> Factories:
    """Offer factories of `rulewright.sources.DataSource`, which reads or generates a data set."""


@_offers("study", method="run")
def rulewright_studies() -> Factories:
    """Offer factories of `rulewright.experiment.Study`, which runs tasks and reports on them."""


@_offers("format", method="read")
def rulewright_formats() -> Factories:
    """Offer factories of `rulewright.formats.Format`, which reads and perhaps writes a kind of data file."""


@_offers("export")
def rulewright_exports() -> Factories:
    """Offer functions `export(model, **settings)` that turn a `rulewright.models.Model` into text."""


@_hookspec(firstresult=True)
def rulewright_engine() -> Any:
    """Give the `rulewright.estimator.engine.Engine`, through which estimators reach the engine."""


@_hookspec(firstresult=True)
def rulewright_databases() -> Any:
    """Give a function `call(method, estimator, *arguments)`, which runs an estimator's method on rows in an engine."""


@_hookspec(firstresult=True)
def rulewright_counting() -> Any:
    """Give the compiled counting behind `rulewright.search.SearchSpace`."""
