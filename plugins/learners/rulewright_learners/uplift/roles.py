"""Turns the treatment and the outcome, as a user gives them in Python, into flags and numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from rulewright.data import Floats, Table, Value
from rulewright.data.frames import has_names
from rulewright.data.targets import class_index, is_balanced, is_yes, one_a_row, read_labels, read_numbers
from rulewright.data.values import plain_value
from rulewright.errors import ConfigError, DataError, RowError, first_few
from rulewright.estimator.inputs import column_of
from rulewright_engine.rows.arms import Arms


def values_by_row(given: Any, X: Any, argument: str) -> Any:
    """Give an argument that is a value a row, or the label of a column of `X`. That is what `as_matrix` gave."""
    if np.isscalar(given):
        return column_of(X, given, argument)
    return pd.Series(one_a_row(given, len(X), argument), name=getattr(given, "name", None))


@contextmanager
def without_other_arms(arms: Arms, X: Any, by_row: dict[str, Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield `X` and the arguments with a value a row, less the rows of other arms, whose cells then play no part.

    `by_row` has each row's arm as "treatment". An error from the block names its row by its place among all.
    """
    rows = np.flatnonzero(arms.codes(by_row["treatment"]) <= 1)
    if len(rows) < len(X):
        by_row = by_row | {
            argument: values_by_row(given, X, argument).take(rows)
            for argument, given in by_row.items()
            if given is not None and not np.isscalar(given)
        }
        X = X[rows] if isinstance(X, np.ndarray) else X.take(rows)
    try:
        yield X, by_row
    except RowError as error:
        raise RowError(error.complaint, int(rows[error.row]), error.count) from None


def name_in_model(label: Any, X: Any) -> str | None:
    """Give the name under which a model knows the column of this label. Numbered columns are x0, x1 and so on."""
    if label is None:
        return None
    return str(label) if has_names(X) or isinstance(label, str) else f"x{label}"


def arms_of_file(X: Any) -> Arms | None:
    """Give the arms that `read_dataset` has turned into flags, if `X` came from there."""
    reading = X.reading if isinstance(X, Table) else getattr(X, "attrs", {}).get("reading", {})
    return Arms(reading["treated"], reading["control"]) if "control" in reading else None


def read_propensity(given: Any, X: Any) -> Any:
    """Give the chances of treatment. Chances that were only computed from a column leave that column to the rules."""
    if given is None or isinstance(given, str):
        return given
    if np.isscalar(given):
        return np.full(len(X), given)
    is_column = isinstance(X, pd.DataFrame) and getattr(given, "name", None) in X.columns
    return np.asarray(given) if is_column and not np.array_equal(X[given.name], given) else given


def read_outcome(y: Any, n_rows: int, positive: Value | None, is_priced: bool) -> tuple[Floats, list[Value]]:
    """Give the outcomes as numbers. For two classes, also give the one that counts as 0 and the one that counts as 1.

    `is_priced` says that a decision hangs on which is which, so that it must not be guessed.
    """
    values = pd.Series(one_a_row(y, n_rows, "y")).dropna()
    if values.nunique() < 2:
        raise DataError("The outcome is the same in every row, so there is no effect to measure.")
    # A file gives a few distinct numbers as classes, in text.
    numbers = pd.to_numeric(pd.Series(values.unique().tolist()), errors="coerce")
    is_flag = set(numbers) == {0, 1}
    if positive is None and numbers.notna().all() and not is_flag:
        return read_numbers(y, n_rows), []
    codes, labels = read_labels(y, n_rows)
    classes = list(map(plain_value, labels))
    if classes == ["0", "1"]:
        classes = [0, 1]
    if len(classes) != 2:
        raise DataError(
            f"The outcome must be a number or have two classes, but has {len(classes):,}: {first_few(classes)}."
        )
    sizes = np.bincount(codes[codes >= 0])
    index = 1 if is_balanced(sizes) else int(sizes.argmin())
    if positive is not None:
        index = class_index(positive, classes, "positive")
    elif any(map(is_yes, classes)):
        index = list(map(is_yes, classes)).index(True)
    elif is_priced:
        raise ConfigError(
            f"The value could be that of {classes[0]!r} or of {classes[1]!r}. Name its class with --positive "
            "(positive= in Python).",
            ("positive",),
        )
    return np.where(codes < 0, np.nan, codes == index), [classes[1 - index], classes[index]]
