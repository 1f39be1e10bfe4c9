"""Uplift: the rows are a randomised experiment, and a rule states the effect of the treatment on its rows."""

from collections.abc import Collection
from typing import cast

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Dataset, Table, Value
from rulewright.data.targets import class_codes, one_a_row
from rulewright.errors import DataError
from rulewright.models import Model, Predictor
from rulewright.models.coverage import Coverage
from rulewright.outcomes import (
    Evaluation,
    Fit,
    LearnerChoice,
    Observed,
    OutcomeKind,
    Predictions,
    Recount,
    RuleComparison,
)
from rulewright.report import Block, Plot
from rulewright_outcomes.uplift.effect_list import EffectList
from rulewright_outcomes.uplift.effects import MAX_IMBALANCE, PROPENSITY, TREATMENT, Contrasts


class Uplift(OutcomeKind):
    """The outcome kind whose rules state a difference between two arms: in a mean, or in the share of a class."""

    predictors = (EffectList,)
    row_inputs = (TREATMENT, PROPENSITY)
    learner = "uplift_list"
    report_title = "The treatment's effect on {}"
    counts_in_engine = True

    def choose_learner(self, dataset: Dataset, given: Collection[str]) -> LearnerChoice:
        return LearnerChoice(
            self.learner, reason=f"The rows are an experiment, so the learner is {self.learner}."
        )

    def read_target(self, predictor: Predictor, observed: Observed) -> Observed:
        """Give the outcomes as numbers: 1 for the positive class, and 0 for the other."""
        classes = cast(EffectList, predictor).classes_of_target
        if not classes:
            return super().read_target(predictor, observed)
        codes, labels = class_codes(one_a_row(observed.y, len(observed.weights), "y"), classes)
        if labels[2:]:
            raise DataError(f"The outcome {labels[2]!r} is neither {classes[1]!r} nor {classes[0]!r}.")
        return attrs.evolve(observed, y=np.where(codes < 0, np.nan, codes))

    def rule_blocks(self, model: Model, fit: Fit) -> list[Block]:
        from rulewright_engine.reporting.rule_tables import rule_table_blocks
        from rulewright_outcomes.uplift.plots import effects_plot

        blocks = rule_table_blocks(model, fit)
        if model.predictor.has_evidence:
            figure = effects_plot(cast(EffectList, model.predictor), model.target)
            blocks.append(Plot("The effects, with their 90% intervals", figure))
        return blocks

    def evaluate(self, predictions: Predictions, model: Model | None, positive: Value | None) -> Evaluation:
        from rulewright_outcomes.uplift.evaluation import UpliftEvaluation

        TREATMENT.values_in(predictions.inputs)
        return UpliftEvaluation(predictions, model)

    def recount(self, predictor: Predictor, table: Table, observed: Observed) -> Recount:
        from rulewright_engine.calibration import list_evidence

        effect_list = cast(EffectList, predictor)
        by_rule, overall = _count(effect_list, *observed.for_evidence(effect_list, table))
        evidence = list_evidence(by_rule.rows.sum(axis=1, keepdims=True), by_rule.figures, held_out=True)
        recounted = effect_list.with_evidence(evidence).with_counts(by_rule, overall)
        return Recount(recounted, observed.weights * ~np.isnan(observed.y))

    def compare(self, model: Model, stated: pd.DataFrame, table: Table, observed: Observed) -> RuleComparison:
        from scipy import special

        from rulewright_engine.monitoring.significance import stated_errors, tail_risks
        from rulewright_outcomes.numbers.evidence import compare_without_labels

        if observed.y is None:
            return compare_without_labels(model, stated)
        effect_list = cast(EffectList, model.predictor)
        coverage, table, observed = observed.for_evidence(effect_list, table)
        by_rule, overall = _count(effect_list, coverage, table, observed)
        expected = stated[effect_list.statistic].to_numpy(np.float64)
        errors = np.hypot(stated_errors(stated), by_rule.errors)
        by_chance = -special.ndtri(tail_risks(stated, two_sided=True)) * errors
        before = effect_list.effect_text(*effect_list.overall)
        return RuleComparison(
            stated=expected,
            observed=by_rule.effects,
            rows=2 * by_rule.rows.min(axis=1) / observed.row_weight,
            decayed=np.abs(by_rule.effects - expected) > by_chance,
            reasons=np.where(by_rule.effects < expected, "effect fell", "effect rose"),
            labelled=int(np.sum(~np.isnan(observed.y))),
            are_shares=bool(effect_list.classes_of_target),
            summary=f"The overall effect was {before}, and is now {effect_list.effect_text(*overall.figures[:, 0])}.",
        )


def _count(
    effect_list: EffectList, coverage: Coverage, table: Table, observed: Observed
) -> tuple[Contrasts, Contrasts]:
    """Compare the arms of new rows, in each segment and in all."""
    experiment = effect_list.experiment_of(observed.y, observed.weights, observed.inputs)
    segments = coverage.bodies.first_match(table) % len(coverage)
    if observed.effective_weights.mean() > 1:  # the weights count cases
        experiment = attrs.evolve(experiment, n_cases=np.maximum(observed.effective_weights, 1e-9))
    experiment.check()

    # Rows that were treated because of these very rules would show effects that are not there.
    surplus = np.bincount(segments, experiment.weights * experiment.treatment_residuals)
    variances = np.bincount(segments, experiment.weights**2 * experiment.arm_variances / experiment.n_cases)
    if effect_list.design_effect == 1 and np.any(surplus**2 > MAX_IMBALANCE**2 * variances):
        raise DataError(
            f"The tested columns ({', '.join(effect_list.bodies.attribute_names)}) predict the treatment in these "
            "rows, so they are not a randomised experiment. If each row's chance of treatment is known, give it as "
            "--propensity (propensity= in Python)."
        )
    return experiment.contrasts(segments, len(effect_list.means)), experiment.overall
