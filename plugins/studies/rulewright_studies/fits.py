"""Fits learners on splits of data sets: the tasks behind every `results.csv`."""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.base import clone

from rulewright.data.metrics import accuracy
from rulewright.errors import ConfigError
from rulewright.estimator import RuleClassifier
from rulewright.experiment import Entry, Run, Task, derive_seed, timed
from rulewright.experiment.fitting import fit_dataset
from rulewright_studies.evaluation import Evaluation

MEASURES = ["accuracy", "rules", "conditions", "fit_seconds"]
_MAX_FITS = 1_000_000

_MAX_PRINTED_LINES = 40


@attrs.frozen(eq=False)
class Fit:
    """One row of `results.csv`. With `keep_text`, its outcome also holds the printed model."""

    dataset: Entry
    learner: Entry
    evaluation: Evaluation
    repeat: int
    fold: int
    keep_text: bool = False


def check_fit_count(count: int) -> None:
    if count > _MAX_FITS:
        raise ConfigError(f"this makes {count:,} fits, more than the limit of {_MAX_FITS:,}.", ("datasets",))


def all_fits(datasets: Iterable[Entry], learners: Sequence[Entry], evaluation: Evaluation) -> list[Fit]:
    return [
        Fit(dataset, learner, evaluation, repeat, fold, keep_text=repeat == fold == 0)
        for dataset in datasets
        for learner in learners
        for repeat, fold in evaluation.positions()
    ]


def run_fits(run: Run, fits: list[Fit], description: str = "Fitting", basis: int = 0) -> pd.DataFrame:
    """A row for each fit. `results_table` leaves out its column `text`.

    Stored results are used only if they have the same `basis`.
    """
    names = [(fit.dataset.label, fit.learner.label, fit.repeat, fit.fold) for fit in fits]
    tasks = [
        Task(("fit", *name, *([basis] if basis else [])), _measure, (fit, run.seed))
        for name, fit in zip(names, fits, strict=True)
    ]
    outcomes = run.execute(description, tasks)
    frame = pd.DataFrame(names, columns=["dataset", "learner", "repeat", "fold"])
    for measure in MEASURES:
        frame[measure] = np.array([o.value.get(measure) if o.ok else None for o in outcomes], dtype=float)
    frame["status"] = [outcome.status for outcome in outcomes]
    frame["cause"] = [outcome.cause for outcome in outcomes]
    frame["text"] = [outcome.value.get("text", "") if outcome.ok else "" for outcome in outcomes]
    return frame


def results_table(results: pd.DataFrame) -> pd.DataFrame:
    """What goes into `results.csv`."""
    return (
        results.drop(columns="text")
        .round({"fit_seconds": 6})
        .astype({"rules": "Int64", "conditions": "Int64"})
    )


def mean_table(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Data sets by learners. A cell with any fit missing is NaN, since the other folds would not compare."""
    cells = results.groupby(["dataset", "learner"], sort=False)[measure].agg(
        lambda values: values.mean(skipna=False)
    )
    return cells.unstack().reindex(index=results["dataset"].unique(), columns=results["learner"].unique())


def _measure(fit: Fit, seed: int) -> dict[str, Any]:
    train, test = fit.evaluation.split(fit.dataset, seed, fit.repeat, fit.fold)
    model = clone(fit.learner.component)
    if "random_state" not in fit.learner.spec:
        seeded = [name for name in model.get_params() if name.rpartition("__")[2] == "random_state"]
        model.set_params(**dict.fromkeys(seeded, derive_seed(seed, fit.repeat, fit.fold)))
    if isinstance(model, RuleClassifier):
        model.check_parameters()  # the first check in a process is slow, and no part of a fit
    with timed() as timing:
        fit_dataset(model, train)
    if not isinstance(model, RuleClassifier):
        X = test.X[[attribute.name for attribute in train.attributes]]
        return {"accuracy": accuracy(model.predict(X), test.y, test.weights), "fit_seconds": timing.seconds}
    measures = {
        "accuracy": accuracy(model.predict(test.table), test.y, test.weights),
        "fit_seconds": timing.seconds,
    }
    rules, conditions = model.size()
    text = _shortened(str(model)) if fit.keep_text and rules < 5000 else ""
    return measures | {"rules": rules, "conditions": conditions, "text": text}


def _shortened(text: str) -> str:
    *lines, last = text.splitlines()
    if len(lines) > _MAX_PRINTED_LINES:
        lines = [*lines[:_MAX_PRINTED_LINES], f"... and {len(lines) - _MAX_PRINTED_LINES} more lines"]
    return "\n".join([*lines, last])
