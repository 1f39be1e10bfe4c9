"""What the scorecards share: all but the unit of their points."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.errors import ConfigError
from rulewright.estimator import Fitting, PinnedRule
from rulewright.models import Predictor, Rule
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.calibration import UncalibratedRules
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.scorecards.reasons import columns_where_a_gap_helps, reasons
from rulewright_engine.selection import Problem, Selector, TrainingSet
from rulewright_engine.selection.distillation import Selection
from rulewright_learners.scorecard.fitting import on_labels, printed_order, terms_of, validated
from rulewright_learners.scorecard.search import Search
from rulewright_learners.scorecard.sums import Sum, Term
from rulewright_learners.scorecard.wording import plainer

MaxRules = Annotated[int, Ge(1), Le(100)]
#: Of a rule's coefficients.
Bounds = tuple[Any, Any]


def fixed(coefficient: Any) -> Bounds:
    """None leaves it free."""
    return (-np.inf, np.inf) if coefficient is None else (coefficient, coefficient)


class SumSelector(Selector):
    _needs_trials: ClassVar[bool] = False

    @abstractmethod
    def _bounds(self, rule: PinnedRule, problem: Problem) -> Bounds: ...

    def _learn(self, examples: Examples, fitting: Fitting) -> Predictor:
        card = super()._learn(examples, fitting)
        if not card.rules:
            fitting.note("No rule tells more than chance would, so every row gets the same prediction.")
        return card

    def _pinned(self, training: TrainingSet) -> list[Term]:
        terms = []
        for rule in training.problem.fitting.pinned:
            (lowest, highest), direction = (
                self._bounds(rule, training.problem),
                training.problem.constraints.direction(rule.conditions),
            )
            lowest = np.maximum(lowest, 0) if direction == 1 else lowest
            highest = np.minimum(highest, 0) if direction == -1 else highest
            if direction is None or np.any(lowest > highest):
                constraint = " or ".join(
                    ["monotonic_cst"] * bool(self.monotonic_cst)
                    + ['missing="worst"'] * (self.missing == "worst")
                )
                raise ConfigError(
                    f"The pinned rule `{conjunction_text(rule.conditions)}` goes against {constraint}.",
                    ("pinned",),
                )
            terms.append(
                Term(
                    rule.conditions, training.grower.bits(rule.conditions), 0.0, lowest, highest, pinned=True
                )
            )
        return terms

    def _select(self, training: TrainingSet) -> list[Body]:
        return plainer(
            training, validated(training, Search(training, self._pinned(training), self.max_rules or 0).run())
        )

    def _on_sample(self, training: TrainingSet, bodies: list[Body]) -> Sum:
        problem, words = training.problem, -(-len(training.problem.sample) // 64)
        terms = [
            term._replace(bits=term.bits[:words])
            for term in (*self._pinned(training), *terms_of(training, bodies))
        ]
        return on_labels(problem, problem.targets(problem.sample), terms, rounds=2)

    def _scores(self, training: TrainingSet, bodies: list[Body]) -> Floats:
        return self._on_sample(training, bodies).scores

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        return uncalibrated_rules(
            self._on_sample(selection.training, selection.bodies), selection.training.problem
        )


class InPoints(SumSelector):
    """A scorecard whose points are its score."""

    def points(self, X: Any, *, force: bool = False) -> Any:
        """Each row's total. With more than two classes there is one for each."""
        predictor, table = self._read(X, force)
        assert isinstance(predictor, Scorecard)
        totals = predictor.totals(table)
        return totals[:, 0] if totals.shape[1] == 1 else totals

    def reasons(self, X: Any, n: int = 4, *, force: bool = False) -> pd.DataFrame:
        """For each row, up to `n` factors on which it lost points against the average case, the largest first.

        The frame has a row for each reason: `row` (the position in X), `rank`, `reason` and `points_lost`.
        """
        model = self._fitted().for_data(X)
        return reasons(model, model.checked_cells(X, force), n)

    def _fit(self, X: Any, y: Any, **by_row: Any) -> Self:
        super()._fit(X, y, **by_row)
        if helping := columns_where_a_gap_helps(self.model_):
            names = ", ".join(helping)
            note = f'Leaving a field blank can improve a score in: {names}. To rule that out, set missing="worst".'
            self.model_ = attrs.evolve(self.model_, notes=(*self.model_.notes, note))
        return self


def uncalibrated_rules(fitted: Sum, problem: Problem) -> UncalibratedRules:
    """In the printed order. A rule speaks for the class that its points favour."""
    order, positive, points = printed_order(fitted), problem.positive, fitted.coefficients[1:]
    labels = [
        int(points[i].argmax()) if positive is None else positive if points[i, 0] >= 0 else 1 - positive
        for i in order
    ]
    pinned = range(len(problem.fitting.pinned))
    return UncalibratedRules(
        [fitted.terms[index].body for index in order], labels * bool(problem.fitting.classes), pinned=pinned
    )


def rules_of(
    uncalibrated: UncalibratedRules, points: Sequence[Sequence[float]], problem: Problem
) -> tuple[Rule, ...]:
    pinned, labels = problem.fitting.pinned, [problem.fitting.classes[label] for label in uncalibrated.labels]
    return tuple(
        Rule(
            body,
            labels[place] if labels else None,
            None,
            place < len(pinned),
            tuple(own),
            pinned[place].name if place < len(pinned) else None,
        )
        for place, (body, own) in enumerate(zip(uncalibrated.bodies, points, strict=True))
    )
