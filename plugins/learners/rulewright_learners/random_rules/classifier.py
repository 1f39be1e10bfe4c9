"""The estimator of the RandomRules ensemble."""

from typing import Annotated, Any, cast

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from scipy.special import entr

from rulewright.components import build, build_all
from rulewright.data.tables import RepeatsMeaning
from rulewright.data.values import plain_value
from rulewright.estimator import Fitting, RandomSeed, RuleClassifier, make_rng
from rulewright.hooks.parameters import (
    HeuristicSpec,
    Positive,
    PrecisionEstimatorSpec,
    RefinerSpecs,
    SearcherSpec,
)
from rulewright.models import Predictor, Rule
from rulewright.models.matching import Bodies
from rulewright.models.predictor import gain_shares
from rulewright.runtime.threads import Threads
from rulewright.search import Examples, SearchSpace
from rulewright_engine.boosting.boosting import Boosting, Checkpoint
from rulewright_engine.boosting.kernels import RuleBatch
from rulewright_engine.boosting.settings import MANY_CLASSES
from rulewright_engine.finders import rule_finder
from rulewright_engine.growing.columns import MAX_BINS
from rulewright_engine.rows.observations import observations
from rulewright_learners.random_rules.assembly import assemble, class_prior
from rulewright_learners.random_rules.committee import class_targets, form_committee
from rulewright_learners.random_rules.compiled_search import CompiledSearch
from rulewright_learners.random_rules.delegated_search import DelegatedSearch
from rulewright_learners.random_rules.seeded_rule import SeededRule
from rulewright_learners.random_rules.settings import SETTINGS
from rulewright_outcomes.votes.ensemble import CurvePoint, Ensemble
from rulewright_outcomes.votes.packed import PackedRules

_REFINERS = ("nominal_equality", "nominal_inequality", "numeric_threshold", "difference")


class RandomRulesClassifier(RuleClassifier):
    """Many short rules, grown at random where the vote so far is wrong. All that match a row vote on it.

    Use it when accuracy matters more than a model that fits on a page. A committee of up to six members boosts the
    log loss, each on its own folds of the rows, and the model is their average.

    Parameters
    ----------
    n_rules : int, optional
        Grow exactly this many rules, equal ones included. By default growth stops when the loss on held-out rows
        no longer falls, and equal rules are joined.
    refiners : str, dict, Refiner or a list of them
        They offer the conditions. The default is `=` and `!=` on categories, and bounds on numbers and on the
        differences of two numbers.
    heuristic : str, dict or Heuristic, default="m_estimate"
        Chooses among the drawn conditions, on a sample of 256 positive and 256 negative rows.
    searcher : str, dict or callable, default="seeded_rule"
        Finds each rule on that sample. The default is compiled into the ensemble, and is by far the fastest.
    precision_estimator : str, dict or PrecisionEstimator, default="optimism"
        Estimates each rule's precision on new rows. It changes no vote.
    repeats : {"auto", "observations", "counts", "copies"}, default="auto"
        How much evidence equal rows and weights are. With "observations" each row is one case, with "counts" each is
        as many cases as its weight, and with "copies" equal rows are one case. "auto" guesses, and notes its guess.
    time_limit : float, optional
        Seconds, after which the rules so far are kept.
    n_jobs : int, optional
        The number of threads, of which each member can use one. They do not change the model.
    random_state : int, RandomState or None, default=0
        The seed of the folds and of all draws.

    Attributes
    ----------
    rules_ : list of Rule
        The rules, with those that lowered the training loss most first.
    learning_curve_ : DataFrame
        The held-out log loss and accuracy against the number of rules grown.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share in the fall of the training loss.
    classes_ : ndarray
        The classes.
    model_ : Model
        The fitted model as an immutable value.
    n_features_in_ : int
        The number of columns at the fit.
    feature_names_in_ : ndarray of str
        Their names, if they had any.
    """

    learner_name = "random_rules"

    def __init__(
        self,
        n_rules: Annotated[int, Ge(1), Le(10_000_000)] | None = None,
        *,
        refiners: RefinerSpecs = _REFINERS,
        heuristic: HeuristicSpec = "m_estimate",
        searcher: SearcherSpec = "seeded_rule",
        precision_estimator: PrecisionEstimatorSpec = "optimism",
        repeats: RepeatsMeaning = "auto",
        time_limit: Positive | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.n_rules = n_rules
        self.refiners = refiners
        self.heuristic = heuristic
        self.searcher = searcher
        self.precision_estimator = precision_estimator
        self.repeats = repeats
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        """Raise a `ConfigError` for a wrong parameter, or for a heuristic that the searcher does not accept."""
        super().check_parameters()
        rule_finder(self.searcher, self.heuristic)

    @property
    def learning_curve_(self) -> pd.DataFrame:
        """The held-out `loss` and `accuracy` against the number of `rules` grown, with a row for each round."""
        curve = cast(Ensemble, self._fitted().predictor).learning_curve
        return pd.DataFrame(map(dict, curve), columns=list(CurvePoint.model_fields))

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        observed = observations(examples)
        fitting.note(*observed.notes)
        with Threads(self.n_jobs) as threads:
            ensemble = self._boost(observed.rows, observed.scale, fitting, threads)
        if self.n_rules is not None and len(ensemble.rules) < self.n_rules and not fitting.out_of_time():
            fitting.warn(f"The data gave only {len(ensemble.rules)} of the {self.n_rules} rules asked for")
        return ensemble

    def _boost(self, examples: Examples, row_weight: float, fitting: Fitting, threads: Threads) -> Predictor:
        """Learn the ensemble from examples in which a weight of 1 stands for `row_weight` of the user's rows."""
        settings = SETTINGS.for_classes(examples.n_classes, len(examples))
        search = self._make_search(examples, settings.margin, threads)
        prior = class_prior(examples)
        if search is None:
            return _without_rules(
                examples, row_weight, fitting, [_curve_point(0, entr(prior).sum(), prior.max())]
            )

        targets = class_targets(examples)
        members = form_committee(examples, targets, settings, make_rng(self.random_state), threads)
        is_unsplit = len(members[0].rows) > len(examples)
        if is_unsplit and len(examples) >= settings.min_rows_to_hold_out:
            fitting.warn("There are too few groups or times to hold any out, so the evidence is too good.")
        boosting = Boosting(members, search.make_grower, targets, threads, fitting.out_of_time)
        end = boosting.run_until_count(self.n_rules) if self.n_rules else boosting.run_until_saturated()
        if boosting.is_cut_short and examples.n_classes > MANY_CLASSES:
            _warn_if_improving(boosting.checkpoints, fitting)

        held_out_weight = sum(float(targets.weights[member.held_out].sum()) for member in members)
        loss_unit = members[0].loss.dispersion / (held_out_weight or 1)
        curve = [
            _curve_point(point.n_rules, point.loss * loss_unit, point.accuracy)
            for point in boosting.checkpoints
        ]
        if not end.n_rules:
            return _without_rules(examples, row_weight, fitting, curve)

        batch = RuleBatch.join(boosting.batches[: end.n_batches])
        rules, shifts, gains = assemble(
            batch,
            search.decode(batch.bodies),
            examples,
            end.scale / len(members),
            self._build_precision_estimator(),
            merge=self.n_rules is None,
        )
        attributes = examples.table.attributes
        shares = gain_shares(rules.bodies, gains, attributes).tolist()
        importances = {attribute.name: share for attribute, share in zip(attributes, shares, strict=True)}
        # A rule is counted on its member's rows, which stand for all.
        seen_share = float(np.mean([len(member.rows) for member in members]) / len(examples))
        if seen_share < 1:
            fitting.note(
                f"Each rule was counted on {seen_share:.0%} of the rows, and its support is scaled up."
            )
        row_weight /= seen_share
        rules = attrs.evolve(rules, classes=fitting.classes, importances=importances, row_weight=row_weight)
        return Ensemble.of(rules, np.log(prior) + shifts, learning_curve=curve)

    def _make_search(
        self, examples: Examples, margin: float, threads: Threads
    ) -> CompiledSearch | DelegatedSearch | None:
        """Give the search for this searcher, or None if there are no classes to tell apart or no columns to test."""
        if np.count_nonzero(examples.class_totals()) < 2:
            return None
        refiners = build_all("refiner", self.refiners)
        if type(build("searcher", self.searcher)) is not SeededRule:
            space = SearchSpace(examples, refiners, max_bins=MAX_BINS, short_thresholds=True)
            return DelegatedSearch(space, rule_finder(self.searcher, self.heuristic))
        search = CompiledSearch(examples, refiners, build("heuristic", self.heuristic), margin, threads)
        return search if search.columns.sizes.size else None

    def _predictor_of_release_1(self, state: dict[str, Any]) -> Predictor:
        old = state.pop("_ensemble")
        classes = tuple(map(plain_value, state["classes_"]))
        names = [attribute.name for attribute in state["attributes_"]]
        importances = dict(zip(names, state.pop("feature_importances_").tolist(), strict=True))
        bodies = Bodies(old.conditions, old.bodies)
        rules = PackedRules(bodies, old.labels, old.votes, old.counts, old.expected, classes, importances)
        curve = [CurvePoint(**point) for point in state.pop("learning_curve_").to_dict("records")]
        return Ensemble(rules, Rule((), points=tuple(old.base.tolist())), classes, learning_curve=curve)


def _curve_point(n_rules: int, loss: float, accuracy: float) -> CurvePoint:
    return CurvePoint(rules=n_rules, loss=round(float(loss), 6), accuracy=round(float(accuracy), 6))


def _without_rules(
    examples: Examples, row_weight: float, fitting: Fitting, curve: list[CurvePoint]
) -> Predictor:
    """Make the ensemble that predicts the shares of the classes for every row."""
    empty = np.empty(0, np.int64)
    counts = np.empty((0, examples.n_classes))
    importances = dict.fromkeys(examples.table.positions, 0.0)
    rules = PackedRules(
        Bodies.of([]), empty, empty, counts, np.empty(0), fitting.classes, importances, row_weight
    )
    return Ensemble.of(rules, np.log(class_prior(examples)), learning_curve=curve)


def _warn_if_improving(checkpoints: list[Checkpoint], fitting: Fitting) -> None:
    """Warn if the second half of the attempts still raised the held-out accuracy much."""
    last = checkpoints[-1]
    halfway = min(checkpoints, key=lambda point: abs(2 * point.n_attempts - last.n_attempts))
    if last.accuracy > halfway.accuracy + SETTINGS.unfinished_gain:
        fitting.warn(
            f"With {len(fitting.classes):,} classes, the ensemble reached its limit of rules while it was still "
            f"improving: its held-out accuracy rose from {halfway.accuracy:.0%} at {halfway.n_rules:,} rules to "
            f"{last.accuracy:.0%} at {last.n_rules:,}. Ask for more with n_rules, or join rare classes."
        )
