"""The arms of an experiment: which two are compared, and which of them each row is in."""

import re
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from rulewright.data import Floats, Integers, Mask, Value
from rulewright.data.targets import class_codes, refuse_rows
from rulewright.data.values import GAP_WORDS, folded, match_values, plain_value
from rulewright.errors import DataError, first_few, suggest, warn
from rulewright.outcomes import RowInput

#: The options that name the two arms, with their help. A model keeps the arms in its `reading`, under these keys.
ARM_OPTIONS = {
    "treated": "The arm whose effect is wanted, if there are more than two. Rows of other arms are left out.",
    "control": "The arm that it is compared with. Default: 0, false, no, control or placebo.",
}
_CONTROL_WORDS = ("control", "placebo")
# In a column of such a name, 1 may well mark the control.
_NAMES_CONTROL = re.compile(r"control|placebo|hold.?out|untreated", re.IGNORECASE)
_ARMS_SHOWN = 6
# The arms' shares of missing outcomes may differ by so many standard errors.
_UNEVEN_ERRORS = 3


class ArmInput(RowInput):
    """A flag whose column names each row's arm. Its target may be a number, or have two classes."""

    def split(self, given: str, columns: Collection[str]) -> tuple[str, None]:
        """Take the whole text for the name of a column, since `ARM_OPTIONS` give its values."""
        return given, None


def has_arms(inputs: Iterable[RowInput]) -> bool:
    """Tell whether rows with these per-row inputs are an experiment."""
    return any(isinstance(row_input, ArmInput) for row_input in inputs)


def implied_target_type(inputs: Collection[RowInput]) -> Literal["auto", "number"] | None:
    """Say how to read a target that comes with these per-row inputs, if they settle that."""
    if has_arms(inputs):
        return "auto"
    return "number" if any(row_input.numeric_target for row_input in inputs) else None


class Arms(NamedTuple):
    """The two values of the treatment that are compared."""

    treated: Value
    control: Value

    @classmethod
    def choose(cls, cells: Any, column: object, treated: Value | None, control: Value | None) -> Self:
        """Find the arms that the user named, and any other that the values leave no doubt about.

        Parameters
        ----------
        cells : array-like of shape (rows,)
            Each row's arm.
        column : str or None
            The name of their column.
        treated, control : str, number, bool or None
            What the user named.

        Raises
        ------
        DataError
            If there are not two arms, or it is unclear which they are.
        """
        arms = _distinct_arms(cells, [name for name in (treated, control) if name is not None])
        listed = first_few(arms, _ARMS_SHOWN)
        if len(arms) < 2:
            raise DataError(f"an experiment needs two arms, but the treatment has only {listed or 'gaps'}.")
        treated = _find_arm(treated, arms, "treated")
        control = _find_arm(control, arms, "control")
        others = [arm for arm in arms if arm != treated]
        if control is None and treated is not None and len(others) == 1:
            control = others[0]
        if control is None and not _NAMES_CONTROL.search(str(column)):
            control = _control_by_name(arms)
        if control is not None and control == treated:
            raise DataError(f"{control!r} cannot be both the treated arm and the control.")
        others = [arm for arm in others if arm != control]
        if treated is None and len(others) > 1 + (control is None):
            raise DataError(
                f"the treatment has {len(arms):,} arms: {listed}. Choose two, with --treated and --control "
                "(treated= and control= in Python or YAML)."
            )
        if control is None:
            raise DataError(
                f"it is unclear which of {listed} is the control. Name it with --control (control= in Python or YAML)."
            )
        return cls(others[0] if treated is None else treated, control)

    def flags(self, cells: Any, is_labelled: Any = True) -> Floats:
        """Give 1 for each treated row, 0 for each control, and NaN for a row of another arm.

        Parameters
        ----------
        cells : array-like of shape (rows,)
            Each row's arm.
        is_labelled : ndarray of bool or True
            The rows that must have one.

        Raises
        ------
        DataError
            If such a row has none, or no row is in one of the two arms.
        """
        codes = self.codes(cells)
        refuse_rows((codes < 0) & is_labelled, "the treatment is missing")
        _warn_of_uneven_gaps(codes, np.broadcast_to(is_labelled, codes.shape))
        return np.select([codes == 0, codes == 1], [0.0, 1.0], np.nan)

    def codes(self, cells: Any) -> Integers:
        """Give 0 for each control, 1 for each treated row, more for another arm, and -1 for a gap. Both must occur."""
        codes, values = class_codes(cells, (self.control, self.treated))
        for code, role in enumerate(("control", "treated")):
            if code not in codes:
                found = [str(values[other]) for other in np.unique(codes[codes >= 0])]
                raise DataError(
                    f"no row is in the {role} arm, {values[code]!r}. {suggest(values[code], found)}"
                )
        return codes


def _warn_of_uneven_gaps(codes: Integers, is_labelled: Mask) -> None:
    """Warn if one arm lacks outcomes more often than the other, beyond chance. The codes of the arms are 0 and 1."""
    gaps = [~is_labelled[codes == code] for code in (0, 1)]
    control, treated = map(np.mean, gaps)
    variance = np.var(np.concatenate(gaps)) * (1 / len(gaps[0]) + 1 / len(gaps[1]))
    if (treated - control) ** 2 > _UNEVEN_ERRORS**2 * variance:
        warn(
            f"The outcome is missing in {treated:.1%} of the treated rows, and in {control:.1%} of the controls. If "
            "those rows are unlike the others, the effects are biased."
        )


def _distinct_arms(cells: Any, named: list[Value]) -> list[Value]:
    """List the arms, each in its commonest spelling. A word such as NA is one only if the user has `named` it."""
    arms: dict[str, Value] = {}
    for value in map(plain_value, pd.Series(cells, dtype=object).value_counts().index):
        arms.setdefault(folded(value), value)
    gaps = set(GAP_WORDS) - set(map(folded, named))
    return [arms[key] for key in sorted(arms) if key not in gaps]


def _control_by_name(arms: list[Value]) -> Value | None:
    """Give the arm whose name says that it is the control, if there is one."""
    no, yes, *by_words = match_values((False, True, *_CONTROL_WORDS), arms)
    # Of arms that are numbered 0, 1 and 2, any may be the control.
    candidates = [no] if len(arms) == 2 and None not in (no, yes) else by_words
    return next((arms[index] for index in candidates if index is not None), None)


def _find_arm(name: Value | None, arms: list[Value], role: str) -> Value | None:
    if name is None:
        return None
    (index,) = match_values([name], arms)
    if index is None:
        raise DataError(f"no row is in the {role} arm, {name!r}. {suggest(name, map(str, arms))}")
    return arms[index]
