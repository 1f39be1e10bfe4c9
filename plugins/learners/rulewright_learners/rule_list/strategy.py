"""Tries lists on held-out rows, and builds the final one in the way that did best."""

from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np

from rulewright.data import Integers
from rulewright.search import Examples
from rulewright.threads import Threads
from rulewright_learners.lists import Draft
from rulewright_learners.precision import Check
from rulewright_learners.rule_list.objectives import Accuracy
from rulewright_learners.rule_list.search import ListSearch, Recipe
from rulewright_learners.rule_list.settings import SETTINGS
from rulewright_learners.rule_list.trials import Trial, chance_of, lead


def learn_list(examples: Examples, recipe: Recipe, rng: np.random.Generator) -> tuple[Draft, list[Check]]:
    """The list, and the held-out counts of lists like it."""
    sample = _sample(examples, rng)
    if len(sample) < SETTINGS.folds or np.count_nonzero(sample.class_totals()) < 2:
        return Draft([], int(np.argmax(sample.class_totals() * recipe.objective.class_weights))), []
    if len(sample) > SETTINGS.max_rows_for_folds:
        search, trials = _with_holdout(sample, recipe, rng)
    else:
        search, trials = _with_folds(sample, recipe, rng)
    return search.finish(), [trial.check() for trial in trials]


def _with_folds(sample: Examples, recipe: Recipe, rng: np.random.Generator) -> tuple[ListSearch, list[Trial]]:
    small = sample.table.values.size <= SETTINGS.max_cells_for_teacher
    if small:  # such steps are too short to share
        recipe = attrs.evolve(recipe, threads=Threads())
    folds = _fold_numbers(sample, SETTINGS.folds)
    used = range(min(SETTINGS.folds, -(-SETTINGS.folds * SETTINGS.enough_held_out // len(sample))))
    splits = [(sample.take(folds != fold), sample.take(folds == fold)) for fold in used]

    def try_out(
        make: Callable[[Examples, Recipe, np.random.Generator], ListSearch],
    ) -> tuple[float, list[Trial]]:
        paths = []
        for training, held_out in splits:
            search = make(training, recipe, rng)
            search.start(shares=[1])
            search.refine(rounds=1)
            paths.append([Trial(draft, training, held_out) for draft in search.path(SETTINGS.cost_factors)])
        return _choose_cost(paths, recipe.objective)

    (factor, trials), taught = try_out(ListSearch.plain), False
    if small:
        taught_factor, taught_trials = try_out(partial(ListSearch.taught, effort=SETTINGS.effort_of_trials))
        if lead(trials, taught_trials, recipe.objective) < SETTINGS.clear_lead:
            factor, trials, taught = taught_factor, taught_trials, True
    chance = chance_of(trials, recipe.objective, rng)
    if not taught or chance > SETTINGS.surely_signal:
        search = ListSearch.plain(sample, recipe, rng)
        search.start(shares=[1, 0.6])
        if _retreat_on_noise(search, chance):
            return search, []
    if taught:
        search = ListSearch.taught(sample, recipe, rng)
        search.start(shares=[1])
    search.refine(rounds=1)
    search.raise_cost(factor)
    search.refine(rounds=1)
    return search, trials


def _with_holdout(
    sample: Examples, recipe: Recipe, rng: np.random.Generator
) -> tuple[ListSearch, list[Trial]]:
    """The trial list goes on to become the final one."""
    held = _fold_numbers(sample, 6) == 0
    search = ListSearch.plain(sample, recipe, rng)
    search.start(shares=[1, 0.6], held_out=held)
    search.refine(rounds=2)
    training, held_out = sample.take(~held), sample.take(held)
    path = [Trial(draft, training, held_out) for draft in search.path(SETTINGS.cost_factors)]
    factor, trials = _choose_cost([path], recipe.objective)
    if _retreat_on_noise(search, chance_of(trials, recipe.objective, rng)):
        return search, []
    search.use_all_rows()
    search.raise_cost(factor)
    search.refine(rounds=2)
    return search, trials


def _retreat_on_noise(search: ListSearch, chance: float) -> bool:
    """Where the trials show no signal, leaves the search with only those rules that are beyond chance."""
    if chance <= SETTINGS.surely_signal:
        return False
    sound = search.beyond_chance()
    if sound and chance <= SETTINGS.perhaps_signal:
        return False
    search.start_anew(sound)
    return True


def _choose_cost(paths: Sequence[Sequence[Trial]], objective: Accuracy) -> tuple[float, list[Trial]]:
    """The highest cost whose lists did best, if that is clearly better than the user's own."""
    steps = [list(trials) for trials in zip(*paths, strict=True)]
    earned = [sum(trial.earnings(objective).sum() for trial in trials) for trials in steps]
    best = max(range(len(steps)), key=lambda step: (earned[step], step))
    chosen = best if lead(steps[best], steps[0], objective) >= SETTINGS.clear_lead else 0
    return SETTINGS.cost_factors[chosen], steps[chosen]


def _sample(examples: Examples, rng: np.random.Generator) -> Examples:
    """The rows in random order; of very many, a part."""
    rows = rng.permutation(examples.order)
    if len(rows) <= SETTINGS.max_rows:
        return examples.take(rows)
    share, sizes = SETTINGS.max_rows / len(rows), np.bincount(examples.labels, minlength=examples.n_classes)
    chances = np.maximum(share, np.minimum(1, SETTINGS.rows_of_rare_class / np.maximum(sizes, 1)))
    sample = examples.take(rows[rng.random(len(rows)) < chances[examples.labels[rows]]])
    if np.all(chances[sizes > 0] == share):
        return sample
    weights = share / chances[sample.labels] * (1 if sample.weights is None else sample.weights)
    return attrs.evolve(sample, weights=weights)


def _fold_numbers(sample: Examples, folds: int) -> Integers:
    """Stratified folds of rows that are in random order."""
    numbers = np.empty(len(sample), dtype=np.int64)
    numbers[np.argsort(sample.labels, kind="stable")] = np.arange(len(sample)) % folds
    return numbers
