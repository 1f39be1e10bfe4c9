"""Fits learners on splits of data sets: the tasks behind every `results.csv`."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from rulewright.data.targets import class_codes
from rulewright.errors import ConfigError, DataError
from rulewright.experiment import Entry, Run, Task
from rulewright.report import Text
from rulewright_engine.evaluation.fitting import check_kind, fit_dataset, inputs_for, learns_rules
from rulewright_engine.seeds import derive_seed
from rulewright_engine.timing import timed
from rulewright_studies.evaluation import Evaluation
from rulewright_studies.held_out import HeldOut
from rulewright_studies.tuning import Tuning

COSTS = ["rules", "conditions", "fit_seconds"]
_MAX_FITS = 1_000_000
_MAX_PRINTED_LINES = 40
_MAX_PRINTED_RULES = 5000
# What an outcome holds besides its figures, and what stands in where it does not.
_EXTRAS = {"tuned": "", "encoded": "", "text": "", "held_out": None}


@attrs.frozen(eq=False)
class Fit:
    """One row of `results.csv`. Its outcome may also keep the printed model and the held-out predictions."""

    dataset: Entry
    learner: Entry
    evaluation: Evaluation
    repeat: int
    fold: int
    keep_text: bool = False
    keep_predictions: bool = False
    tuning: Tuning = attrs.field(factory=Tuning)


def check_fit_count(count: int) -> None:
    if count > _MAX_FITS:
        raise ConfigError(f"this makes {count:,} fits, more than the limit of {_MAX_FITS:,}.", ("datasets",))


def require_entries(**lists: Sequence[Entry]) -> None:
    for key, entries in lists.items():
        if not entries:
            raise ConfigError(f"{key} needs at least one entry.", (key,))


def check_kinds(dataset: Entry, learners: Sequence[Entry], seed: int) -> None:
    """Refuses what is no estimator, a classifier for a numeric target, and a regressor for classes."""
    for learner in learners:
        for method in ("predict", "get_params"):
            if not hasattr(type(learner.component), method) and not hasattr(learner.component, method):
                raise ConfigError(
                    f"{learner.label} has no method {method}. A learner is a scikit-learn classifier or regressor.",
                    learner.keys,
                )
    for learner in [] if dataset.component.generated else learners:
        try:
            check_kind(learner.component, dataset.component.load(seed))
        except DataError as error:
            raise ConfigError(f"on {dataset.label}, {error}.", learner.keys or dataset.keys) from error


def all_fits(datasets: Iterable[Entry], learners: Sequence[Entry], evaluation: Evaluation) -> list[Fit]:
    return [
        Fit(dataset, learner, evaluation, repeat, fold, keep_text=repeat == fold == 0)
        for dataset in datasets
        for learner in learners
        for repeat, fold in evaluation.positions()
    ]


def run_fits(run: Run, fits: list[Fit], description: str = "Fitting", basis: int | str = 0) -> pd.DataFrame:
    """A row for each fit. Stored results are used only if they have the same `basis`."""
    names = [(fit.dataset.label, fit.learner.label, fit.repeat, fit.fold) for fit in fits]
    tasks = [
        Task(("fit", *name, *([basis] if basis else [])), _measure, (fit, run.seed, run.split_copies))
        for name, fit in zip(names, fits, strict=True)
    ]
    outcomes = run.execute(description, tasks)
    values: list[dict[str, Any]] = [outcome.value if outcome.ok else {} for outcome in outcomes]
    frame = pd.DataFrame(names, columns=["dataset", "learner", "repeat", "fold"])
    for measure in ("accuracy", *COSTS):
        frame[measure] = np.array([value.get(measure) for value in values], dtype=float)
    frame["status"] = [outcome.status for outcome in outcomes]
    frame["cause"] = [outcome.cause for outcome in outcomes]
    return frame.assign(
        **{key: [value.get(key, blank) for value in values] for key, blank in _EXTRAS.items()}
    )


def results_table(results: pd.DataFrame) -> pd.DataFrame:
    """What goes into `results.csv`."""
    unused = [key for key in ("tuned", "encoded") if (results[key] == "").all()]
    return (
        results.drop(columns=["text", "held_out", *unused])
        .round({"fit_seconds": 6})
        .astype({"rules": "Int64", "conditions": "Int64"})
    )


def mean_table(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Data sets by learners. A cell with any fit missing is NaN, since the other folds would not compare."""
    cells = results.groupby(["dataset", "learner"], sort=False)[measure].agg(
        lambda values: values.mean(skipna=False)
    )
    return cells.unstack().reindex(index=results["dataset"].unique(), columns=results["learner"].unique())


def encoding_notes(results: pd.DataFrame) -> list[Text]:
    notes = []
    for learner, own in results[results["encoded"] != ""].groupby("learner", sort=False):
        steps = dict.fromkeys(step for steps in own["encoded"] for step in steps.split(", "))
        names = own["dataset"].unique()
        where = ", ".join(names) if len(names) <= 5 else f"{len(names)} data sets"
        text = f"{learner} could not take {where} as given. From each fold's training rows, it got"
        notes.append(Text(f"{text} {', '.join(steps)}.", in_terminal=True))
    return notes


def _measure(fit: Fit, seed: int, split_copies: bool) -> dict[str, Any]:
    sides = fit.evaluation.split(fit.dataset, seed, (fit.repeat, fit.fold), split_copies)
    own_seed = derive_seed(seed, fit.repeat, fit.fold)

    def fresh(entry: Entry) -> Any:
        model = clone(entry.component)
        if "random_state" not in {*fit.learner.spec, *entry.spec}:
            seeded = [name for name in model.get_params() if name.rpartition("__")[2] == "random_state"]
            model.set_params(**dict.fromkeys(seeded, own_seed))
        # Only printed rules show an estimate, so the other fits skip its trials.
        is_left_open = "estimate_precision" not in {*fit.learner.spec, *entry.spec}
        if not fit.keep_text and is_left_open and "estimate_precision" in model.get_params():
            model.set_params(estimate_precision=False)
        return model

    chosen = fit.learner
    if learns_rules(chosen.component):
        chosen.component.check_parameters()  # the first check in a process is slow, and no part of a fit
    with timed() as timing:
        if chosen.candidates:
            chosen = fit.tuning.choose(chosen.candidates, sides.train, fresh, own_seed)
        model = fit_dataset(fresh(chosen), sides.train)
    found: dict[str, Any] = {"fit_seconds": timing.seconds}
    if fit.keep_predictions:
        held_out = HeldOut.of(model, sides)
        found["held_out"] = held_out.dump()
        if held_out.classes:
            found["accuracy"] = accuracy(held_out.predicted, held_out.labels, held_out.weights)
    else:
        predicted = model.predict(inputs_for(model, sides.test))
        found["accuracy"] = accuracy(predicted, sides.test.y, sides.test.weights)
    if fit.learner.candidates:
        found["tuned"] = chosen.label
    if not learns_rules(model):
        return found | _tree_size(model.estimator) | {"encoded": ", ".join(model.notes)}
    rules, conditions = model.size()
    text = _shortened(str(model)) if fit.keep_text and rules < _MAX_PRINTED_RULES else ""
    return found | {"rules": rules, "conditions": conditions, "text": text}


def _tree_size(model: Any) -> dict[str, int]:
    """A tree of scikit-learn's, as a rule for each leaf with the conditions on its path."""
    if isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        return _tree_size(model[-1] if isinstance(model, Pipeline) else model.best_estimator_)
    if not hasattr(getattr(model, "tree_", None), "compute_node_depths"):
        return {}
    depths = model.tree_.compute_node_depths()[model.tree_.children_left < 0] - 1
    return {"rules": len(depths), "conditions": int(depths.sum())}


def _shortened(text: str) -> str:
    *lines, last = text.splitlines()
    if len(lines) > _MAX_PRINTED_LINES:
        lines = [*lines[:_MAX_PRINTED_LINES], f"... and {len(lines) - _MAX_PRINTED_LINES} more lines"]
    return "\n".join([*lines, last])


def accuracy(predicted: Any, labels: Any, weights: Any) -> float:
    """Give the weighted share of right predictions."""
    guesses, classes = class_codes(predicted, ())
    truths, _ = class_codes(labels, classes)
    return float(np.average(truths == guesses, weights=weights))
