"""The recommended learner as a classifier."""

from typing import Any, Literal

import attrs
import numpy as np

from rulewright.components import build, build_all
from rulewright.data import Floats, Value
from rulewright.data.repeats import Observations, observations
from rulewright.data.targets import class_index
from rulewright.data.values import match_values
from rulewright.errors import ConfigError
from rulewright.estimator import Fitting, ListClassifier, RandomSeed, make_rng
from rulewright.hooks.parameters import (
    Count,
    HeuristicSpecs,
    NonNegative,
    Positive,
    RefinerSpecs,
    SearcherSpec,
)
from rulewright.models import Predictor
from rulewright.models.matching import first_match
from rulewright.pipeline.constraints import Monotonic
from rulewright.pipeline.pinned import Pinned
from rulewright.runtime.threads import Threads
from rulewright.search import Examples
from rulewright_learners.growing import READABLE_REFINERS
from rulewright_learners.lists import Draft, rule_finder
from rulewright_learners.rule_list.finishing import Finisher, check_of, drafted
from rulewright_learners.rule_list.objectives import Accuracy, Probability
from rulewright_learners.rule_list.recipe import Finders, Recipe
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.strategy import Aim, Strategy

_REFINERS = (*READABLE_REFINERS, "like_difference")
_HEURISTICS = ("wra", "correlation", "m_estimate")
# In the search, a class weight of 0 is this share of the largest.
_LEAST_CLASS_WEIGHT = 1e-9


class RuleListClassifier(ListClassifier):
    """A short rule list, with the precision or the risk to expect of each rule.

    rule_cost: size against fit. Raise it for fewer and shorter rules; lower it for more.
    objective: "accuracy" gives each rule a label. "probability" keeps any rule that changes the risk, and states
        that risk. "auto" takes "probability" for two classes that overlap much.
    positive: the class that rules speak of, out of two. By default the rarer one.
    max_rules, max_conditions: hard limits on the list, and on each rule.
    min_support: the fewest rows that a rule may decide.
    class_weight: "balanced", or a weight for each class. It changes what is predicted, not the evidence.
    monotonic_cst: columns with 1 or -1. The probability of `positive`, or else of the last class, may only
        rise (1) or fall (-1) as the column rises.
    pinned: rules in the printed syntax, or their file. They stay as they are, at the top.
    refiners: the kinds of condition.
    heuristics, searcher: if either is given, they propose the rules, in place of the quicker built-in search.
    time_limit: in seconds. The fit then ends with the best list so far.
    """

    learner_name = "rule_list"
    opens_printed = ("list",)

    def __init__(
        self,
        rule_cost: Positive = 1.0,
        *,
        objective: Aim = "auto",
        positive: Value | None = None,
        max_rules: Count | None = None,
        max_conditions: Count | None = 10,
        min_support: NonNegative = 0,
        class_weight: Literal["balanced"] | dict[Any, NonNegative] | None = None,
        monotonic_cst: Any = None,
        pinned: Pinned = None,
        heuristics: HeuristicSpecs = None,
        searcher: SearcherSpec = None,
        refiners: RefinerSpecs = _REFINERS,
        time_limit: Positive | None = None,
        n_jobs: int | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.rule_cost = rule_cost
        self.objective = objective
        self.positive = positive
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.class_weight = class_weight
        self.monotonic_cst = monotonic_cst
        self.pinned = pinned
        self.heuristics = heuristics
        self.searcher = searcher
        self.refiners = refiners
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def check_parameters(self) -> None:
        super().check_parameters()
        self._finders()

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        seen = observations(examples)
        fitting.note(*seen.notes)
        finisher, draft = self._search(seen, fitting)
        weights = None if self.class_weight is None else self._class_weights(seen.rows, fitting.classes)
        return finisher.rule_list(finisher.vetted(draft), weights)

    def _search(self, seen: Observations[Examples], fitting: Fitting) -> tuple[Finisher, Draft]:
        """The rules for the rows that no pinned rule takes."""
        rows = seen.rows
        if fitting.pinned:
            rows = rows.take(first_match([rule.conditions for rule in fitting.pinned], rows.table) < 0)
        with Threads(self.n_jobs) as threads:
            recipe = self._recipe(seen, fitting, threads)
            if np.count_nonzero(rows.class_totals()) < 2:
                totals = (rows if len(rows) else seen.rows).class_totals()
                objective = Probability(recipe) if self.objective == "probability" else Accuracy(recipe)
                return Finisher(seen, objective, [], fitting), Draft([], int(totals.argmax()))
            aim = self.objective
            if aim == "auto" and rows.n_classes == 2 and any(rule.label is None for rule in fitting.pinned):
                aim = "probability"
            outcome = Strategy(rows, recipe, make_rng(self.random_state)).learn(aim)
            checks = [check_of(trial, outcome.objective) for trial in outcome.trials]
            return Finisher(seen, outcome.objective, checks, fitting), drafted(
                outcome.selection, outcome.objective
            )

    def _recipe(self, seen: Observations[Examples], fitting: Fitting, threads: Threads) -> Recipe:
        rows, weights = seen.rows, self._class_weights(seen.rows, fitting.classes)
        spare = int(np.interp(rows.n_classes, (2, SETTINGS.classes_for_most_rules), SETTINGS.max_rules))
        max_rules = self.max_rules or spare + rows.n_classes + len(fitting.pinned)
        if len(fitting.pinned) > max_rules:
            raise ConfigError(
                f"max_rules is {max_rules}, but {len(fitting.pinned)} rules are pinned.", ("max_rules",)
            )
        positive, totals = self._positive(rows, fitting), rows.class_totals() * weights
        return Recipe(
            rule_cost=self.rule_cost,
            max_rules=max_rules - len(fitting.pinned),
            max_conditions=self.max_conditions or 2 * len(rows.table.attributes),
            min_support=self.min_support / seen.scale,
            class_weights=np.maximum(weights, _LEAST_CLASS_WEIGHT * weights.max()),
            positive=positive,
            plain=int(np.where(np.arange(rows.n_classes) == positive, -1, totals).argmax()),
            monotonic=self._monotonic(rows, fitting, positive),
            refiners=build_all("refiner", self.refiners),
            finders=self._finders(),
            threads=threads,
            out_of_time=fitting.out_of_time,
        )

    def _positive(self, rows: Examples, fitting: Fitting) -> int:
        """Of two classes that are about even it is the last, such as 1, True or "yes"."""
        totals = rows.class_totals()
        if self.positive is None and len(totals) == 2 and totals.min() >= SETTINGS.even_share * totals.sum():
            return 1
        return fitting.positive(self.positive, rows)

    def _monotonic(self, rows: Examples, fitting: Fitting, positive: int) -> Monotonic:
        monotonic = Monotonic.of(self.monotonic_cst, rows.table.attributes, rows.n_classes)
        if not monotonic:
            return monotonic
        meant = rows.n_classes - 1 if self.positive is None else positive
        fitting.note(*monotonic.sentences(f"The probability of {fitting.classes[meant]}"))
        for rule in fitting.pinned:
            sign = 0 if rule.label is None else 1 if rule.label == meant else -1
            if (direction := monotonic.direction(rule.conditions)) is None or direction * sign < 0:
                text = " AND ".join(map(str, rule.conditions))
                raise ConfigError(f"the pinned rule `IF {text}` goes against monotonic_cst.", ("pinned",))
        return (
            monotonic
            if meant == positive
            else Monotonic({a: -trend for a, trend in monotonic.trends.items()})
        )

    def _finders(self) -> Finders | None:
        if self.searcher is None and self.heuristics is None:
            return None
        searcher = build("searcher", "best_rule" if self.searcher is None else self.searcher)
        # Longer rules are dropped in any case; a searcher that knows the limit need not grow them.
        if self.max_conditions and attrs.has(type(searcher)) and hasattr(searcher, "max_conditions"):
            limit = min(self.max_conditions, searcher.max_conditions or self.max_conditions)
            searcher = attrs.evolve(searcher, max_conditions=limit)
        heuristics = build_all("heuristic", _HEURISTICS if self.heuristics is None else self.heuristics)
        return Finders([rule_finder(searcher, own) for own in heuristics], rule_finder(searcher, "accuracy"))

    def _class_weights(self, examples: Examples, classes: tuple[Value, ...]) -> Floats:
        """Scaled to average one over the training rows."""
        totals, weights = examples.class_totals(), np.ones(examples.n_classes)
        if self.class_weight == "balanced":
            weights = 1 / np.where(totals > 0, totals, totals.max())
        elif isinstance(self.class_weight, dict):
            indices = match_values(list(self.class_weight), classes)
            # As in scikit-learn, a surplus label is harmless once every class has its weight.
            is_complete = len(set(indices) - {None}) == len(classes)
            for index, (label, weight) in zip(indices, self.class_weight.items(), strict=True):
                if index is not None or not is_complete:
                    weights[class_index(label, classes, "class_weight")] = weight
        if not weights @ totals:
            raise ConfigError("class_weight is 0 for every class that has rows.", ("class_weight",))
        return np.asarray(weights * totals.sum() / (weights @ totals))
