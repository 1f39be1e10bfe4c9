"""The rule set as a classifier."""

from typing import Annotated, Any, Self

import attrs
import numpy as np
from annotated_types import Gt, Le

from rulewright.components import build_all
from rulewright.data import Value
from rulewright.data.repeats import Observations, observations
from rulewright.data.splits import trial_folds
from rulewright.errors import ConfigError, DataError
from rulewright.estimator import Fitting, ListClassifier, Pinned, RandomSeed, make_rng
from rulewright.hooks.parameters import Count, NonNegative, OpenShare, Positive, RefinerSpecs
from rulewright.literals import value_text
from rulewright.models import Predictor, Rule
from rulewright.models.rules import Body
from rulewright.pipeline.constraints import Monotonic
from rulewright.search import Examples
from rulewright_learners.growing import READABLE_REFINERS, Grower
from rulewright_learners.rule_set.counting import Tally
from rulewright_learners.rule_set.evidence import Appraisal
from rulewright_learners.rule_set.luck import Luck, tried_luck
from rulewright_learners.rule_set.search import Search, Task
from rulewright_learners.rule_set.settings import SETTINGS

_USUAL_FLOOR = 0.5


class RuleSetClassifier(ListClassifier):
    """Unordered rules for one class, any of which flags a row. It finds as many of that class as it can.

    positive: the class to flag. Of two, the rarer is the default.
    min_precision: the least share of flagged new rows that should be positive; 0.5 if neither limit is given.
    max_share: the largest share of rows to flag.
    min_support: the fewest rows that a rule may add.
    monotonic_cst: {column: 1 or -1}. As that column rises, a row can only become flagged (1), or cease to be (-1).
    pinned: printed rules to keep, as text or a Path. They count among `max_rules`.
    time_limit: seconds after which the best set so far is returned.
    """

    learner_name = "rule_set"
    opens_printed = ("set",)

    def __init__(
        self,
        positive: Value | None = None,
        *,
        min_precision: OpenShare | None = None,
        max_share: Annotated[float, Gt(0), Le(1)] | None = None,
        max_rules: Count = 12,
        max_conditions: Count = 4,
        min_support: NonNegative = 0,
        monotonic_cst: Any = None,
        pinned: Pinned = None,
        refiners: RefinerSpecs = READABLE_REFINERS,
        time_limit: Positive | None = None,
        random_state: RandomSeed = 0,
    ) -> None:
        self.positive = positive
        self.min_precision = min_precision
        self.max_share = max_share
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.min_support = min_support
        self.monotonic_cst = monotonic_cst
        self.pinned = pinned
        self.refiners = refiners
        self.time_limit = time_limit
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        amounts: Any = None,
    ) -> Self:
        """With `amounts`, the set seeks the most value among the positives; its limits stay in cases.

        They are a value a row, or the name of a column of `X`, which rules may test too.
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, times=times, amounts=amounts)

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        if self.positive is None and examples.n_classes > 2:
            raise DataError(
                f"Only binary classification is supported, unless `positive` (--positive) names the class to flag. "
                f"There are {examples.n_classes}: {', '.join(map(value_text, fitting.classes[:10]))}."
            )
        positive, rng = fitting.positive(self.positive, examples), make_rng(self.random_state)
        seen = observations(examples)
        fitting.note(*seen.notes)
        task = self._task(_sample(seen, positive, rng), positive, fitting)
        luck = tried_luck(task, trial_folds(task.grower.examples, SETTINGS.folds, int(rng.integers(2**32))))
        appraisal = Appraisal(task, luck, examples, fitting.classes, positive)
        search = Search(task, task.tally.everything, luck.of_set)
        floor, label = task.min_precision or 0, value_text(fitting.classes[positive])
        if (self.max_share or 1) == 1 and (
            appraisal.assured_precision([()]) >= floor or task.tally.positive.all()
        ):
            share = appraisal.expected([()]).precision
            fitting.warn(
                f"{share:.0%} of all rows are {label}, so flagging every row meets the goal. Ask for more."
            )
            return appraisal.rule_set(task.pinned, [], flag_rest=True)
        bodies = search.run(SETTINGS.rounds)
        if not search.meets_goal():
            bodies = self._best_around_pinned(task, luck.of_set, appraisal)
            fitting.warn(
                f"With the pinned rules the goal cannot be met. The nearest has {appraisal.expected(bodies)}."
            )
        elif not bodies:
            bodies = search.most_precise()
            appraisal = attrs.evolve(appraisal, luck=Luck(*[max(luck.of_set, luck.of_rule)] * 2))
            fitting.warn(self._shortfall(bodies, appraisal, label))
        return appraisal.rule_set(bodies, search.trade_off())

    def _task(self, sample: Observations[Examples], positive: int, fitting: Fitting) -> Task:
        rows = sample.rows
        monotonic = Monotonic.of(self.monotonic_cst, rows.table.attributes)
        fitting.note(*monotonic.sentences(f"The risk of {value_text(fitting.classes[positive])}"))
        for rule in fitting.pinned:
            text = Rule(rule.conditions, fitting.classes[positive if rule.label is None else rule.label])
            if not {rule.label, rule.about} <= {None, positive} or (rule.points or 0) < 0:
                raise ConfigError(
                    f"`{text}` does not flag the class {fitting.classes[positive]!r}.", ("pinned",)
                )
            if monotonic.direction(rule.conditions) not in (0, 1):
                raise ConfigError(
                    f"the pinned rule `{text}` goes against monotonic_cst; for a flag, write `> 0`.",
                    ("pinned",),
                )
        if len(fitting.pinned) > self.max_rules:
            raise ConfigError(
                f"{len(fitting.pinned)} rules are pinned, but max_rules is {self.max_rules}.", ("pinned",)
            )
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        return Task(
            grower=Grower(rows, build_all("refiner", self.refiners), monotonic),
            tally=Tally(rows.labels == positive, weights, sample.variances),
            min_precision=self.min_precision or (None if self.max_share else _USUAL_FLOOR),
            max_share=self.max_share,
            max_rules=self.max_rules,
            max_conditions=self.max_conditions,
            min_support=self.min_support / sample.scale,
            pinned=list(dict.fromkeys(rule.conditions for rule in fitting.pinned)),
            out_of_time=fitting.out_of_time,
        )

    def _best_around_pinned(self, task: Task, luck: float, appraisal: Appraisal) -> list[Body]:
        """Rules that beat the precision so far raise it, until no more do."""
        best = list(task.pinned)
        for _ in range(SETTINGS.rounds if task.min_precision and not task.max_share else 0):
            bodies = Search(task, task.tally.everything, luck).above(appraisal.expected(best).precision)
            if appraisal.expected(bodies).precision <= appraisal.expected(best).precision:
                break
            best = bodies
        return best

    def _shortfall(self, best: list[Body], appraisal: Appraisal, label: str) -> str:
        floor = appraisal.task.min_precision
        goal = f"A precision of {100 * floor:.3g}% cannot be met" if floor else "max_share cannot be met"
        if not best:
            rule = "rule that small" if self.max_share else "rule"
            return f"{goal}: no {rule} finds {label} better than chance, so no row is flagged."
        return (
            f"{goal} on new rows. The best that can is {np.floor(100 * appraisal.assured_precision(best)):.0f}%: "
            "the expected precision of the rule shown, less a margin."
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.positive is not None
        return tags


def _sample(seen: Observations[Examples], positive: int, rng: np.random.Generator) -> Observations[Examples]:
    """The rows in an order of their content. Of very many, a part, in which the negatives may weigh more."""
    examples, rows = seen.rows, seen.rows.order
    chances = np.ones(2)
    if len(rows) > SETTINGS.max_rows:
        is_positive = examples.labels[rows] == positive
        sizes = np.maximum([np.sum(~is_positive), np.sum(is_positive)], 1)
        positives = min(sizes[1], max(SETTINGS.max_rows / 2, SETTINGS.max_rows - sizes[0]))
        chances = np.array([SETTINGS.max_rows - positives, positives]) / sizes
        rows = rows[rng.random(len(rows)) < chances[is_positive.astype(int)]]
    sample = examples.take(rows)
    if chances.min() < 1:
        stands_for = (chances.max() / chances)[(sample.labels == positive).astype(int)]
        sample = attrs.evolve(sample, weights=stands_for * (1 if sample.weights is None else sample.weights))
    dependence = None if seen.dependence is None else seen.dependence[rows]
    return Observations(sample, seen.scale / chances.max(), dependence)
