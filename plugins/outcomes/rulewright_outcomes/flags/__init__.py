"""Flags: one class is worth an alert, and each case may be worth an amount. Its model is the rule set."""

import attrs
import pandas as pd

from rulewright.data import Table
from rulewright.models import Model, Predictor
from rulewright.outcomes import Fit, Observed, Recount, RowInput, RuleComparison
from rulewright.report import Block
from rulewright_outcomes.classes import Classes
from rulewright_outcomes.flags.audit import recount_set
from rulewright_outcomes.flags.rule_set import RuleSet

_AMOUNTS = RowInput(
    name="amounts",
    option="amount",
    help="The column of what each case is worth. A rule set seeks the most value.",
    numeric_target=False,
    testable=True,
)


class Flags(Classes):
    """The outcome kind whose rules each raise an alert."""

    predictors = (RuleSet,)
    row_inputs = (_AMOUNTS,)
    learner = "rule_set"

    def recount(self, predictor: Predictor, table: Table, observed: Observed) -> Recount:
        rule_set, weights, audit = recount_set(predictor, table, observed)
        return Recount(
            rule_set, weights, tuple(audit.findings), {"Each rule's alerts": audit.printed_table()}
        )

    def compare(self, model: Model, stated: pd.DataFrame, table: Table, observed: Observed) -> RuleComparison:
        """Compare each rule's precision, and say what all rules catch together."""
        comparison = super().compare(model, stated, table, observed)
        rule_set = model.predictor
        assert isinstance(rule_set, RuleSet)
        if not comparison.labelled or rule_set.flags_every_row:
            return comparison
        _, _, audit = recount_set(rule_set, table, observed)
        summary = f"The whole set now: {audit.performance.whole}."
        if rule_set.outlook:
            summary += f" Stated: {rule_set.outlook.whole}."
        values = {}
        if "value" in audit.rules:
            values["value_caught"] = audit.rules["value"].reindex(stated.index).to_numpy()
        return attrs.evolve(comparison, summary=summary, amounts=values)

    def rule_blocks(self, model: Model, fit: Fit) -> list[Block]:
        from rulewright_engine.reporting.rule_tables import rule_table_blocks
        from rulewright_outcomes.classes.rule_report import interval_plot

        instructions = "A case is flagged if any one rule fits it; their order does not matter."
        return rule_table_blocks(model, fit, instructions if model.predictor.rules else "") + interval_plot(
            model
        )
