"""Uplift: the rows are a randomised experiment, and a rule states the effect of the treatment on its rows."""

from collections.abc import Collection
from typing import cast

import attrs
import numpy as np
import pandas as pd

from rulewright.data import Dataset, Table, Value
from rulewright.data.targets import class_codes, one_a_row
from rulewright.errors import DataError
from rulewright.models import Evidence, Model, Predictor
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
from rulewright_outcomes.uplift.effects import PROPENSITY, TREATMENT, Contrasts, Experiment

# New rows are refused if a segment's number of treated rows is so many standard errors from what chance gives.
_MAX_IMBALANCE = 5.0


class Uplift(OutcomeKind):
    """The outcome kind whose rules state a difference between two arms: in a mean, or in the share of a class."""

    predictors = (EffectList,)
    row_inputs = (TREATMENT, PROPENSITY)
    learner = "uplift_list"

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
        effect_list = cast(EffectList, predictor)
        experiment, by_rule = _count(effect_list, table, observed)
        figures = zip(
            by_rule.rows.sum(axis=1).tolist(), by_rule.effects.tolist(), by_rule.intervals, strict=True
        )
        evidence = [
            Evidence((rows,), None, effect, (low, high), True) for rows, effect, (low, high) in figures
        ]
        return Recount(
            effect_list.with_evidence(evidence).with_counts(by_rule, experiment.overall), experiment.weights
        )

    def compare(self, model: Model, stated: pd.DataFrame, table: Table, observed: Observed) -> RuleComparison:
        from scipy import special

        from rulewright_engine.monitoring.significance import stated_errors, tail_risks

        effect_list = cast(EffectList, model.predictor)
        expected = stated[effect_list.statistic].to_numpy(np.float64)
        unknown = np.full((len(stated), 2), np.nan)
        by_rule = Contrasts(np.zeros_like(unknown), unknown, unknown[:, 0])
        n_labelled = 0
        summary = ""
        if observed.y is not None:
            experiment, by_rule = _count(effect_list, table, observed)
            n_labelled = np.count_nonzero(experiment.weights)
            before = effect_list.effect_text(*effect_list.overall)
            now = effect_list.effect_text(experiment.overall.effects[0], *experiment.overall.intervals[0])
            summary = f"The overall effect was {before}, and is now {now}."
        limits = -special.ndtri(tail_risks(stated, two_sided=True))
        return RuleComparison(
            stated=expected,
            observed=by_rule.effects,
            rows=2 * by_rule.rows.min(axis=1) / observed.row_weight,
            decayed=np.abs(by_rule.effects - expected)
            > limits * np.hypot(stated_errors(stated), by_rule.errors),
            reasons=np.where(by_rule.effects < expected, "effect fell", "effect rose"),
            labelled=int(n_labelled),
            are_shares=bool(effect_list.classes_of_target),
            summary=summary,
        )


def _count(effect_list: EffectList, table: Table, observed: Observed) -> tuple[Experiment, Contrasts]:
    """Compare the arms in each segment of new rows. Any groups are taken to be like those of the fit."""
    experiment = Experiment.of(
        observed.y, observed.weights, observed.inputs, inflation=effect_list.design_effect
    )
    experiment.check_size()
    segments = effect_list.apply(table) % len(effect_list.means)
    # Rows that were treated because of these very rules would show effects that are not there.
    surplus = np.bincount(segments, experiment.weights * (experiment.is_treated - experiment.chances))
    variances = np.bincount(segments, experiment.weights**2 * experiment.chances * (1 - experiment.chances))
    if effect_list.design_effect == 1 and np.any(surplus**2 > _MAX_IMBALANCE**2 * variances):
        raise DataError(
            f"The tested columns ({', '.join(effect_list.bodies.attribute_names)}) predict the treatment in these "
            "rows, so they are not a randomised experiment. If each row's chance of treatment is known, give it as "
            "--propensity (propensity= in Python)."
        )
    return experiment, experiment.contrasts(segments, len(effect_list.means))
