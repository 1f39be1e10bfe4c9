"""What all scorecard learners share: `SumSelector` learns the rules, and a `CardBuilder` gives them their points."""

import math
from abc import abstractmethod
from typing import Annotated, Any, Self

import attrs
import numpy as np
import pandas as pd
from annotated_types import Ge, Le

from rulewright.conditions import Equals, conjunction_text
from rulewright.data import Floats
from rulewright.errors import ConfigError
from rulewright.estimator import Fitting, PinnedRule, RuleRegressor, takes_databases
from rulewright.models import Predictor
from rulewright.models.rules import Body
from rulewright.search import Examples
from rulewright_engine.calibration import Calibrator, UncalibratedRules
from rulewright_engine.growing import READABLE_REFINERS
from rulewright_engine.profiles import fill_rare_gaps
from rulewright_engine.scorecards.base import Scorecard
from rulewright_engine.scorecards.bins import bins_frame
from rulewright_engine.scorecards.gaps import columns_where_a_gap_helps
from rulewright_engine.scorecards.reasons import reasons
from rulewright_engine.selection import Problem, Selection, Selector, TrainingSet
from rulewright_learners.scorecard.assembly import make_card
from rulewright_learners.scorecard.builder import CardBuilder
from rulewright_learners.scorecard.fitting import fit_to_labels, shrink
from rulewright_learners.scorecard.number_column import NumberColumn, Ramp
from rulewright_learners.scorecard.prices import Limits
from rulewright_learners.scorecard.search import CardSearch
from rulewright_learners.scorecard.settings import SETTINGS
from rulewright_learners.scorecard.sums import FittedSum
from rulewright_learners.scorecard.terms import BOUNDS_BY_DIRECTION, Term, card_column

__all__ = ["CardBuilder", "SumRegressor", "SumSelector"]

#: Gaps have a bin of their own, so no condition joins them to a range.
CARD_REFINERS = tuple(name for name in READABLE_REFINERS if name != "threshold_or_missing")
MaxInteractions = Annotated[int, Ge(0)]
MaxRules = Annotated[int, Ge(1), Le(100)] | None


class SumSelector(Selector):
    """The base of learners whose model is a scorecard.

    A subclass must set `learner_name` and provide `_card_builder`. Unless its target is a class, it also sets `loss`.
    It may have the parameters below, and any that `Selector` reads. For a numeric target, subclass `SumRegressor`.

    Parameters
    ----------
    max_columns : int, default=12
        The most columns that the card tests.
    max_interactions : int, default=4
        The most rules on two columns.
    slopes : bool, default=True
        Whether a smooth effect may be a slope.
    """

    max_columns: int = 12
    max_interactions: int = 4
    slopes: bool = True
    refiners: Any = CARD_REFINERS
    _needs_trials = False

    @abstractmethod
    def _card_builder(self, problem: Problem) -> CardBuilder:
        """Give a new builder, which knows the kind of card and the worth of its points."""

    def bins(self) -> pd.DataFrame:
        """Give the card as a table, with the figures of the rows on which it was fitted or recounted.

        Returns
        -------
        DataFrame
            A row for each bin, slope or interaction, in the printed order. It has the `column`, the `bin`, its `share`
            of the rows, their mean `outcome`, and the `points`. Two classes add `woe` and `iv`, and a tariff or a
            survival scorecard adds `factor`, `low` and `high`. Those of a slope are for one `step`, and its rows also
            get the points in `start`.
        """
        return bins_frame(self._fitted())

    def _build_problem(self, examples: Examples, fitting: Fitting) -> Problem:
        problem = super()._build_problem(examples, fitting)
        if self.missing == "worst":
            return problem
        # Gaps need enough rows for a bin of their own, also in the sample that the search reads.
        rows = problem.observed.rows
        enough = problem.min_support * len(rows) / len(problem.sample)
        filled = attrs.evolve(problem.observed, rows=fill_rare_gaps(rows, fitting, enough))
        return attrs.evolve(problem, observed=filled) if fitting.fills else problem

    def _select(self, training: TrainingSet) -> list[Body]:
        """A search on soft targets goes on from the one on the labels."""
        shared = training.problem.cache
        searched = self._search(training).run(shared.get("searched"))
        training.cache["searched"] = shared["searched"] = searched
        return [term.body for term in searched.terms if not term.pinned]

    def _scores(self, training: TrainingSet, bodies: list[Body]) -> Floats:
        """The bodies are those of the search on the labels, or all but one of them."""
        if "refitted" not in training.cache:
            searched = training.cache["searched"]
            problem = training.problem
            training.cache["refitted"] = fit_to_labels(
                problem, problem.sample, searched.terms, searched.coefficients, SETTINGS.search_rounds
            )
        fitted: FittedSum = training.cache["refitted"]
        for index, term in enumerate(fitted.terms):
            if not (term.pinned or term.body in bodies):
                return fitted.without_term(index).scores
        return fitted.scores

    def _uncalibrated(self, selection: Selection) -> UncalibratedRules:
        card, _, _ = self._make_card(selection, 1.0)
        return UncalibratedRules.of(card)

    def _finish(self, selection: Selection, calibrator: Calibrator) -> Predictor:
        card, builder, unshrunk = self._make_card(selection, calibrator.retention)
        fitting = builder.problem.fitting
        for name in card.bodies.attribute_names:
            column = card_column(builder.problem, name, self.slopes)
            for value in column.suspected_codes if isinstance(column, NumberColumn) else ():
                code = Equals(name, value)
                has_bin = code in card.bodies.conditions
                advice = "It has its own bin." if has_bin else "If it is no quantity, make it a gap."
                fitting.note(f"`{code}` may be a code: many rows share it, far from the rest. {advice}")
        if not card.rules:
            fitting.note("No rule tells more than chance would, so every row gets the same prediction.")
        return builder.add_evidence(card, calibrator, unshrunk)

    def _make_card(self, selection: Selection, retention: float) -> tuple[Scorecard, CardBuilder, FittedSum]:
        """Fit the terms on all rows, shrink and round their coefficients, and make a card without evidence.

        Learned terms keep the share `retention` of their effect. The last result is the sum before any shrinking.
        """
        training = selection.training
        problem = training.problem
        searched: FittedSum = training.cache.get("searched") or self._search(training).start
        examples = problem.observed.rows
        if searched.n_totals > 1 and len(examples) * searched.n_totals > SETTINGS.max_scores:
            examples = problem.sample
        names = sorted({name for term in searched.terms for name in term.names})
        examples = attrs.evolve(examples, table=examples.table.select(names))
        unshrunk = fit_to_labels(
            problem, examples, searched.terms, searched.coefficients, SETTINGS.final_rounds
        )
        builder = self._card_builder(problem)
        builder.adapt_to_noise(problem.noise(unshrunk.loss, unshrunk.targets, unshrunk.scores))
        distilled = searched.coefficients if training.has_soft_targets else None
        coefficients = shrink(unshrunk, distilled).coefficients
        shares = [1.0, *(1.0 if term.pinned else retention for term in searched.terms)]
        fitted = attrs.evolve(unshrunk, coefficients=(shares * coefficients.T).T)
        card = make_card(fitted, searched.coefficients, examples.table, builder, self.max_rules or math.inf)
        return card, builder, unshrunk

    def _search(self, training: TrainingSet) -> CardSearch:
        limits = Limits(self.max_rules or math.inf, self.max_columns, self.max_interactions, self.slopes)
        return CardSearch(training, self._pinned_terms(training.problem), limits)

    def _pinned_terms(self, problem: Problem) -> list[Term]:
        """Make terms of the pinned rules and of their slopes, within both their endings and the constraints."""
        builder = self._card_builder(problem)
        terms = []
        for rule in problem.fitting.pinned:
            has_only_slope = rule.slope and (rule.points, rule.factor, rule.by_class) == (None, None, None)
            lowest, highest = (0, 0) if has_only_slope else builder.pinned_bounds(rule)
            terms.append(self._constrained(problem, rule, Term(rule.conditions, lowest, highest)))
            if rule.slope and rule.per_step:
                lowest, highest = builder.pinned_bounds(rule.per_step)
                body = (*rule.conditions, Ramp(rule.slope.attribute, rule.slope.low, rule.slope.high))
                terms.append(self._constrained(problem, rule, Term(body, lowest, highest, slope=rule.slope)))
        return terms

    def _constrained(self, problem: Problem, rule: PinnedRule, term: Term) -> Term:
        """Pin a term of this rule, and narrow its bounds to the constraints. One without points suits any."""
        has_points = np.any(term.lowest) or np.any(term.highest)
        floor, ceiling = BOUNDS_BY_DIRECTION[problem.constraints.direction(term.body) if has_points else 0]
        lowest = np.maximum(term.lowest, floor)
        highest = np.minimum(term.highest, ceiling)
        if np.any(lowest > highest):
            in_force = {"monotonic_cst": self.monotonic_cst, 'missing="worst"': self.missing == "worst"}
            names = " or ".join(name for name in in_force if in_force[name])
            raise ConfigError(
                f"The pinned rule `{conjunction_text(rule.conditions)}` goes against {names}.", ("pinned",)
            )
        return attrs.evolve(term, lowest=lowest, highest=highest, pinned=True)


class SumRegressor(SumSelector, RuleRegressor):
    """The base of scorecard learners that predict a number. A subclass provides what `SumSelector` asks for.

    If its outcome kind takes a per-row input, it also has a `fit` that names that input and passes it to `_fit`.
    """


class RiskSelector(SumSelector):
    """The base of scorecard learners whose total of points ranks cases by risk, so that it can give reasons."""

    @takes_databases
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
        """Name the columns on which each row lost points against the average case, the largest loss first.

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
            A row for each reason, with `row` (the case's position in `X`), `rank`, `reason`, `points_lost` and
            `column`. No case has two reasons for one column.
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
