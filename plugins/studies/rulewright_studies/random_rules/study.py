"""Which fits the study makes."""

from typing import Annotated

import pandas as pd
from annotated_types import MinLen

from rulewright.components import describe
from rulewright.errors import ConfigError, suggest
from rulewright.experiment import Datasets, Entry, Learners, Run, Study
from rulewright.report import Block, Heading, Report, Text
from rulewright_studies.evaluation import Repeats, SeparateTest
from rulewright_studies.fits import (
    Fit,
    check_fit_count,
    encoding_notes,
    require_entries,
    results_table,
    run_fits,
)
from rulewright_studies.random_rules import tables

_SIZES = ("examples", "attributes")


class RandomRulesStudy(Study):
    """Accuracy and time against the numbers of examples and attributes, on generated data.

    repeats: training sets a cell, all tested on one further set of the same size.
    repeats_for: another number of repeats, by a learner's label.
    only_on: the generators that a learner runs on, by its label. Without an entry it runs on all.
    Learners labelled default, fixed and forest are shown beside the report's figures.
    """

    def __init__(
        self,
        datasets: Datasets,
        learners: Learners,
        repeats: Repeats = 10,
        repeats_for: dict[str, Repeats] | None = None,
        only_on: dict[str, Annotated[list[str], MinLen(1)]] | None = None,
    ) -> None:
        require_entries(datasets=datasets, learners=learners)
        self.datasets, self.learners = datasets, learners
        self.repeats = {learner.label: repeats for learner in learners}
        self.only_on = only_on or {}
        for key, named in [("repeats_for", set(repeats_for or {})), ("only_on", set(self.only_on))]:
            for label in sorted(named - self.repeats.keys()):
                raise ConfigError(
                    f"no learner has the label {label!r}. {suggest(label, self.repeats)}", (key, label)
                )
        self.repeats |= repeats_for or {}
        generators = {entry.spec["use"] for entry in datasets}
        for label, names in self.only_on.items():
            for name in sorted(set(names) - generators):
                raise ConfigError(
                    f"no data set uses {name!r}. {suggest(name, generators)}", ("only_on", label)
                )
        check_fit_count(len(datasets) * sum(self.repeats.values()))
        self.places = pd.DataFrame(map(_place, datasets), columns=["dataset", "function", *_SIZES])
        for index in self.places.index[self.places.duplicated(["function", *_SIZES])]:
            raise ConfigError(f"{datasets[index].label} repeats an earlier data set.", datasets[index].keys)

    def run(self, run: Run) -> Report:
        firsts = [
            Fit(dataset, learner, SeparateTest(), 0, 0)
            for dataset in self.datasets
            for learner in self.learners
            if learner.label not in self.only_on or dataset.spec["use"] in self.only_on[learner.label]
        ]
        results = run_fits(run, firsts, "First training sets")
        # A cell whose first fit ran out of time is X whatever follows.
        others = [
            Fit(fit.dataset, fit.learner, fit.evaluation, repeat, 0)
            for fit, status in zip(firsts, results["status"], strict=True)
            if status != "timeout"
            for repeat in range(1, self.repeats[fit.learner.label])
        ]
        if others:
            results = pd.concat([results, run_fits(run, others, "Other training sets")], ignore_index=True)
        cells = tables.cell_means(results, self.places)
        labels = list(self.repeats)
        blocks: list[Block] = [
            Text(self._protocol(run.time_limit), in_terminal=True),
            *encoding_notes(results),
            tables.summary(cells, labels),
            Heading("Accuracy"),
            *tables.grids(cells, labels, "accuracy"),
            Heading("Time"),
            Text("Our times leave out compilation. The report's are from other programs on another machine."),
            *tables.grids(cells, labels, "fit_seconds"),
            *tables.time_plots(cells, labels),
        ]
        files = {"results.csv": results_table(results), "cells.csv": cells}
        return Report("RandomRules on synthetic data", blocks, files)

    def _protocol(self, time_limit: float | None) -> str:
        repeats = ", ".join(f"{label} {count}" for label, count in self.repeats.items())
        limit = "" if time_limit is None else f" ({time_limit:g} s for ours)"
        return (
            f"Each cell is a mean over training sets ({repeats}), tested on one further set of the same "
            f"size. X: a fit passed the time limit{limit}. A dash: a fit failed, or there is no such "
            'figure. "Report" is "Evaluation of novel RandomRules methodology on synthetic data" by '
            "Piškorec and Gamberger. It gives no algorithm, so ours is a reconstruction, and its data sets "
            "are other random draws."
        )


def _place(entry: Entry) -> tuple[str, str, int, int]:
    """Label, function, examples and attributes. With further settings, a function is not the report's."""
    source = entry.component
    if not source.generated or not all(isinstance(getattr(source, size, None), int) for size in _SIZES):
        raise ConfigError(
            f"this study needs generators with the parameters examples and attributes, and {entry.label} is "
            "not one. Use the study compare for other data.",
            entry.keys,
        )
    function = describe({key: value for key, value in entry.spec.items() if key not in _SIZES})
    return entry.label, function, source.examples, source.attributes
