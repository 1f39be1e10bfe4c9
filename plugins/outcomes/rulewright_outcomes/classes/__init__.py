"""Classes: the target is one of a few labels. Its models are the list and the scorecards of classes.

In each outcome kind, the modules that count and report are imported where they are used, since predicting needs
neither SciPy nor matplotlib.
"""

from typing import ClassVar

import numpy as np
import pandas as pd

from rulewright.data import Floats, Table, Value
from rulewright.models import Model, Predictor
from rulewright.outcomes import Evaluation, Fit, Observed, OutcomeKind, Predictions, Recount, RuleComparison
from rulewright.report import Block
from rulewright_outcomes.classes.decision_list import DecisionList
from rulewright_outcomes.classes.multiclass import MulticlassScorecard
from rulewright_outcomes.classes.scorecards import BinaryScorecard, OddsScorecard, ScaledScorecard


class Classes(OutcomeKind):
    """The outcome kind whose rules state a precision."""

    predictors: ClassVar[tuple[type[Predictor], ...]] = (
        ScaledScorecard,
        OddsScorecard,
        MulticlassScorecard,
        DecisionList,
    )
    learner = "rule_list"
    mean_score_format = "Accuracy {:.1%}"
    counts_in_engine: ClassVar[bool] = True

    def evaluate(self, predictions: Predictions, model: Model | None, positive: Value | None) -> Evaluation:
        from rulewright_outcomes.classes.report import ClassEvaluation

        return ClassEvaluation(predictions, model, positive)

    def row_scores(self, predictions: Predictions) -> Floats | None:
        return np.asarray(predictions.labels == predictions.predicted, dtype=np.float64)

    def recount(self, predictor: Predictor, table: Table, observed: Observed) -> Recount:
        from rulewright_outcomes.classes.evidence import recount_classes

        predictor, labels, weights = recount_classes(predictor, predictor.coverage, table, observed)
        if observed.grouped:
            predictor, _, _ = recount_classes(predictor, *observed.grouped)
        if isinstance(predictor, DecisionList):
            predictor = predictor.with_counted_risks()
        elif isinstance(predictor, BinaryScorecard):
            predictor = predictor.with_figures(
                table, weights, labels == predictor.classes.index(predictor.positive)
            )
        return Recount(predictor, weights)

    def compare(self, model: Model, stated: pd.DataFrame, table: Table, observed: Observed) -> RuleComparison:
        from rulewright_outcomes.classes.evidence import compare_precisions

        return compare_precisions(model.predictor, stated, table, observed)

    def rule_blocks(self, model: Model, fit: Fit) -> list[Block]:
        from rulewright_outcomes.classes.rule_report import list_blocks

        return list_blocks(model, fit) if isinstance(model.predictor, DecisionList) else []
