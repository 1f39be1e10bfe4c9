"""Conditions: the tests that make up a rule.

`Condition` is the base class and says what a new kind must provide. `Bound` is the base for a quantity that is
compared with a threshold. The module `expressions` has the nodes with which a condition states its meaning.
"""

from rulewright.conditions.base import Condition, conjunction_text, without_redundant
from rulewright.conditions.bounds import Bound, Threshold, ThresholdOrMissing
from rulewright.conditions.categories import Equals, InSet, OrderedThreshold
from rulewright.conditions.compound import AnyOf, Comparison, SameAs
from rulewright.conditions.expressions import OPERATORS, Operator
from rulewright.conditions.missing import Missing

__all__ = [
    "BUILT_IN",
    "OPERATORS",
    "AnyOf",
    "Bound",
    "Comparison",
    "Condition",
    "Equals",
    "InSet",
    "Missing",
    "Operator",
    "OrderedThreshold",
    "SameAs",
    "Threshold",
    "ThresholdOrMissing",
    "conjunction_text",
    "without_redundant",
]

#: The built-in kinds, in the order in which they are tried on printed text.
BUILT_IN: tuple[type[Condition], ...] = (
    OrderedThreshold,
    Threshold,
    Equals,
    InSet,
    Missing,
    ThresholdOrMissing,
    AnyOf,
    Comparison,
    SameAs,
)
