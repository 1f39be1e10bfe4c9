"""Votes: classes that very many rules vote for. Its model is the ensemble."""

from rulewright.data import Table
from rulewright.errors import RulewrightError
from rulewright.models import Model, Predictor
from rulewright.outcomes import Fit, Observed, Recount
from rulewright.report import Block, Text
from rulewright_outcomes.classes import Classes
from rulewright_outcomes.votes.ensemble import Ensemble


class Votes(Classes):
    """The outcome kind whose rules are too many to read. It is measured and checked as classes are."""

    predictors = (Ensemble,)
    learner = "random_rules"
    counts_in_engine = False

    def recount(self, predictor: Predictor, table: Table, observed: Observed) -> Recount:
        raise RulewrightError("An ensemble keeps the evidence of its fit, and cannot be recounted.")

    def rule_blocks(self, model: Model, fit: Fit) -> list[Block]:
        from rulewright_engine.reporting.overview import rules_blocks

        count = f"There are {len(model.predictor.rules):,} rules, and all that fit a case vote on it."
        on_figures = " ".join(model.predictor.legend()[1:])
        return [Text(f"{count} For rules to read, use the rule list. {on_figures}"), *rules_blocks(model)]
