"""The recommended learner as a classifier."""

from typing import Any, Literal

import attrs
import numpy as np

from rulewright.components import build, build_all
from rulewright.data import Floats, Value
from rulewright.data.frames import match_values
from rulewright.errors import ConfigError, suggest
from rulewright.estimator import Fitting, ListClassifier, RandomSeed, make_rng
from rulewright.models import RuleList
from rulewright.parameters import Count, HeuristicSpecs, Positive, RefinerSpecs, SearcherSpec
from rulewright.search import DEFAULT_REFINERS, Examples
from rulewright.threads import Threads
from rulewright_learners import precision
from rulewright_learners.lists import Draft, finish, rule_finder
from rulewright_learners.rule_list.objectives import Accuracy
from rulewright_learners.rule_list.proposals import Finders
from rulewright_learners.rule_list.search import Recipe
from rulewright_learners.rule_list.strategy import learn_list
from rulewright_learners.rule_list.vetting import vetted


class RuleListClassifier(ListClassifier):
    """A short, accurate rule list, with the precision to expect of each rule.

    rule_cost: size against accuracy. Raise it for fewer and shorter rules; lower it for more.
    max_rules, max_conditions: hard limits on the list, and on each rule.
    class_weight: "balanced", or a weight for each class. It changes the rules, not how their evidence is counted.
    heuristics, searcher, refiners: what proposes the rules that the list is chosen from.
    """

    learner_name = "rule_list"
    opens_printed = RuleList

    def __init__(
        self,
        rule_cost: Positive = 1.0,
        *,
        max_rules: Count | None = None,
        max_conditions: Count | None = 10,
        class_weight: Literal["balanced"] | dict[Any, Positive] | None = None,
        heuristics: HeuristicSpecs = ("wra", "correlation", "m_estimate"),
        searcher: SearcherSpec = "best_rule",
        refiners: RefinerSpecs = DEFAULT_REFINERS,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.rule_cost = rule_cost
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.class_weight = class_weight
        self.heuristics = heuristics
        self.searcher = searcher
        self.refiners = refiners
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        super().check_parameters()
        self._finders()

    def _learn(self, examples: Examples, fitting: Fitting) -> RuleList:
        examples = examples.unrolled()
        class_weights = self._class_weights(examples, fitting.classes)
        objective = Accuracy(class_weights, self.rule_cost)
        rule_list = finish(*vetted(*self._search(examples, objective), examples, objective), fitting.classes)
        weighted = None if self.class_weight is None else tuple(class_weights.tolist())
        return attrs.evolve(rule_list, class_weights=weighted)

    def _search(self, examples: Examples, objective: Accuracy) -> tuple[Draft, list[precision.Check]]:
        with Threads(self.n_jobs) as threads:
            refiners = build_all("refiner", self.refiners)
            recipe = Recipe(self._finders(), refiners, self.max_rules, objective, threads)
            return learn_list(examples, recipe, make_rng(self.random_state))

    def _finders(self) -> Finders:
        searcher = build("searcher", self.searcher)
        # Longer rules are dropped in any case; a searcher that knows the limit need not grow them.
        if self.max_conditions and attrs.has(type(searcher)) and hasattr(searcher, "max_conditions"):
            limit = min(self.max_conditions, searcher.max_conditions or self.max_conditions)
            searcher = attrs.evolve(searcher, max_conditions=limit)
        varied = [rule_finder(searcher, heuristic) for heuristic in build_all("heuristic", self.heuristics)]
        return Finders(varied, rule_finder(searcher, "accuracy"), self.max_conditions)

    def _class_weights(self, examples: Examples, classes: tuple[Value, ...]) -> Floats:
        """Scaled to average one over the training rows."""
        totals, weights = examples.class_totals(), np.ones(examples.n_classes)
        if self.class_weight == "balanced":
            weights = 1 / np.where(totals > 0, totals, totals.max())
        elif isinstance(self.class_weight, dict):
            indices = match_values(list(self.class_weight), classes)
            unknown = [
                label for label, index in zip(self.class_weight, indices, strict=True) if index is None
            ]
            # As in scikit-learn, a surplus label is harmless once every class has its weight.
            if unknown and len(indices) - len(unknown) < len(classes):
                hint = suggest(unknown[0], map(str, classes))
                raise ConfigError(
                    f"class_weight names {unknown[0]!r}, which is not a class. {hint}", ("class_weight",)
                )
            for index, weight in zip(indices, self.class_weight.values(), strict=True):
                if index is not None:
                    weights[index] = weight
        return np.asarray(weights * totals.sum() / (weights @ totals))
