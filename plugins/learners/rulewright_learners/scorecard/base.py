"""What all scorecard learners share: `SumSelector` learns the rules, and a `CardBuilder` gives them their points."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Any, Self

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from rulewright.conditions import conjunction_text
from rulewright.data import Floats
from rulewright.data.targets import read_numbers
from rulewright.errors import ConfigError
from rulewright.estimator import PinnedRule, RuleRegressor
from rulewright.estimator.inputs import read_observed
from rulewright.models.rules import Body, Rule
from rulewright.outcomes import Predictions, outcome_of
from rulewright_engine.bits import packed
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.scorecards.gaps import columns_where_a_gap_helps
from rulewright_engine.scorecards.reasons import reasons
from rulewright_engine.selection import Problem, Selection, Selector, TrainingSet
from rulewright_learners.scorecard.fitting import (
    drop_unsupported,
    fit_to_labels,
    printed_order,
    round_coefficients,
    shrink,
)
from rulewright_learners.scorecard.search import BOUNDS_BY_DIRECTION, SumSearch, make_terms
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum, Term
from rulewright_learners.scorecard.wording import reword

MaxRules = Annotated[int, Ge(1), Le(100)]
#: The lowest and the highest coefficient of a rule. Each is one number, or an array with one for each total.
Bounds = tuple[Any, Any]
FREE = BOUNDS_BY_DIRECTION[0]


@attrs.define
class CardBuilder:
    """Turns the coefficients of a sum into the points of a scorecard, and the points of pinned rules back.

    As it stands, it builds a card of whole points for a numeric target. A subclass overrides what differs for its
    kind of card.

    Parameters
    ----------
    problem : Problem
        What is being fitted.
    card_type : callable
        A subclass of `Scorecard`, or anything that makes one from the rules and the default rule.
    point_value : float
        What one point adds to the score, on the scale of the loss's link.
    """

    problem: Problem
    card_type: Callable[..., Scorecard]
    point_value: float

    def pinned_bounds(self, rule: PinnedRule) -> Bounds:
        """Translate what follows a pinned rule's THEN.

        Parameters
        ----------
        rule : PinnedRule
            The rule as the user gave it.

        Returns
        -------
        tuple
            Its lowest and its highest coefficient, which are equal if the user fixed its points.

        Raises
        ------
        ConfigError
            If the rule's ending does not suit this kind of card.
        """
        if rule.factor is not None or (rule.points or 0) % 1:
            raise ConfigError(
                f"`{conjunction_text(rule.conditions)}` should end with whole points, as in `THEN +7`.",
                ("pinned",),
            )
        if rule.points is None:
            return FREE
        coefficient = rule.points * self.point_value
        return coefficient, coefficient

    def adapt_to_noise(self, noise: float) -> None:
        """Choose `point_value` before any rounding, if it depends on how well the rules fit. By default it does not.

        Parameters
        ----------
        noise : float
            The variance of the targets around the fitted sum, as a multiple of the loss's own.
        """

    def nearest(self, coefficients: Floats) -> Floats:
        """Round a rule's coefficients.

        Parameters
        ----------
        coefficients : ndarray of shape (n_totals,)
            The coefficients as they were fitted.

        Returns
        -------
        ndarray of shape (n_totals,)
            The nearest coefficients that the card can state.
        """
        return np.rint(coefficients / self.point_value) * self.point_value

    def points(self, coefficients: Floats) -> tuple[float, ...]:
        """Express a rule's coefficients as the card states them.

        Parameters
        ----------
        coefficients : ndarray of shape (n_totals,)
            The coefficients, on the scale of the loss's link.

        Returns
        -------
        tuple
            The rule's `points`.
        """
        return tuple(map(round, coefficients / self.point_value))

    def build(self, rules: tuple[Rule, ...], fitted: FittedSum) -> Scorecard:
        """Make the card.

        Parameters
        ----------
        rules : tuple of Rule
            The rules with their points, in the printed order.
        fitted : FittedSum
            The rounded sum. Its first row of `coefficients` holds the intercepts.

        Returns
        -------
        Scorecard
            The card, without evidence.
        """
        return self.card_type(rules, Rule((), points=self.points(fitted.coefficients[0])))

    def add_evidence(self, card: Scorecard, calibrator: Calibrator, unshrunk: FittedSum) -> Scorecard:
        """State what to expect of each rule, and how the training rows spread over the scores.

        Parameters
        ----------
        card : Scorecard
            What `build` gave.
        calibrator : Calibrator
            It counts the rules, and corrects their figures for the search.
        unshrunk : FittedSum
            The rules as fitted to all training rows, before any shrinking, for evidence that comes from coefficients.

        Returns
        -------
        Scorecard
            The finished card.
        """
        card = card.with_evidence(calibrator.evidence(UncalibratedRules.of(card)))
        examples = calibrator.observed.rows
        is_positive = None if self.problem.positive is None else examples.labels == self.problem.positive
        return card.with_bands(examples.table, calibrator.weights, is_positive)


class SumSelector(Selector):
    """The base of learners whose model is a scorecard.

    A subclass must set `learner_name`, have the parameter `max_rules`, and provide `_card_builder`. Unless its target
    is a class, it also sets `loss`. It may have any other parameter that `Selector` reads. For a numeric target,
    subclass `SumRegressor`.
    """

    max_rules: int
    _needs_trials = False

    @abstractmethod
    def _card_builder(self, problem: Problem) -> CardBuilder:
        """Give a new builder, which knows the kind of card and the worth of its points."""

    def _select(self, training: TrainingSet) -> list[Body]:
        best = SumSearch(training, self._terms(training, []), self.max_rules).run()
        return reword(training, drop_unsupported(training, best))

    def _scores(self, training: TrainingSet, bodies: list[Body]) -> Floats:
        return self._fit_to_sample(training, bodies).scores

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        fitted = self._fit_to_sample(selection.training, selection.bodies)
        builder = self._card_builder(selection.training.problem)
        builder.adapt_to_noise(fitted.noise)
        return UncalibratedRules.of(_make_card(fitted, builder))

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Scorecard:
        """Fit the rules on all rows, shrink and round their coefficients, and make a card of them."""
        training = selection.training
        problem = training.problem
        examples = problem.observed.rows
        terms = [
            term._replace(bits=packed(Rule(term.body).covers(examples.table)))
            for term in self._terms(training, selection.bodies)
        ]
        unshrunk = fit_to_labels(problem, examples, terms, SETTINGS.final_rounds)
        builder = self._card_builder(problem)
        builder.adapt_to_noise(unshrunk.noise)
        rounded = round_coefficients(shrink(unshrunk, training), builder.nearest, calibrator.retention)
        card = builder.add_evidence(_make_card(rounded, builder), calibrator, unshrunk)
        if not card.rules:
            problem.fitting.note(
                "No rule tells more than chance would, so every row gets the same prediction."
            )
        return card

    def _fit_to_sample(self, training: TrainingSet, bodies: list[Body]) -> FittedSum:
        """Fit the pinned rules and these to the labels of the real rows that the search reads."""
        terms = self._terms(training, bodies)
        return fit_to_labels(training.problem, training.problem.sample, terms, SETTINGS.search_rounds)

    def _terms(self, training: TrainingSet, bodies: list[Body]) -> list[Term]:
        """Make terms of the pinned rules, within both their endings and the constraints, and then of these bodies."""
        problem = training.problem
        terms = []
        for rule in problem.fitting.pinned:
            body = rule.conditions
            lowest, highest = self._card_builder(problem).pinned_bounds(rule)
            floor, ceiling = BOUNDS_BY_DIRECTION[problem.constraints.direction(body)]
            lowest = np.maximum(lowest, floor)
            highest = np.minimum(highest, ceiling)
            if np.any(lowest > highest):
                in_force = {"monotonic_cst": self.monotonic_cst, 'missing="worst"': self.missing == "worst"}
                names = " or ".join(name for name in in_force if in_force[name])
                raise ConfigError(
                    f"The pinned rule `{conjunction_text(body)}` goes against {names}.", ("pinned",)
                )
            terms.append(Term(body, training.grower.bits(body), 0.0, lowest, highest, pinned=True))
        return terms + make_terms(training, bodies)


def _make_card(fitted: FittedSum, builder: CardBuilder) -> Scorecard:
    """Make a card without evidence. With classes, a rule's label is the one that its points favour."""
    fitting = builder.problem.fitting
    positive = builder.problem.positive
    rules = []
    for index in printed_order(fitted):
        term = fitted.terms[index]
        coefficients = fitted.coefficients[1 + index]
        label = None
        if positive is not None:
            label = fitting.classes[positive if coefficients[0] >= 0 else 1 - positive]
        elif fitting.classes:
            label = fitting.classes[coefficients.argmax()]
        name = fitting.pinned[index].name if term.pinned else None
        rules.append(
            Rule(term.body, label, pinned=term.pinned, points=builder.points(coefficients), name=name)
        )
    return builder.build(tuple(rules), fitted)


class SumRegressor(SumSelector, RuleRegressor):
    """The base of scorecard learners that predict a number. A subclass provides what `SumSelector` asks for.

    If its outcome kind takes a per-row input, it also has a `fit` that names that input and passes it to `_fit`.
    """

    def score(self, X: Any, y: Any, sample_weight: Any = None, **by_row: Any) -> float:
        """Measure the predictions as the model's outcome kind does, which by default is by R².

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        y : array-like of shape (rows,)
            Their true values.
        sample_weight : array-like of shape (rows,), optional
            Their weights.
        **by_row : array-like or str
            The per-row inputs that `fit` takes. By default they are the columns of the fit.

        Returns
        -------
        float
            The share of the variance, or of the deviance, that the model explains.
        """
        predicted = self.predict(X)
        observed = read_observed(self.model_, X, y, sample_weight, by_row)
        labels = read_numbers(y, len(predicted))
        predictions = Predictions(labels, predicted, weights=observed.weights, inputs=observed.inputs)
        evaluation: Any = outcome_of(self.model_.predictor).evaluate(predictions, self.model_, None)
        return float(evaluation.explained()[0])


class RiskSelector(SumSelector):
    """The base of scorecard learners whose total of points ranks cases by risk, so that it can give reasons."""

    def points(self, X: Any, *, force: bool = False) -> Any:
        """Add up each row's points.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        ndarray of shape (rows,), or (rows, classes) for more than two classes
            The totals, which include any START.
        """
        card: Any
        card, table = self._read(X, force)
        totals = card.totals(table)
        return totals[:, 0] if totals.shape[1] == 1 else totals

    def reasons(self, X: Any, n: int = 4, *, force: bool = False) -> pd.DataFrame:
        """Name the factors on which each row lost points against the average case, the largest first.

        Parameters
        ----------
        X : DataFrame, array or dict
            The cases.
        n : int, default=4
            The most reasons for one case.
        force : bool, default=False
            Go on although a tested column looks misread: it has doubtful gaps, or is on another scale.

        Returns
        -------
        DataFrame
            A row for each reason, with `row` (the case's position in `X`), `rank`, `reason` and `points_lost`.
        """
        model = self._fitted().for_data(X)
        return reasons(model, model.checked_cells(X, force), n)

    def _fit(self, X: Any, y: Any, **by_row: Any) -> Self:
        super()._fit(X, y, **by_row)
        if columns := columns_where_a_gap_helps(self.model_):
            names = ", ".join(columns)
            note = f'Leaving a field blank can improve a score in: {names}. To rule that out, set missing="worst".'
            self.model_ = attrs.evolve(self.model_, notes=(*self.model_.notes, note))
        return self
