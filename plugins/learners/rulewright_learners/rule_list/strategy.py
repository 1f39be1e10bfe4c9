"""Tries lists on held-out rows, and builds the final one in the way that did best."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import attrs
import numpy as np

from rulewright.data import Mask
from rulewright.data.splits import trial_folds
from rulewright.search import Examples
from rulewright_learners.rule_list import teacher
from rulewright_learners.rule_list.idle import without_idle_conditions
from rulewright_learners.rule_list.objectives import Accuracy, ListObjective, Probability
from rulewright_learners.rule_list.recipe import Recipe
from rulewright_learners.rule_list.sampling import sample
from rulewright_learners.rule_list.search import ListSearch
from rulewright_learners.rule_list.selection import Selection
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.thresholds import polished
from rulewright_learners.rule_list.trials import Fold, Trial, earnings, errors, lead, lead_over_chance

Aim = Literal["auto", "accuracy", "probability"]


@attrs.frozen(eq=False)
class Way:
    """One way to build a list, and its trials. `search` is the last trial's."""

    objective: ListObjective
    taught: bool = False
    cost_factor: float = 1
    trials: Sequence[Trial] = ()
    search: ListSearch | None = None


@attrs.frozen(eq=False)
class Outcome:
    selection: Selection
    objective: ListObjective
    trials: Sequence[Trial] = ()


class Strategy:
    """On small data, each trial starts from scratch. On large data, the one trial goes on to become the list."""

    def __init__(self, examples: Examples, recipe: Recipe, rng: np.random.Generator) -> None:
        self._rows, self._recipe, self._rng = sample(examples), recipe, rng
        self._small = max(self._rows.total_weight, len(self._rows) / 5) <= SETTINGS.max_rows_for_folds
        self._used: Mask | None = None

    def learn(self, aim: Aim) -> Outcome:
        way = self._choose_way(aim)
        search = way.search if self._recipe.out_of_time() or not self._small else None
        if way.trials and isinstance(way.objective, Accuracy) and not self._recipe.out_of_time():
            signal = lead_over_chance(way.trials, self._recipe.class_weights)
            if signal < SETTINGS.surely_signal:
                plain = search or self._search(self._rows, Way(way.objective))
                sound = plain.beyond_chance()
                if not sound or signal < SETTINGS.perhaps_signal:
                    plain.start_anew(sound)
                    return Outcome(polished(plain.selection), way.objective)
        if search:
            search.run(way.objective.effort.last_rounds, way.cost_factor)
        else:
            search = self._search(self._rows, way)
        selection = polished(search.selection)
        if way.taught:
            selection = without_idle_conditions(selection, len(self._rows))
        return Outcome(selection, way.objective, way.trials)

    def _choose_way(self, aim: Aim) -> Way:
        if aim == "probability":
            return self._try(Way(Probability(self._recipe)))
        labels = self._way_of_labels()
        if aim == "accuracy" or self._recipe.out_of_time() or not self._classes_overlap(labels.trials):
            return labels
        risks = self._try(Way(Probability(self._recipe)))
        if self._recipe.out_of_time():
            return labels
        own, others = (errors(way.trials, self._recipe.class_weights) for way in (labels, risks))
        far_fewer = own.sum() < SETTINGS.errors_of_risks * others.sum()
        return labels if far_fewer and lead(others - own, labels.trials) >= SETTINGS.clear_lead else risks

    def _way_of_labels(self) -> Way:
        """Taught, unless the real rows alone do clearly better. If they trail in one fold, they get no other."""
        plain = Way(Accuracy(self._recipe))
        if not (self._small and self._folds and teacher.can_teach(self._rows)):
            return self._try(plain)
        plain = self._with_trials(plain, self._folds[:1])
        if self._recipe.out_of_time():
            return plain
        taught = self._try(Way(plain.objective, True, self._noise_factor(plain.trials)))
        if self._recipe.out_of_time():
            return plain
        if not self._is_ahead(self._at_best_cost(plain).trials, taught.trials[:1], SETTINGS.first_lead):
            return taught
        plain = self._try(plain)
        is_whole = len(plain.trials) == len(taught.trials)
        return plain if is_whole and self._is_better(plain.trials, taught.trials) else taught

    def _noise_factor(self, trials: Sequence[Trial]) -> float:
        """What a condition can gain by chance grows with the square root of the errors that are left."""
        wrong = errors(trials, np.ones(self._rows.n_classes)).sum() / sum(
            trial.weights.sum() for trial in trials
        )
        rows_a_class = min(
            self._rows.total_weight / np.count_nonzero(self._rows.class_totals()), SETTINGS.rows_a_class
        )
        return float(
            np.clip(np.sqrt(wrong * rows_a_class / SETTINGS.errors_a_class), *SETTINGS.noise_factors)
        )

    def _classes_overlap(self, trials: Sequence[Trial]) -> bool:
        """So much that a label says little, and a risk says more."""
        if self._rows.n_classes != 2 or not trials:
            return False
        weights = self._recipe.class_weights
        of_guessing = (sum(trial.fold.held_out.class_totals() for trial in trials) * weights).min()
        limit = np.interp(
            np.log(self._rows.total_weight), np.log(SETTINGS.errors_left_rows), SETTINGS.errors_left
        )
        return bool(errors(trials, weights).sum() > limit * of_guessing)

    def _try(self, way: Way) -> Way:
        return self._at_best_cost(self._with_trials(way, self._folds[len(way.trials) :]))

    def _with_trials(self, way: Way, folds: Sequence[Fold]) -> Way:
        trials, search = list(way.trials), way.search
        for fold in folds:
            if search and self._recipe.out_of_time():
                break
            if self._small:
                search = self._search(fold.training, way, is_trial=True)
            else:
                search = ListSearch(self._rows, self._rows, way.objective, self._rng)
                search.run(way.objective.effort.rounds, used=self._used)
            trials.append(Trial.of(search.selection, fold))
        return attrs.evolve(way, trials=trials, search=search)

    def _at_best_cost(self, way: Way) -> Way:
        # The cost of risks allows for chance already, but not for rules that fade or hold in some groups alone.
        tunes_cost = (
            isinstance(way.objective, Accuracy)
            or self._rows.times is not None
            or self._rows.groups is not None
        )
        steps = [trials := way.trials]
        while (
            tunes_cost
            and not self._recipe.out_of_time()
            and len(steps) <= SETTINGS.doublings
            and any(trial.selection.now.members for trial in steps[-1])
            and not self._is_ahead(trials, steps[-1], SETTINGS.hopeless_lead)
        ):
            steps.append([trial.dearer() for trial in steps[-1]])
        best = max(range(len(steps)), key=lambda step: (sum(t.earnings.sum() for t in steps[step]), step))
        chosen = best if self._is_better(steps[best], trials) else 0
        return attrs.evolve(way, cost_factor=way.cost_factor * 2**chosen, trials=steps[chosen])

    @staticmethod
    def _is_ahead(first: Sequence[Trial], second: Sequence[Trial], standard_errors: float) -> bool:
        return lead(earnings(first) - earnings(second), first) >= standard_errors

    def _search(self, real: Examples, way: Way, is_trial: bool = False) -> ListSearch:
        rows, effort = real, way.objective.effort
        if way.taught:
            share = SETTINGS.teacher_of_trials if is_trial else 1
            rows = teacher.with_made_rows(real, self._recipe.class_weights, share, self._rng)
        search = ListSearch(real, rows, way.objective, self._rng)
        search.run(effort.trial_rounds if is_trial else effort.rounds, way.cost_factor)
        return search

    def _is_better(self, first: Sequence[Trial], second: Sequence[Trial]) -> bool:
        if not first:
            return False
        own, others = (
            sum(len(body) for t in trials for body in t.selection.bodies()) for trials in (first, second)
        )
        needed = SETTINGS.lead_of_shorter if own < 0.7 * others else SETTINGS.clear_lead
        return self._is_ahead(first, second, needed)

    @cached_property
    def _folds(self) -> list[Fold]:
        """One holdout is enough of large data, so no seed picks it, and the list is the same for all seeds."""
        parts, seed = (
            (SETTINGS.folds, int(self._rng.integers(2**32))) if self._small else (SETTINGS.holdout_parts, 0)
        )
        folds: list[Fold] = []
        for training, held_out in trial_folds(self._rows, parts, seed):
            folds.append(Fold(self._rows.take(training), self._rows.take(held_out)))
            self._used = np.isin(self._rows.rows(), training, kind="table")
            if (
                not self._small
                or sum(fold.held_out.total_weight for fold in folds) >= SETTINGS.enough_held_out
            ):
                break
        return folds
