"""Links: what a model predicts from its first matching rule or from its totals, and how that is printed."""

from rulewright.models.links.amounts import Amounts, Factors
from rulewright.models.links.base import Band, Link
from rulewright.models.links.flags import Flags, Outlook, Yield
from rulewright.models.links.hazards import Hazards
from rulewright.models.links.labels import Labels, RuleList
from rulewright.models.links.odds import Odds, Scale
from rulewright.models.links.votes import Votes, Weights

__all__ = [
    "LINKS",
    "Amounts",
    "Band",
    "Factors",
    "Flags",
    "Hazards",
    "Labels",
    "Link",
    "Odds",
    "Outlook",
    "RuleList",
    "Scale",
    "Votes",
    "Weights",
    "Yield",
]

#: In the order in which they are asked whether a printed text is theirs.
LINKS: tuple[type[Link], ...] = (Scale, Odds, Weights, Amounts, Factors, Hazards, Flags, Labels, Votes)
