"""The rows of a large relation, summed up in groups that a model's rules treat alike."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions import Threshold
from rulewright.data import Attribute, Floats, Integers, Mask, Table
from rulewright.models import FirstMatch, Predictor, Sum
from rulewright.models.coverage import Coverage
from rulewright.models.matching import Bodies
from rulewright.models.model import class_array
from rulewright.outcomes import Observed, Predictions

#: The keys that are no per-row input. For a number, the label is only its sign.
LABEL = "label"
SEGMENT = "segment"
HELD_OUT = "held out"
#: This starts the names of the keys that tell what the rules make of a row.
RULES = "rules"
#: In a set, each such key has a bit for so many rules.
RULES_A_KEY = 30
#: The name of a numeric target among the variables.
TARGET = "target"


@attrs.frozen(eq=False)
class Groups:
    """Sums over groups of rows.

    Attributes
    ----------
    predictor : Predictor
        The rules.
    keys : DataFrame
        What the rows of each group have in common: the label, the flags, any segment, and what the rules make of them.
        That is the deciding rule of a list, the matching rules of a set, or the total of a card of two classes.
    sizes : ndarray of shape (n_groups, 2)
        The number of each group's rows, and the sum of their squared weights.
    moments : ndarray of shape (n_groups, n_sets, n_moments)
        The weighted sums of 1, of each variable and of each product of two. The first set is all rows of the group.
        The rules of a scorecard match in too many ways to be a key, so each has a further set, of its own rows.
    centres : dict of str to float
        For each variable, what was taken from it before any squaring. They are a numeric target and numeric inputs.
    inputs : sequence of str
        The keys that are per-row inputs.
    """

    predictor: Predictor
    keys: pd.DataFrame
    sizes: Floats
    moments: Floats
    centres: dict[str, float]
    inputs: Sequence[str]

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return int(self.sizes[:, 0].sum())

    @property
    def weights(self) -> Floats:
        """The weight of each group."""
        return self.moments[:, 0, 0]

    @property
    def labelled(self) -> Self:
        """The groups that have a label."""
        return self.where(self.keys[LABEL].notna().to_numpy())

    @property
    def weight_of_independent_row(self) -> float:
        """The total weight over Kish's effective number of rows."""
        return float(self.sizes[:, 1].sum() / self.weights.sum())

    def where(self, kept: Mask) -> Self:
        """Give some of the groups."""
        keys = self.keys[kept].reset_index(drop=True)
        return attrs.evolve(self, keys=keys, sizes=self.sizes[kept], moments=self.moments[kept])

    def weighted(self, factors: Any) -> Self:
        """Multiply the weights of all groups by a number, or those of each by its own."""
        factors = np.broadcast_to(factors, len(self.keys))
        sizes = self.sizes * np.column_stack([np.ones(len(factors)), factors**2])
        return attrs.evolve(self, sizes=sizes, moments=self.moments * factors[:, None, None])

    def without(self, sample: Self) -> Self:
        """Take out a sample's rows. More of a rare class were drawn, so what is left of that gets more weight."""
        both = attrs.evolve(
            self,
            keys=pd.concat([self.keys, sample.keys], ignore_index=True),
            sizes=np.vstack([self.sizes, -sample.sizes]),
            moments=np.vstack([self.moments, -sample.moments]),
        )
        strata = _number_rows(both.keys[[LABEL, *self.inputs]])
        n_before = np.bincount(strata, both.sizes[:, 0].clip(min=0))
        n_after = np.bincount(strata, both.sizes[:, 0])
        factors = n_before / np.maximum(n_after, 1) * n_after.sum() / n_before.sum()
        rest = both.weighted(factors[strata])._merged(list(both.keys))
        return rest.where(rest.sizes[:, 0] > 0)

    def for_evidence(self, row_weight: float) -> tuple[Coverage, Table, Observed]:
        """Give a few rows that stand for all, as `Observed.for_evidence` describes them."""
        n_rules = len(self.predictor.rules)
        if isinstance(self.predictor, FirstMatch):
            keys = self.keys
            moments = self.moments[:, 0]
            matches = self._matches()
        else:  # each row stands for those of one set, and the first set matches no rule
            merged = self._merged([LABEL, *self.inputs])
            keys = merged.keys.loc[merged.keys.index.repeat(1 + n_rules)]
            moments = merged.moments.reshape(len(keys), -1)
            matches = np.tile(np.eye(1 + n_rules, n_rules, -1, dtype=bool), (len(merged.keys), 1))
        groups, observed = self._as_rows(keys, moments)
        names = list(map(str, range(n_rules)))
        bodies = Bodies.of([[Threshold(name, ">", 0)] for name in names])
        table = Table(tuple(map(Attribute, names)), np.asfortranarray(matches[groups], np.float64))
        coverage = attrs.evolve(self.predictor.coverage, bodies=bodies)
        return coverage, table, attrs.evolve(observed, row_weight=row_weight)

    def predictions(self, predictor: Predictor) -> Predictions | None:
        """Give a few predictions that stand for all, or None unless the keys tell each row's class and risk.

        The `predictor` has the same rules as that of the groups, but may have other figures.
        """
        if not (predictor.classes and (isinstance(predictor, FirstMatch) or RULES in self.keys)):
            return None
        groups, observed = self._as_rows(self.keys, self.moments[:, 0])
        totals = None
        if isinstance(predictor, FirstMatch):
            deciding = np.c_[self._matches(), np.ones(len(self.keys))].argmax(axis=1)[groups]
            predicted = np.array(predictor.label_indices())[deciding]
            by_rule = predictor.rule_probabilities
            probabilities = None if by_rule is None else by_rule[deciding]
        else:
            assert isinstance(predictor, Sum)
            totals = self.keys[RULES].to_numpy(np.int64)[groups]
            predicted = predictor.inverse_link(totals[:, None])
            probabilities = predictor.class_probabilities(totals[:, None])
        return Predictions(
            observed.y,
            class_array(predictor.classes)[predicted],
            predictor.classes,
            probabilities,
            observed.weights,
            observed.inputs,
            self.keys[SEGMENT].to_numpy(object, na_value=None)[groups] if SEGMENT in self.keys else None,
            decisions=totals,
        )

    def _matches(self) -> Mask:
        """Give `matches[group, rule]`. In a list, only the deciding rule is known to match."""
        rules = np.arange(len(self.predictor.rules))
        keys = self.keys.filter(regex=f"^{RULES}").to_numpy(np.int64)
        if self.predictor.coverage.is_partition:
            return np.asarray(keys == rules)
        return np.asarray(keys[:, rules // RULES_A_KEY] >> rules % RULES_A_KEY & 1 == 1)

    def _merged(self, kept: list[str]) -> Self:
        """Add up the groups that agree in these keys."""
        numbers = _number_rows(self.keys[kept])
        _, first = np.unique(numbers, return_index=True)
        sizes = np.zeros_like(self.sizes[first])
        moments = np.zeros_like(self.moments[first])
        np.add.at(sizes, numbers, self.sizes)
        np.add.at(moments, numbers, self.moments)
        keys = self.keys[kept].iloc[first].reset_index(drop=True)
        return attrs.evolve(self, keys=keys, sizes=sizes, moments=moments)

    def _as_rows(self, keys: pd.DataFrame, moments: Floats) -> tuple[Integers, Observed]:
        """Replace each group that has any weight by rows with its means and covariances. Give each row's group too.

        These are its sigma points: two for each variable, on both sides of the mean along a principal axis.
        """
        n_variables = len(self.centres)
        n_points = max(1, 2 * n_variables)
        groups = np.flatnonzero(moments[:, 0] > 0)
        weights = moments[groups, 0]
        means, products = np.split(moments[groups, 1:] / weights[:, None], [n_variables], axis=1)
        covariances = (
            products.reshape(len(groups), n_variables, n_variables) - means[:, None] * means[:, :, None]
        )
        variances, axes = np.linalg.eigh(covariances)
        offsets = axes * np.sqrt(n_variables * variances.clip(min=0))[:, None]
        points = means[:, :, None] + np.concatenate([offsets, -offsets], axis=2)

        groups = groups.repeat(n_points)
        values = {name: keys[name].to_numpy()[groups] for name in self.inputs}
        for index, (name, centre) in enumerate(self.centres.items()):
            values[name] = centre + points[:, index].ravel()
        y = keys[LABEL].to_numpy()[groups]
        if TARGET in values:
            y = np.where(pd.isna(y), np.nan, values.pop(TARGET))
        return groups, Observed(y, weights.repeat(n_points) / n_points, values)


def _number_rows(keys: pd.DataFrame) -> Integers:
    """Give equal rows the same number, from 0 up."""
    return np.asarray(keys.groupby(list(keys), dropna=False, sort=False).ngroup())
