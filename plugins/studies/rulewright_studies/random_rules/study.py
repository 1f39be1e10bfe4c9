"""Says which fits the study of RandomRules makes, and puts its report together."""

from typing import Annotated

import attrs
import pandas as pd
from annotated_types import MinLen

from rulewright.components import describe
from rulewright.errors import ConfigError, suggest
from rulewright.experiment import Datasets, Entry, Learners, Run, Study
from rulewright.report import Block, Heading, Report, Text
from rulewright_studies.checks import check_fit_count, require_entries
from rulewright_studies.fits import PlannedFit, run_fits
from rulewright_studies.random_rules import tables
from rulewright_studies.results import encoding_notes, results_file
from rulewright_studies.splitters import RepeatCount, SeparateTest

_SIZES = ("examples", "attributes")


class RandomRulesStudy(Study):
    """Accuracy and time against the numbers of examples and attributes, on generated data.

    Parameters
    ----------
    datasets : list of entries
        Generators with the parameters `examples` and `attributes`. Each entry is one cell of the tables.
    learners : list of entries
        The learners. Those labelled default, fixed and forest are shown beside the published figures.
    repeats : int, default=10
        The number of training sets for a cell. All are tested on one further set of the same size.
    repeats_for : dict of str to int, optional
        Another number of repeats, by a learner's label.
    only_on : dict of str to list of str, optional
        The generators that a learner runs on, by its label. A learner that is not listed runs on all.
    """

    def __init__(
        self,
        datasets: Datasets,
        learners: Learners,
        repeats: RepeatCount = 10,
        repeats_for: dict[str, RepeatCount] | None = None,
        only_on: dict[str, Annotated[list[str], MinLen(1)]] | None = None,
    ) -> None:
        require_entries(datasets=datasets, learners=learners)
        self.datasets = datasets
        self.learners = learners
        self.labels = [learner.label for learner in learners]
        self.repeats = dict.fromkeys(self.labels, repeats) | (repeats_for or {})
        self.only_on = only_on or {}
        self._check_names()
        check_fit_count(len(datasets) * sum(self.repeats.values()))
        self.cells: dict[str, object] = {}
        for entry in datasets:
            cell = _cell_of(entry)
            if cell in self.cells.values():
                raise ConfigError(f"{entry.label} repeats an earlier data set.", entry.keys)
            self.cells[entry.label] = cell

    def run(self, run: Run) -> Report:
        """Make the fits, and report their means beside the published ones."""
        results = self._fit(run)
        cells = tables.cell_means(results, self.cells)
        blocks: list[Block] = [
            Text(self._describe_protocol(run.time_limit), in_terminal=True),
            *encoding_notes(results),
            tables.summary(cells),
            Heading("Accuracy"),
            *tables.grids(cells, "accuracy"),
            Heading("Time"),
            Text("Our times leave out compilation. The report's are from other programs on another machine."),
            *tables.grids(cells, "fit_seconds"),
            *tables.time_plots(cells, self.labels),
        ]
        files = {"results.csv": results_file(results), "cells.csv": cells}
        return Report("RandomRules on synthetic data", blocks, files)

    def _check_names(self) -> None:
        """Check that `repeats_for` and `only_on` name only learners and generators of this experiment."""
        for key, labels in [("repeats_for", self.repeats.keys()), ("only_on", self.only_on.keys())]:
            for label in sorted(labels - self.labels):
                raise ConfigError(
                    f"no learner has the label {label!r}. {suggest(label, self.labels)}", (key, label)
                )
        generators = {entry.spec["use"] for entry in self.datasets}
        for label, names in self.only_on.items():
            for name in sorted(set(names) - generators):
                raise ConfigError(
                    f"no data set uses {name!r}. {suggest(name, generators)}", ("only_on", label)
                )

    def _fit(self, run: Run) -> pd.DataFrame:
        """Fit each cell's first training set, and then the others, unless the first ran out of time."""
        firsts = [
            PlannedFit(dataset, learner, SeparateTest())
            for dataset in self.datasets
            for learner in self.learners
            if learner.label not in self.only_on or dataset.spec["use"] in self.only_on[learner.label]
        ]
        results = run_fits(run, firsts, "First training sets")
        others = [
            attrs.evolve(fit, repeat=repeat)
            for fit, status in zip(firsts, results["status"], strict=True)
            if status != "timeout"
            for repeat in range(1, self.repeats[fit.learner.label])
        ]
        if not others:
            return results
        return pd.concat([results, run_fits(run, others, "Other training sets")], ignore_index=True)

    def _describe_protocol(self, time_limit: float | None) -> str:
        repeats = ", ".join(f"{label} {count}" for label, count in self.repeats.items())
        limit = "" if time_limit is None else f" ({time_limit:g} s for ours)"
        return (
            f"Each cell is a mean over training sets ({repeats}), tested on one further set of the same "
            f"size. X: a fit passed the time limit{limit}. A dash: a fit failed, or there is no such "
            'figure. "Report" is "Evaluation of novel RandomRules methodology on synthetic data" by '
            "Piškorec and Gamberger. It gives no algorithm, so ours is a reconstruction, and its data sets "
            "are other random draws."
        )


def _cell_of(entry: Entry) -> tuple[str, int, int]:
    """Give a data set's function, examples and attributes. With further settings, it is no published function."""
    source = entry.component
    if not source.generated or not all(isinstance(getattr(source, size, None), int) for size in _SIZES):
        raise ConfigError(
            f"this study needs generators with the parameters examples and attributes, and {entry.label} is "
            "not one. Use the study compare for other data.",
            entry.keys,
        )
    function = describe({key: value for key, value in entry.spec.items() if key not in _SIZES})
    return function, source.examples, source.attributes
