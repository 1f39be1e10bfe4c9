"""The estimator."""

from typing import Annotated, Any, cast

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from scipy.special import entr

from rulewright.components import build, build_all, under
from rulewright.data import Floats
from rulewright.estimator import Fitting, RandomSeed, RuleClassifier, make_rng
from rulewright.heuristics import Heuristic
from rulewright.models.ensemble import CURVE_COLUMNS, Ensemble
from rulewright.models.predictor import shared_gains
from rulewright.parameters import HeuristicSpec, RefinerSpecs
from rulewright.search import Examples, Refiner
from rulewright.threads import Threads
from rulewright_learners.random_rules import assembly
from rulewright_learners.random_rules.boosting import Boosting
from rulewright_learners.random_rules.columns import encode_columns
from rulewright_learners.random_rules.ensemble import from_release_1
from rulewright_learners.random_rules.members import class_prior, form_committee, score_tables

_REFINERS = ("nominal_equality", "nominal_inequality", "numeric_threshold", "difference")

_Curve = list[tuple[int, float, float]]


class RandomRulesClassifier(RuleClassifier):
    """Many short rules, grown at random where the vote so far is wrong. All that match a row vote on it.

    n_rules: exactly this many rules; None stops when the loss on held-out rows no longer falls.
    heuristic: chooses among the conditions drawn, on a sample with P = N = 256.
    n_jobs: threads. They do not change the model.

    After `fit`, `learning_curve_` has the held-out log loss and accuracy against the rules grown, and
    `feature_importances_` each attribute's share in the fall of the training loss.
    """

    learner_name = "random_rules"

    def __init__(
        self,
        n_rules: Annotated[int, Ge(1), Le(10_000_000)] | None = None,
        *,
        refiners: RefinerSpecs = _REFINERS,
        heuristic: HeuristicSpec = "m_estimate",
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.n_rules = n_rules
        self.refiners = refiners
        self.heuristic = heuristic
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        super().check_parameters()
        self._components()

    @property
    def learning_curve_(self) -> pd.DataFrame:
        return pd.DataFrame(cast(Ensemble, self._fitted().predictor).curve, columns=CURVE_COLUMNS)

    def _release_1_predictor(self, state: dict[str, Any]) -> Ensemble:
        return from_release_1(state)

    def _components(self) -> tuple[list[Refiner], Heuristic]:
        with under("refiners"):
            refiners = build_all("refiner", self.refiners)
        with under("heuristic"):
            return refiners, build("heuristic", self.heuristic)

    def _learn(self, examples: Examples, fitting: Fitting) -> Ensemble:
        examples = examples.unrolled()
        with Threads(self.n_jobs) as threads:
            ensemble, gains, curve = self._boost(examples, threads)
        if self.n_rules is not None and len(ensemble) < self.n_rules:
            fitting.warn(f"The data gave only {len(ensemble)} of the {self.n_rules} rules asked for")
        return attrs.evolve(
            ensemble,
            classes=fitting.classes,
            shares=tuple(shared_gains(ensemble.bodies, gains, examples.table.attributes).tolist()),
            curve=tuple(
                (rules, round(float(loss), 6), round(float(right), 6)) for rules, loss, right in curve
            ),
        )

    def _boost(self, examples: Examples, threads: Threads) -> tuple[Ensemble, Floats, _Curve]:
        """The ensemble, the gain of each rule, and the learning curve."""
        prior, (refiners, heuristic) = class_prior(examples), self._components()
        several_classes = np.count_nonzero(examples.class_totals()) > 1
        columns = encode_columns(examples, refiners if several_classes else [], heuristic, threads)
        if not columns:
            return assembly.prior_only(prior, ()), np.empty(0), [(0, entr(prior).sum(), prior.max())]
        members = form_committee(examples, columns, make_rng(self.random_state), threads)
        boosting = Boosting(members, prior, score_tables(heuristic, examples), threads)
        end = boosting.until_saturated() if self.n_rules is None else boosting.until_count(self.n_rules)
        curve = [(point.rules, point.loss, point.accuracy) for point in boosting.curve]
        if not end.rules:
            return assembly.prior_only(prior, ()), np.empty(0), curve
        batches, scale = boosting.batches[: end.batches], end.scale / len(members)
        return *assembly.assemble(batches, columns.encoding, prior, scale, merge=self.n_rules is None), curve
