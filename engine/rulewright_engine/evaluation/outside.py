"""Gives a learner from outside its columns in a form that it takes.

scikit-learn's tags do not say that for pipelines or other libraries, so the learner is asked by trying.
"""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.base import clone

from rulewright.data import Attribute, Floats, Table
from rulewright.data.frames import conform_table
from rulewright.errors import RulewrightError

MAX_ONE_HOT = 100
_PROBE_ROWS = 50


@attrs.define(eq=False)
class OutsideModel:
    """A fitted `estimator`, with the encoding that its training rows gave. Its attributes show through."""

    estimator: Any
    attributes: tuple[Attribute, ...]
    #: Of each numeric column, and NaN for a nominal one.
    medians: Floats
    encoder: Any = None
    fills_gaps: bool = False

    @property
    def notes(self) -> list[str]:
        """What was done to the columns."""
        encoded = self.attributes if self.encoder else ()
        done = {
            "categories one-hot encoded": any(attribute.is_nominal for attribute in encoded),
            "dates encoded as seconds": any(attribute.is_date for attribute in encoded),
            "missing numbers filled with the median": self.fills_gaps,
        }
        return [text for text, applies in done.items() if applies]

    def inputs(self, table: Table) -> Any:
        if self.fills_gaps:
            table = Table(table.attributes, np.where(np.isnan(table.values), self.medians, table.values))
        return self.encoder.transform(table.values) if self.encoder else table.to_frame()

    def __getattr__(self, name: str) -> Any:
        if name == "estimator" or name.startswith("__"):
            raise AttributeError(name)
        found = getattr(self.estimator, name)
        return (
            partial(self._ask, found) if name in ("predict", "predict_proba", "decision_function") else found
        )

    def __str__(self) -> str:
        return str(self.estimator) + (f"\n# Fitted with {', '.join(self.notes)}." if self.notes else "")

    def _ask(self, method: Any, X: Any) -> Any:
        names = [attribute.name for attribute in self.attributes]
        found = conform_table(X, self.attributes, set(names), by_name=True)
        table = Table(
            tuple(map(found.attribute, names)), found.values[:, [found.positions[n] for n in names]]
        )
        try:
            return method(self.inputs(table))
        except ValueError:
            if self.fills_gaps or not _has_gaps(table):
                raise
        self.fills_gaps = True  # the training rows had none
        return method(self.inputs(table))


def fit_outside(estimator: Any, table: Table, y: pd.Series, by_row: Mapping[str, Any]) -> OutsideModel:
    """Tries the table as it is, then as numbers, then with the gaps filled."""
    nominal = [position for position, attribute in enumerate(table.attributes) if attribute.is_nominal]
    with warnings.catch_warnings(action="ignore"):  # of a column with no value
        medians = np.nan_to_num(np.nanmedian(table.values, axis=0))
    medians[nominal] = np.nan
    attempts = [OutsideModel(estimator, table.attributes, medians)]
    if any(attribute.is_nominal or attribute.is_date for attribute in table.attributes):
        # These are slow to import, and most fits do not need them.
        from sklearn.compose import ColumnTransformer
        from sklearn.preprocessing import OneHotEncoder

        one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_ONE_HOT, sparse_output=False)
        encoder = ColumnTransformer([("categories", one_hot, nominal)], remainder="passthrough")
        attempts.append(attrs.evolve(attempts[0], encoder=encoder.fit(table.values)))
        if _mistakes_codes_for_numbers(estimator, table, y):
            del attempts[0]
    if _has_gaps(table):
        attempts.append(attrs.evolve(attempts[-1], fills_gaps=True))
    failures = []
    for model in attempts:
        try:
            estimator.fit(model.inputs(table), y, **by_row)
            if model is not attempts[-1]:  # nearest neighbours store any column, and fail only when asked
                estimator.predict(model.inputs(table.take(slice(_PROBE_ROWS))))
        except MemoryError:
            raise
        except Exception as error:
            failures.append(error)
        else:
            return model
    first, last = (str(error).partition("\n")[0] for error in (failures[0], failures[-1]))
    if first == last:
        raise failures[0]
    raise RulewrightError(
        f"{type(estimator).__name__} failed on encoded columns ({last}), and on the table as it is ({first})"
    ) from failures[-1]


def _has_gaps(table: Table) -> bool:
    numeric = [not attribute.is_nominal for attribute in table.attributes]
    return bool(np.any(np.isnan(table.values).any(axis=0) & np.array(numeric)))


def _mistakes_codes_for_numbers(estimator: Any, table: Table, y: pd.Series) -> bool:
    """A learner that takes no categories does not fail on 1, 2 and 3. It does once they are words."""
    codes = [a for a in table.attributes if a.values and pd.notna(pd.to_numeric(a.values, "coerce")).all()]
    if not codes:
        return False
    rows = np.linspace(0, len(table) - 1, min(len(table), _PROBE_ROWS)).astype(int)
    sample = table.take(rows).to_frame()
    for attribute in codes:
        sample[attribute.name] = sample[attribute.name].cat.rename_categories(lambda code: f"code {code}")
    try:
        with warnings.catch_warnings(action="ignore"):
            clone(estimator, safe=False).fit(sample, y.iloc[rows])
    except Exception as error:
        return "to float" in str(error)  # and not for another cause, such as too few rows
    return False
