"""What a scorecard's form costs, in the units of the loss, and which forms the user allows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from rulewright.data import Floats
from rulewright_learners.scorecard.columns import CardColumn
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.terms import Term, main_effects


class Limits(NamedTuple):
    """The estimator's parameters of these names. Without `max_rules` the terms are not limited."""

    max_rules: float
    max_columns: int
    max_interactions: int
    slopes: bool


@attrs.frozen
class Prices:
    """Each part of a card pays for what chance would gain, or for its size if that is more.

    Attributes
    ----------
    limits : Limits
        A card beyond these has an infinite price.
    noise : float
        The loss that one nat of the labels' evidence is worth.
    nat : float
        The price of one nat that chance can gain. Soft targets hold less chance than labels do.
    step : float
        The price of the size 1.
    n_columns : int
        The number of columns to choose from.
    """

    limits: Limits
    noise: float
    nat: float
    step: float
    n_columns: int

    def of_part(self, nats: Any, size: Any) -> Any:
        """Give the price of one or more parts."""
        return np.maximum(nats * self.nat, size * self.step)

    @property
    def column(self) -> float:
        """The price of testing one more column."""
        nat = max(self.nat, SETTINGS.min_column_chance * self.noise)
        return max(math.log(self.n_columns) * nat, SETTINGS.column_size * self.step)

    @property
    def interaction(self) -> float:
        """What an interaction costs beyond its price as a part."""
        return SETTINGS.interaction_nats * self.noise

    def of_card(self, terms: Sequence[Term], coefficients: Floats) -> float:
        """Give the price of these terms, whose `coefficients[term, total]` decide how often a column turns."""
        learned = [term for term in terms if not term.pinned]
        names = {name for term in terms for name in term.names}
        n_interactions = sum(term.is_interaction for term in terms)
        pinned_names = {name for term in terms if term.pinned for name in term.names}
        n_pinned_rules = sum(term.pinned and not term.slope for term in terms)
        if (
            len(learned) + n_pinned_rules > self.limits.max_rules
            or len(names) > max(self.limits.max_columns, len(pinned_names))
            or n_interactions > self.limits.max_interactions
        ):
            return math.inf
        nats = np.array([term.nats for term in learned])
        sizes = np.array([term.size for term in learned])
        price = self.column * len(names) + sum(self.of_part(nats, sizes).tolist())
        price += n_interactions * self.interaction
        for column, indices in main_effects(terms).items():
            price += self.of_irregularity(terms, coefficients, column, indices)
        return float(price)

    def of_irregularity(
        self, terms: Sequence[Term], coefficients: Floats, column: CardColumn, indices: list[int]
    ) -> float:
        """Give what a column's main effects, the terms of these indices, cost more for their pieces and their turns."""
        ordinary = [index for index in indices if terms[index].is_ordinary]
        if len(ordinary) < 2:
            return 0
        conditions = tuple(terms[index].body[0] for index in ordinary)
        further_size, n_fragments, changes = column.form(conditions)
        price = further_size * self.step + n_fragments * SETTINGS.later_turn_nats * self.noise
        changes = changes @ coefficients[ordinary]
        changes = changes[:, np.abs(changes).sum(axis=0).argmax()]  # of the total that changes most
        is_rising = changes[np.abs(changes) > 1e-9] > 0
        if n_turns := np.count_nonzero(is_rising[1:] != is_rising[:-1]):
            price += self.noise * (SETTINGS.first_turn_nats + (n_turns - 1) * SETTINGS.later_turn_nats)
        return price
