"""What an outcome kind gets and gives when a model's rules are counted on new rows."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulewright.data import Floats, Mask, Table
from rulewright.data.targets import read_weights
from rulewright.models import Predictor
from rulewright.models.coverage import Coverage
from rulewright.outcomes.inputs import read_inputs


@attrs.frozen(eq=False)
class Observed:
    """What became of some rows.

    Attributes
    ----------
    y : array-like or None
        Each row's true class or number as the user gave it, with None or NaN where it is unknown.
    weights : ndarray
        Each row's weight.
    inputs : mapping of str to ndarray
        The per-row inputs, by name.
    row_weight : float
        How much weight is worth one independent row, given the weights and any copies.
    grouped : tuple or None
        If these rows are only a sample of a large table: what `for_evidence` gives in their place.
    """

    y: Any
    weights: Floats
    inputs: Mapping[str, NDArray[Any]] = attrs.field(factory=dict)
    row_weight: float = 1.0
    grouped: "tuple[Coverage, Table, Observed] | None" = None

    @classmethod
    def read(cls, y: Any, sample_weight: Any, inputs: Mapping[str, Any], n_rows: int) -> Self:
        """Check the weights and the per-row inputs that a user gave for `n_rows` rows."""
        weights = read_weights(sample_weight, n_rows)
        checked = {} if y is None else read_inputs(inputs, n_rows)
        return cls(y, np.ones(n_rows) if weights is None else weights, checked)

    @property
    def effective_weights(self) -> Floats:
        """The weights, scaled to add up to the number of independent rows that they are worth."""
        return self.weights / self.row_weight

    def for_evidence(self, predictor: Predictor, table: Table) -> "tuple[Coverage, Table, Observed]":
        """Give the rows on which to count the rules' evidence.

        Usually they are these. For a large table, they are a few that stand for groups which its engine has summed
        up. They tell only which rules match. Over each rule's rows, they have that table's weight of each class and
        flag, and its means and covariances of the target and the per-row inputs.

        Parameters
        ----------
        predictor : Predictor
            The rules.
        table : Table
            These rows, as the rules see them.

        Returns
        -------
        coverage : Coverage
            What finds each rule's rows in the table that follows. Use it in place of the predictor's own.
        table : Table
            The rows.
        observed : Observed
            What became of them.
        """
        return self.grouped or (predictor.coverage, table, self)


@attrs.frozen(eq=False)
class Recount:
    """Rules whose evidence was counted anew.

    Attributes
    ----------
    predictor : Predictor
        The same rules, with the new evidence.
    weights : ndarray
        The weight with which each row counted: 0 if it had no usable label.
    notes : tuple of str
        Findings for the model to keep.
    tables : mapping of str to DataFrame
        Further tables for the user, by title.
    """

    predictor: Predictor
    weights: Floats
    notes: tuple[str, ...] = ()
    tables: Mapping[str, pd.DataFrame] = attrs.field(factory=dict)


@attrs.frozen(eq=False, kw_only=True)
class RuleComparison:
    """Each rule's stated figure against the one observed on new rows. The arrays have an entry for each rule.

    Attributes
    ----------
    stated, observed : ndarray
        The two figures. `observed` is NaN without labels.
    rows : ndarray
        The effective number of labelled rows behind `observed`.
    decayed : ndarray of bool
        Whether the rule does worse than stated, beyond chance.
    reasons : ndarray of str
        What to say if it does.
    labelled : int
        How many rows had a label.
    are_shares : bool
        Whether the figures are shares, to be shown in per cent.
    row_weight : float
        How much of a rule's stated support makes one independent row.
    labels : list or None
        The class that each rule's figures are for.
    amounts : mapping of str to ndarray
        Further numbers for each rule, by the name of their column.
    summary : str
        A sentence on all rules together.
    figures : mapping
        Measures of all rules together, by name.
    tables : mapping of str to DataFrame
        Further tables for the user, by title.
    """

    stated: Floats
    observed: Floats
    rows: Floats
    decayed: Mask
    reasons: NDArray[Any]
    labelled: int
    are_shares: bool = False
    row_weight: float = 1.0
    labels: list[Any] | None = None
    amounts: Mapping[str, Floats] = attrs.field(factory=dict)
    summary: str = ""
    figures: Mapping[str, float | None] = attrs.field(factory=dict)
    tables: Mapping[str, pd.DataFrame] = attrs.field(factory=dict)
