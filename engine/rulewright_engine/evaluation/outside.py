"""Gives a learner that is not rulewright's its columns in a form that it takes.

scikit-learn's tags do not tell that form for pipelines or other libraries, so it is found by trying.
"""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.base import clone

from rulewright.data import Attribute, Floats, Integers, Table
from rulewright.data.frames import conform_table
from rulewright.errors import RulewrightError

#: The most one-hot columns for one nominal column. Beyond that, the rarest categories share one.
_MAX_ONE_HOT = 100
#: The number of rows on which a learner is tried.
_PROBE_ROWS = 50


@attrs.define(eq=False)
class OutsideModel:
    """An outside estimator, with the encoding that its training rows gave. The estimator's attributes show through.

    Attributes
    ----------
    estimator : estimator
        The learner.
    attributes : tuple of Attribute
        The columns of the training rows.
    medians : ndarray
        The median of each numeric column, and NaN for a nominal one.
    encoder : ColumnTransformer or None
        Turns the table into numbers. With None, the estimator gets a DataFrame.
    fills_gaps : bool
        Whether missing numbers are replaced by the medians.
    kept_columns : ndarray of int or None
        The encoded columns that the estimator gets, if not all.
    """

    estimator: Any
    attributes: tuple[Attribute, ...]
    medians: Floats
    encoder: Any = None
    fills_gaps: bool = False
    kept_columns: Integers | None = None

    @property
    def notes(self) -> list[str]:
        """Phrases that say what was done to the columns."""
        notes = []
        if self.encoder and any(attribute.is_nominal for attribute in self.attributes):
            notes.append("categories one-hot encoded")
        if self.encoder and any(attribute.is_date for attribute in self.attributes):
            notes.append("dates encoded as seconds")
        if self.fills_gaps:
            notes.append("missing numbers filled with the median")
        return notes

    def has_missing_numbers(self, table: Table) -> Any:
        """Tell whether the table has a gap in a numeric column."""
        return np.any(np.isnan(table.values) & np.isfinite(self.medians))

    def encode(self, table: Table) -> Any:
        """Give the table in the form that the estimator takes."""
        if self.fills_gaps:
            table = Table(table.attributes, np.where(np.isnan(table.values), self.medians, table.values))
        encoded = self.encoder.transform(table.values) if self.encoder else table.to_frame()
        return encoded if self.kept_columns is None else np.asarray(encoded)[:, self.kept_columns]

    def __getattr__(self, name: str) -> Any:
        if name == "estimator" or name.startswith("__"):  # as asked by pickle, before there is an estimator
            raise AttributeError(name)
        member = getattr(self.estimator, name)
        if name in ("predict", "predict_proba", "decision_function"):
            return partial(self._call_encoded, member)
        return member

    def __str__(self) -> str:
        return str(self.estimator) + (f"\n# Fitted with {', '.join(self.notes)}." if self.notes else "")

    def _call_encoded(self, method: Any, X: Any) -> Any:
        """Call one of the estimator's methods on new rows, encoded as the training rows were."""
        names = [attribute.name for attribute in self.attributes]
        table = conform_table(X, self.attributes, set(names), by_name=True).select(names)
        try:
            return method(self.encode(table))
        except ValueError:
            if self.fills_gaps or not self.has_missing_numbers(table):
                raise
        self.fills_gaps = True  # the training rows had none
        return method(self.encode(table))


def fit_outside(estimator: Any, table: Table, y: Any, fit_params: Mapping[str, Any]) -> OutsideModel:
    """Fit an estimator to the first encoding of the table that it takes. `fit_params` go to its `fit`."""
    attempts = _encodings(estimator, table, y)
    failures = []
    for model in attempts:
        try:
            estimator.fit(model.encode(table), y, **fit_params)
            if model is not attempts[-1]:  # nearest neighbours store any column, and fail only when asked
                estimator.predict(model.encode(table.take(slice(_PROBE_ROWS))))
            return model
        except MemoryError:
            raise
        except Exception as error:
            failures.append(error)
    causes = [str(error).partition("\n")[0] for error in failures]
    if causes[0] == causes[-1]:
        raise failures[0]
    raise RulewrightError(
        f"{type(estimator).__name__} failed on encoded columns ({causes[-1]}), "
        f"and on the table as it is ({causes[0]})"
    ) from failures[-1]


def _encodings(estimator: Any, table: Table, y: Any) -> list[OutsideModel]:
    """List what to try: the table as it is, then as numbers, then with the missing numbers filled in."""
    is_nominal = [attribute.is_nominal for attribute in table.attributes]
    with warnings.catch_warnings(action="ignore"):  # of a column with no value
        medians = np.nan_to_num(np.nanmedian(table.values, axis=0))
    medians[is_nominal] = np.nan
    attempts = [OutsideModel(estimator, table.attributes, medians)]
    if any(attribute.is_nominal or attribute.is_date for attribute in table.attributes):
        # These are slow to import, and most fits do not need them.
        from sklearn.compose import ColumnTransformer
        from sklearn.preprocessing import OneHotEncoder

        one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=_MAX_ONE_HOT, sparse_output=False)
        encoder = ColumnTransformer([("categories", one_hot, is_nominal)], remainder="passthrough")
        attempts.append(attrs.evolve(attempts[0], encoder=encoder.fit(table.values)))
        if _mistakes_codes_for_numbers(estimator, table, y):
            del attempts[0]
    if attempts[0].has_missing_numbers(table):
        attempts.append(attrs.evolve(attempts[-1], fills_gaps=True))
    if getattr(y.dtype, "names", None):  # times with events: Cox's regression fails on redundant columns
        kept = _independent_columns(np.asarray(attempts[-1].encode(table), np.float64))
        attempts = [attempt for attempt in attempts if not attempt.encoder] + [
            attrs.evolve(attempts[-1], kept_columns=kept)
        ]
    return attempts


def _independent_columns(values: Floats) -> Integers:
    """Choose columns of which none is constant, or a weighted sum of the others."""
    standardised = (
        (values - values.mean(axis=0)) * (np.ptp(values, axis=0) > 0) / (values.std(axis=0) + 1e-300)
    )
    _, order = linalg.qr(standardised, mode="r", pivoting=True)
    return np.sort(order[: np.linalg.matrix_rank(standardised)])


def _mistakes_codes_for_numbers(estimator: Any, table: Table, y: Any) -> bool:
    """Tell whether the estimator would take the categories 1, 2 and 3 for numbers. If so, it fails on words."""
    coded_columns = [
        attribute.name
        for attribute in table.attributes
        if attribute.values and pd.notna(pd.to_numeric(attribute.values, "coerce")).all()
    ]
    if not coded_columns:
        return False
    rows = np.linspace(0, len(table) - 1, min(len(table), _PROBE_ROWS), dtype=int)
    sample = table.take(rows).to_frame()
    for name in coded_columns:
        sample[name] = sample[name].cat.rename_categories("code {}".format)
    try:
        with warnings.catch_warnings(action="ignore"):
            clone(estimator, safe=False).fit(sample, y.take(rows))
    except Exception as error:
        return "to float" in str(error)  # and not for another cause, such as too few rows
    return False
