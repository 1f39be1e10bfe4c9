"""Tries lists on held-out rows, and builds the final one in the way that did best."""

from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np

from rulewright.data import Floats, Integers
from rulewright.search import Examples
from rulewright.threads import Threads
from rulewright_learners.lists import Draft
from rulewright_learners.precision import Check
from rulewright_learners.rule_list.builder import Builder, Recipe
from rulewright_learners.rule_list.trials import Trial, chance_of, lead

# Up to these sizes, trial lists are built from scratch in folds, and a teacher is tried.
_MAX_ROWS_FOR_FOLDS = 4000
_MAX_CELLS_FOR_TEACHER = 300_000
# A list is built on a sample of this many rows at most, in which a rare class keeps up to the second number.
_MAX_ROWS, _ROWS_OF_RARE_CLASS = 200_000, 2000

_FOLDS = 3
_ENOUGH_HELD_OUT = 600
_EFFORT_OF_TRIALS = 0.5
_COST_FACTORS = (1, 2, 4, 8, 16)
# A trial must lead by this many standard errors to overrule the teacher, or the user's cost.
_CLEAR_LEAD = 1.5
# Trials this unlikely on noise show signal: by themselves, and if some single rule is beyond chance too.
_SURELY_SIGNAL, _PERHAPS_SIGNAL = 0.001, 0.05


def learn_list(examples: Examples, recipe: Recipe, rng: np.random.Generator) -> tuple[Draft, list[Check]]:
    """The list, and the held-out counts of lists like it."""
    sample = _sample(examples, rng)
    if len(sample) < _FOLDS or np.count_nonzero(sample.class_totals()) < 2:
        return Draft([], int(np.argmax(sample.class_totals() * recipe.class_weights))), []
    if len(sample) > _MAX_ROWS_FOR_FOLDS:
        builder, trials = _with_holdout(sample, recipe, rng)
    else:
        builder, trials = _with_folds(sample, recipe, rng)
    return builder.finish(), [trial.check() for trial in trials]


def _with_folds(sample: Examples, recipe: Recipe, rng: np.random.Generator) -> tuple[Builder, list[Trial]]:
    small = sample.table.values.size <= _MAX_CELLS_FOR_TEACHER
    if small:  # such steps are too short to share
        recipe = attrs.evolve(recipe, threads=Threads())
    folds = _fold_numbers(sample, _FOLDS)
    used = range(min(_FOLDS, -(-_FOLDS * _ENOUGH_HELD_OUT // len(sample))))
    splits = [(sample.take(folds != fold), sample.take(folds == fold)) for fold in used]

    def try_out(
        make: Callable[[Examples, Recipe, np.random.Generator], Builder],
    ) -> tuple[float, list[Trial]]:
        paths = []
        for training, held_out in splits:
            builder = make(training, recipe, rng)
            builder.start(shares=[1])
            builder.refine(rounds=1)
            paths.append([Trial(draft, training, held_out) for draft in builder.path(_COST_FACTORS)])
        return _choose_cost(paths, recipe.class_weights)

    (factor, trials), taught = try_out(Builder.plain), False
    if small:
        taught_factor, taught_trials = try_out(partial(Builder.taught, effort=_EFFORT_OF_TRIALS))
        if lead(trials, taught_trials, recipe.class_weights) < _CLEAR_LEAD:
            factor, trials, taught = taught_factor, taught_trials, True
    chance = chance_of(trials, recipe.class_weights, rng)
    if not taught or chance > _SURELY_SIGNAL:
        builder = Builder.plain(sample, recipe, rng)
        builder.start(shares=[1, 0.6])
        if _retreat_on_noise(builder, chance):
            return builder, []
    if taught:
        builder = Builder.taught(sample, recipe, rng)
        builder.start(shares=[1])
    builder.refine(rounds=1)
    builder.raise_cost(factor)
    builder.refine(rounds=1)
    return builder, trials


def _with_holdout(sample: Examples, recipe: Recipe, rng: np.random.Generator) -> tuple[Builder, list[Trial]]:
    """The trial list goes on to become the final one."""
    held = _fold_numbers(sample, 6) == 0
    builder = Builder.plain(sample, recipe, rng)
    builder.start(shares=[1, 0.6], held_out=held)
    builder.refine(rounds=2)
    training, held_out = sample.take(~held), sample.take(held)
    path = [Trial(draft, training, held_out) for draft in builder.path(_COST_FACTORS)]
    factor, trials = _choose_cost([path], recipe.class_weights)
    if _retreat_on_noise(builder, chance_of(trials, recipe.class_weights, rng)):
        return builder, []
    builder.use_all_rows()
    builder.raise_cost(factor)
    builder.refine(rounds=2)
    return builder, trials


def _retreat_on_noise(builder: Builder, chance: float) -> bool:
    """Where the trials show no signal, leaves the builder with only those rules that are beyond chance."""
    if chance <= _SURELY_SIGNAL:
        return False
    sound = builder.beyond_chance()
    if sound and chance <= _PERHAPS_SIGNAL:
        return False
    builder.start_anew(sound)
    return True


def _choose_cost(paths: Sequence[Sequence[Trial]], class_weights: Floats) -> tuple[float, list[Trial]]:
    """The highest cost whose lists did best, if that is clearly better than the user's own."""
    steps = [list(trials) for trials in zip(*paths, strict=True)]
    earned = [sum(trial.earnings(class_weights).sum() for trial in trials) for trials in steps]
    best = max(range(len(steps)), key=lambda step: (earned[step], step))
    chosen = best if lead(steps[best], steps[0], class_weights) >= _CLEAR_LEAD else 0
    return _COST_FACTORS[chosen], steps[chosen]


def _sample(examples: Examples, rng: np.random.Generator) -> Examples:
    """The rows in random order; of very many, a part."""
    rows = rng.permutation(examples.order)
    if len(rows) <= _MAX_ROWS:
        return examples.take(rows)
    share, sizes = _MAX_ROWS / len(rows), np.bincount(examples.labels, minlength=examples.n_classes)
    chances = np.maximum(share, np.minimum(1, _ROWS_OF_RARE_CLASS / np.maximum(sizes, 1)))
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
