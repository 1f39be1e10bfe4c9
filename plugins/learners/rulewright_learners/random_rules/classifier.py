"""The estimator."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import pandas as pd
from annotated_types import Ge, Le
from numpy.typing import NDArray
from scipy.special import entr, softmax
from sklearn.utils.validation import check_is_fitted

from rulewright.components import build, build_all, under
from rulewright.conditions import Condition
from rulewright.data import Floats
from rulewright.errors import ConfigError, warn
from rulewright.estimator import RandomSeed, RuleClassifier, make_rng
from rulewright.heuristics import Heuristic
from rulewright.parameters import HeuristicSpec, RefinerSpecs
from rulewright.rules import Rule
from rulewright.search import Examples, Refiner
from rulewright.threads import Threads
from rulewright_learners.random_rules import assembly, printing, storage
from rulewright_learners.random_rules.boosting import Boosting
from rulewright_learners.random_rules.columns import encode_columns
from rulewright_learners.random_rules.ensemble import VOTE_UNIT, Ensemble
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

    _ensemble: Ensemble
    feature_importances_: Floats
    learning_curve_: pd.DataFrame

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
    def rules_(self) -> list[Rule]:
        """All rules, the most useful first. `to_frame()` also has their votes."""
        check_is_fitted(self)
        return self._ensemble.rules(np.arange(len(self._ensemble)), self._class_values())

    def predict(self, X: Any) -> NDArray[Any]:
        table = self._table(X)
        return np.asarray(self.classes_[self._ensemble.scores(table).argmax(axis=1)])

    def predict_proba(self, X: Any) -> Floats:
        """The softmax of the classes' scores."""
        table = self._table(X)
        return np.asarray(softmax(self._ensemble.scores(table) / VOTE_UNIT, axis=1))

    def explain(self, X: Any, top: int = 3) -> pd.DataFrame:
        """For each row: the prediction, its probability, and the `top` rules that voted most for it."""
        if not isinstance(top, int | np.integer) or not 1 <= top <= 1000:
            raise ConfigError(f"top should be a number of rules from 1 to 1000, not {top!r}.", ("top",))
        table = self._table(X)
        scores, strongest = self._ensemble.strongest(table, int(top))
        columns = {
            "prediction": self.classes_[scores.argmax(axis=1)],
            "probability": softmax(scores / VOTE_UNIT, axis=1).max(axis=1),
        }
        rules = printing.rules_frame(
            self._ensemble, np.unique(strongest[strongest >= 0]), self._class_values()
        )
        rules = rules.set_axis(rules["rule"].to_numpy()).astype({"rule": "Int64"})
        for place, indices in enumerate(strongest.T, start=1):
            chosen = rules.reindex(indices)
            for field in ("rule", "conditions", "vote", "expected_precision"):
                columns[f"{field}_{place}"] = chosen[field].array
        return pd.DataFrame(columns, index=X.index if isinstance(X, pd.DataFrame) else None)

    def needed_attributes(self) -> list[str]:
        check_is_fitted(self)
        return list(self._ensemble.attribute_names)

    def size(self) -> tuple[int, int]:
        check_is_fitted(self)
        return len(self._ensemble), int(np.sum(self._ensemble.bodies >= 0))

    def to_frame(self) -> pd.DataFrame:
        """A row for each rule, the most useful first."""
        check_is_fitted(self)
        return printing.rules_frame(self._ensemble, np.arange(len(self._ensemble)), self._class_values())

    def to_sql(self) -> str:
        """One expression that adds up the votes, and predicts as the model does."""
        check_is_fitted(self)
        return printing.ensemble_sql(self._ensemble, self._class_values())

    def _components(self) -> tuple[list[Refiner], Heuristic]:
        with under("refiners"):
            refiners = build_all("refiner", self.refiners)
        with under("heuristic"):
            return refiners, build("heuristic", self.heuristic)

    def _learn(self, examples: Examples) -> None:
        examples = examples.unrolled()
        with Threads(self.n_jobs) as threads:
            self._ensemble, gains, curve = self._boost(examples, threads)
        self.feature_importances_ = assembly.importances(self._ensemble, gains, examples.table)
        self.learning_curve_ = pd.DataFrame(curve, columns=storage.CURVE_COLUMNS).round(6)
        if self.n_rules is not None and len(self._ensemble) < self.n_rules:
            warn(f"The data gave only {len(self._ensemble)} of the {self.n_rules} rules asked for")

    def _boost(self, examples: Examples, threads: Threads) -> tuple[Ensemble, Floats, _Curve]:
        """The ensemble, the gain of each rule, and the learning curve."""
        prior, (refiners, heuristic) = class_prior(examples), self._components()
        several_classes = np.count_nonzero(examples.class_totals()) > 1
        columns = encode_columns(examples, refiners if several_classes else [], heuristic, threads)
        if not columns:
            return assembly.prior_only(prior), np.empty(0), [(0, entr(prior).sum(), prior.max())]
        members = form_committee(examples, columns, make_rng(self.random_state), threads)
        boosting = Boosting(members, prior, score_tables(heuristic, examples), threads)
        end = boosting.until_saturated() if self.n_rules is None else boosting.until_count(self.n_rules)
        curve = [(point.rules, point.loss, point.accuracy) for point in boosting.curve]
        if not end.rules:
            return assembly.prior_only(prior), np.empty(0), curve
        batches, scale = boosting.batches[: end.batches], end.scale / len(members)
        return *assembly.assemble(batches, columns.encoding, prior, scale, merge=self.n_rules is None), curve

    def _conditions(self) -> Iterable[Condition]:
        return self._ensemble.conditions

    def _text(self) -> str:
        return printing.ensemble_text(self._ensemble, self._class_values(), self.target_name_)

    def _html(self) -> str:
        return printing.ensemble_html(self._ensemble, self._class_values())

    def _dump(self) -> dict[str, Any]:
        return storage.dump(
            self._ensemble, self.feature_importances_, self.learning_curve_, self._class_values()
        )

    def _restore(self, stored: dict[str, Any]) -> None:
        restored = storage.restore(stored, self._class_values(), len(self.attributes_))
        self._ensemble, self.feature_importances_, self.learning_curve_ = restored

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_ensemble")
