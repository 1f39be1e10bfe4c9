"""Fits learners on splits of data sets. These are the tasks behind every `results.csv`."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from rulewright.experiment import Entry, Run, Task
from rulewright_engine.evaluation.fitting import fit_dataset, learns_rules
from rulewright_engine.seeds import derive_seed
from rulewright_engine.timing import timed
from rulewright_studies.held_out import dump_predictions, predict_held_out
from rulewright_studies.results import MEASURES
from rulewright_studies.scoring import score
from rulewright_studies.splitters import Splitter
from rulewright_studies.tuning import Tuning

#: A printed model is cut to this many lines, and a model of this many rules is not printed.
_MAX_PRINTED_LINES = 40
_MAX_PRINTED_RULES = 5000


@attrs.frozen(eq=False)
class PlannedFit:
    """One learner on one split of one data set, which gives one row of `results.csv`.

    Attributes
    ----------
    dataset, learner : Entry
        What is fitted to what.
    splitter : Splitter
        How the data set is split.
    repeat, fold : int
        Which of those splits this is.
    keep_text, keep_predictions : bool
        Whether the result also holds the printed model, and the predictions for the test rows.
    tuning : Tuning
        How to choose among the learner's candidates, if it has any.
    """

    dataset: Entry
    learner: Entry
    splitter: Splitter
    repeat: int = 0
    fold: int = 0
    keep_text: bool = False
    keep_predictions: bool = False
    tuning: Tuning = attrs.Factory(Tuning)

    def measure(self, seed: int, split_copies: bool) -> dict[str, Any]:
        """Fit and test the learner, in a worker. Gives those columns of `run_fits` that apply."""
        split = self.splitter.split(self.dataset, seed, self.repeat, self.fold, split_copies)
        fit_seed = derive_seed(seed, self.repeat, self.fold)
        result: dict[str, Any] = {}
        chosen = self.learner
        if learns_rules(chosen.component):
            chosen.component.check_parameters()  # the first check in a process is slow, and no part of a fit
        with timed() as timing:
            if chosen.candidates:
                learners = [self._new_learner(candidate, fit_seed) for candidate in chosen.candidates]
                chosen = chosen.candidates[self.tuning.choose(learners, split.train, fit_seed)]
                result["tuned"] = chosen.label
            model = fit_dataset(self._new_learner(chosen, fit_seed), split.train)
        result["fit_seconds"] = timing.seconds

        predictions = predict_held_out(model, split, with_scores=self.keep_predictions)
        if self.keep_predictions:
            result["held_out"] = dump_predictions(predictions)
        if predictions.classes:
            result["accuracy"] = score(predictions, "accuracy")
        if not learns_rules(model):
            return result | _tree_size(model.estimator) | {"encoded": ", ".join(model.notes)}
        result["rules"], result["conditions"] = model.size()
        if self.keep_text and result["rules"] < _MAX_PRINTED_RULES:
            result["text"] = _shorten(str(model))
        return result

    def _new_learner(self, entry: Entry, seed: int) -> Any:
        """Clone an entry's learner, and fill in the settings that the experiment file leaves open."""
        learner = clone(entry.component)
        for name in learner.get_params():
            part, _, setting = name.rpartition("__")  # a teacher and the steps of a pipeline are seeded too
            spec = {**self.learner.spec, **entry.spec}
            if setting in spec or (isinstance(spec.get(part), dict) and setting in spec[part]):
                continue
            if setting == "random_state":
                learner.set_params(**{name: seed})
            elif name == "estimate_precision" and not self.keep_text:
                learner.set_params(estimate_precision=False)  # only printed rules show it
        return learner


def plan_fits(
    datasets: Sequence[Entry], learners: Sequence[Entry], splitter: Splitter, **options: Any
) -> list[PlannedFit]:
    """Plan each learner on each split of each data set. `options` are further attributes of the fits."""
    return [
        PlannedFit(dataset, learner, splitter, repeat, fold, keep_text=repeat == fold == 0, **options)
        for dataset in datasets
        for learner in learners
        for repeat, fold in np.ndindex(splitter.repeats, splitter.folds)
    ]


def run_fits(run: Run, fits: list[PlannedFit], description: str, basis: int | str = 0) -> pd.DataFrame:
    """Run the fits as tasks.

    Parameters
    ----------
    run : Run
        It executes the tasks.
    fits : list of PlannedFit
        What to fit.
    description : str
        The label of the progress bar.
    basis : int or str, optional
        A further part of each task's key. A stored result is used only if it has the same.

    Returns
    -------
    DataFrame
        A row for each fit, with the columns of `results.csv`, the printed model under "text", and the stored
        predictions under "held_out".
    """
    names = [(fit.dataset.label, fit.learner.label, fit.repeat, fit.fold) for fit in fits]
    key_end = [basis] if basis else []
    tasks = [
        Task(("fit", *name, *key_end), fit.measure, (run.seed, run.split_copies))
        for name, fit in zip(names, fits, strict=True)
    ]
    outcomes = run.execute(description, tasks)
    values = [outcome.value or {} for outcome in outcomes]
    results = pd.DataFrame(names, columns=["dataset", "learner", "repeat", "fold"])
    results[MEASURES] = pd.DataFrame(values, columns=MEASURES, dtype=float)
    results[["status", "cause"]] = [(outcome.status, outcome.cause) for outcome in outcomes]
    for column in ("tuned", "encoded", "text"):
        results[column] = [value.get(column, "") for value in values]
    results["held_out"] = [value.get("held_out") for value in values]
    return results


def _tree_size(estimator: Any) -> dict[str, int]:
    """Count a tree of scikit-learn's as a rule for each leaf, with the conditions on its path. Others have no size."""
    if isinstance(estimator, Pipeline):
        return _tree_size(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return _tree_size(estimator.best_estimator_)
    tree: Any = getattr(estimator, "tree_", None)
    if not hasattr(tree, "compute_node_depths"):
        return {}
    leaf_depths = tree.compute_node_depths()[tree.children_left < 0] - 1
    return {"rules": len(leaf_depths), "conditions": int(leaf_depths.sum())}


def _shorten(text: str) -> str:
    """Cut a long printed model short, but keep its last line, which is the default rule."""
    lines = text.splitlines()
    if hidden := lines[_MAX_PRINTED_LINES:-1]:
        lines[_MAX_PRINTED_LINES:-1] = [f"... and {len(hidden)} more lines"]
    return "\n".join(lines)
