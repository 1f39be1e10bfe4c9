"""Refuses an experiment whose lists of data sets and learners cannot be run, before any fit is made."""

from collections.abc import Sequence

from rulewright.errors import ConfigError, DataError
from rulewright.experiment import Entry
from rulewright_engine.evaluation.fitting import check_kind

_MAX_FITS = 1_000_000


def check_fit_count(count: int) -> None:
    """Refuse more fits than could ever finish."""
    if count > _MAX_FITS:
        raise ConfigError(f"this makes {count:,} fits, more than the limit of {_MAX_FITS:,}.", ("datasets",))


def require_entries(**lists: Sequence[Entry]) -> None:
    """Refuse an empty list. Each is given under its key in the experiment file."""
    for key, entries in lists.items():
        if not entries:
            raise ConfigError(f"{key} needs at least one entry.", (key,))


def check_learners(dataset: Entry, learners: Sequence[Entry], seed: int) -> None:
    """Refuse what is no estimator, a classifier for a numeric target, and a regressor for classes."""
    for learner in learners:
        for method in ("predict", "get_params"):
            # An unfitted pipeline or search may hide a method that its class has.
            if not hasattr(type(learner.component), method) and not hasattr(learner.component, method):
                raise ConfigError(
                    f"{learner.label} has no method {method}. A learner is a scikit-learn classifier or regressor.",
                    learner.keys,
                )
        try:
            if not dataset.component.generated:
                check_kind(learner.component, dataset.component.load(seed))
        except DataError as error:
            raise ConfigError(f"on {dataset.label}, {error}.", learner.keys or dataset.keys) from error
