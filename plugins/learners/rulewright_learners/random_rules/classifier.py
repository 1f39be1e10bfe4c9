"""The estimator."""

from typing import Annotated, Any, cast

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from scipy.special import entr

from rulewright.components import build, build_all, under
from rulewright.data.values import plain_value
from rulewright.estimator import Fitting, RandomSeed, RuleClassifier, make_rng
from rulewright.hooks.parameters import (
    HeuristicSpec,
    Positive,
    PrecisionEstimatorSpec,
    RefinerSpecs,
    SearcherSpec,
)
from rulewright.models import Rule
from rulewright.models.matching import Bodies
from rulewright.models.predictor import Predictor, gain_shares
from rulewright.runtime.threads import Threads
from rulewright.search import Examples, SearchSpace
from rulewright_engine.boosting.boosting import Boosting
from rulewright_engine.boosting.columns import encode_columns
from rulewright_engine.boosting.compiled import CompiledSearch
from rulewright_engine.boosting.members import Batch
from rulewright_engine.boosting.settings import MANY_CLASSES, Settings
from rulewright_engine.finders import rule_finder
from rulewright_engine.growing.columns import MAX_BINS
from rulewright_engine.rows.repeats import observations
from rulewright_learners.random_rules import assembly
from rulewright_learners.random_rules.committee import class_prior, class_targets, form_committee, tally
from rulewright_learners.random_rules.delegated import DelegatedSearch
from rulewright_learners.random_rules.seeded_rule import SeededRule
from rulewright_outcomes.votes.ensemble import CurvePoint, Ensemble
from rulewright_outcomes.votes.packed import PackedRules

_REFINERS = ("nominal_equality", "nominal_inequality", "numeric_threshold", "difference")
#: A fit warns if it ends at its limit of rules, and their second half gained this much accuracy.
_UNFINISHED_GAIN = 0.05


class RandomRulesClassifier(RuleClassifier):
    """Many short rules, grown at random where the vote so far is wrong. All that match a row vote on it.

    n_rules: exactly this many rules; None stops when the loss on held-out rows no longer falls.
    heuristic: chooses among the conditions drawn, on a sample with P = N = 256.
    searcher: finds each rule on that sample. The default is compiled into the ensemble, and by far the fastest.
    time_limit: seconds, after which the rules so far are kept.
    n_jobs: threads. They do not change the model.

    After `fit`, `learning_curve_` has the held-out log loss and accuracy against the rules grown, and
    `feature_importances_` each attribute's share in the fall of the training loss.
    """

    learner_name = "random_rules"
    _tuned = Settings()

    def __init__(
        self,
        n_rules: Annotated[int, Ge(1), Le(10_000_000)] | None = None,
        *,
        refiners: RefinerSpecs = _REFINERS,
        heuristic: HeuristicSpec = "m_estimate",
        searcher: SearcherSpec = "seeded_rule",
        precision_estimator: PrecisionEstimatorSpec = "m_estimate",
        time_limit: Positive | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.n_rules = n_rules
        self.refiners = refiners
        self.heuristic = heuristic
        self.searcher = searcher
        self.precision_estimator = precision_estimator
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        super().check_parameters()
        with under("refiners"):
            build_all("refiner", self.refiners)
        rule_finder(self.searcher, self.heuristic)

    @property
    def learning_curve_(self) -> pd.DataFrame:
        """The held-out loss and accuracy as the rules grew in number."""
        curve = cast(Ensemble, self._fitted().predictor).learning_curve
        return pd.DataFrame([own.model_dump() for own in curve], columns=list(CurvePoint.model_fields))

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        seen = observations(examples)
        fitting.note(*seen.notes)
        with Threads(self.n_jobs) as threads:
            ensemble = self._boost(seen.rows, seen.scale, fitting, threads)
        if self.n_rules is not None and len(ensemble.rules) < self.n_rules and not fitting.out_of_time():
            fitting.warn(f"The data gave only {len(ensemble.rules)} of the {self.n_rules} rules asked for")
        return ensemble

    def _boost(self, examples: Examples, row_weight: float, fitting: Fitting, threads: Threads) -> Predictor:
        prior = class_prior(examples)
        rules, base, gains = assembly.no_rules(prior)
        curve = [(0, float(entr(prior).sum()), float(prior.max()))]
        settings = self._tuned.for_classes(examples.n_classes, len(examples))
        if search := self._search(examples, settings, threads):
            targets = class_targets(examples)
            members = form_committee(examples, targets, settings, make_rng(self.random_state), threads)
            first = members[0]
            if len(examples) >= settings.min_rows_to_hold_out and len(first.rows) > len(examples):
                fitting.warn(
                    "There are too few groups or times to hold any out, so the evidence is too good."
                )
            growers: list[Any] = threads.map(search.grower, members)
            boosting = Boosting(growers, targets, settings, threads, fitting.out_of_time)
            end = boosting.until_saturated() if self.n_rules is None else boosting.until_count(self.n_rules)
            if boosting.is_cut_short and examples.n_classes > MANY_CLASSES:
                _warn_if_improving(boosting, examples.n_classes, fitting)
            held_weight = sum(float(targets.weights[own.rows[own.n_train :]].sum()) for own in members)
            unit = first.objective.dispersion / (held_weight or 1)
            curve = [(point.rules, point.loss * unit, point.accuracy) for point in boosting.curve]
            if end.rules:
                batch, scale = Batch.joined(boosting.batches[: end.batches]), end.scale / len(members)
                batches, bodies = [tally(batch.votes, examples)], search.bodies(batch)
                rules, base, gains = assembly.assemble(
                    batches,
                    bodies,
                    prior,
                    scale,
                    self._build_precision_estimator(),
                    merge=self.n_rules is None,
                )
                # A rule is counted on its member's rows, which stand for all.
                counted = np.mean([len(member.rows) for member in members])
                row_weight *= float(len(examples) / counted)
        attributes = examples.table.attributes
        shares = dict(
            zip(
                (own.name for own in attributes),
                gain_shares(rules.bodies, gains, attributes).tolist(),
                strict=True,
            )
        )
        stages = [
            CurvePoint(rules=int(size), loss=round(loss, 6), accuracy=min(1, round(right, 6)))
            for size, loss, right in curve
        ]
        rules = attrs.evolve(rules, classes=fitting.classes, importances=shares, row_weight=row_weight)
        return Ensemble.of(rules, base, learning_curve=stages)

    def _predictor_of_release_1(self, state: dict[str, Any]) -> Predictor:
        old = state.pop("_ensemble")
        classes = tuple(map(plain_value, state["classes_"]))
        names = [attribute.name for attribute in state["attributes_"]]
        importances = dict(zip(names, state.pop("feature_importances_").tolist(), strict=True))
        bodies = Bodies(old.conditions, old.bodies)
        rules = PackedRules(bodies, old.labels, old.votes, old.counts, old.expected, classes, importances)
        curve = [CurvePoint(**point) for point in state.pop("learning_curve_").to_dict("records")]
        return Ensemble(rules, Rule((), points=tuple(old.base.tolist())), classes, learning_curve=curve)

    def _search(
        self, examples: Examples, settings: Settings, threads: Threads
    ) -> CompiledSearch | DelegatedSearch | None:
        """None if there is nothing to tell apart, or nothing to test."""
        if np.count_nonzero(examples.class_totals()) < 2:
            return None
        refiners = build_all("refiner", self.refiners)
        if type(build("searcher", self.searcher)) is not SeededRule:
            space = SearchSpace(examples, refiners, max_bins=MAX_BINS, short_thresholds=True)
            return DelegatedSearch(space, rule_finder(self.searcher, self.heuristic))
        columns = encode_columns(examples, refiners, build("heuristic", self.heuristic), settings, threads)
        return CompiledSearch(columns) if columns else None


def _warn_if_improving(boosting: Boosting, n_classes: int, fitting: Fitting) -> None:
    last = boosting.curve[-1]
    halfway = min(boosting.curve, key=lambda point: abs(2 * point.attempts - last.attempts))
    if last.accuracy > halfway.accuracy + _UNFINISHED_GAIN:
        fitting.warn(
            f"With {n_classes:,} classes, the ensemble reached its limit of rules while it was still "
            f"improving: its held-out accuracy rose from {halfway.accuracy:.0%} at {halfway.rules:,} rules to "
            f"{last.accuracy:.0%} at {last.rules:,}. Ask for more with n_rules, or join rare classes."
        )
