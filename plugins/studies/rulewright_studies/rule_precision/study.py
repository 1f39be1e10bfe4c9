"""Records rules, fits heuristics to the records, and compares the learners that result."""

from collections.abc import Sequence
from typing import Annotated, Any

import pandas as pd
from annotated_types import Ge, Le

from rulewright.components import build
from rulewright.errors import ConfigError
from rulewright.experiment import Datasets, Entry, Heuristics, Learners, Run, Study, Task
from rulewright.hooks.parameters import RefinerSpecs, SearcherSpec
from rulewright.report import Block, Heading, Report, Text
from rulewright.search import DEFAULT_REFINERS
from rulewright_studies.evaluation import CrossValidation, Repeats
from rulewright_studies.fits import (
    all_fits,
    check_fit_count,
    check_kinds,
    encoding_notes,
    require_entries,
    results_table,
    run_fits,
)
from rulewright_studies.rule_precision import figures, fitting, tables
from rulewright_studies.rule_precision.fitting import FitName, Fitted
from rulewright_studies.rule_precision.records import Recorder

_BASIC_HEURISTICS = ("precision", "laplace", "accuracy", "wra", "correlation")
_RIPPERS = ({"use": "ripper", "prune": False, "label": "ripper -P"}, "ripper")


class RulePrecision(Study):
    """How precise are rules on new data, and can a heuristic learn that?

    Heuristics are fitted on `datasets`, and judged on those and on `test_datasets`.
    """

    allows_missing_data = True

    def __init__(
        self,
        datasets: Datasets,
        test_datasets: Datasets = (),
        heuristics: Heuristics = _BASIC_HEURISTICS,
        fits: tuple[FitName, ...] = ("neural_net", "m_estimate", "generalized_m"),
        baselines: Learners = _RIPPERS,
        isometrics: Heuristics = (),
        searcher: SearcherSpec = "best_rule",
        refiners: RefinerSpecs = DEFAULT_REFINERS,
        repeats: Repeats = 5,
        folds: Annotated[int, Ge(2), Le(1000)] = 10,
    ) -> None:
        require_entries(datasets=datasets, heuristics=heuristics)
        self.datasets, self.test_datasets = datasets, test_datasets
        self.heuristics, self.fits = heuristics, list(dict.fromkeys(fits))
        self.baselines, self.isometrics = baselines, isometrics
        self.recorder = Recorder(searcher, refiners, CrossValidation(folds=2, repeats=repeats))
        self.evaluation = CrossValidation(folds)
        fits_a_set = 2 * repeats * len(heuristics) + folds * (len(heuristics) + len(fits) + len(baselines))
        check_fit_count(fits_a_set * (len(datasets) + len(test_datasets)))
        self.learners = []
        for entry in heuristics:
            try:
                self.learners.append(self._covering(entry.label, entry.component))
            except ConfigError as error:
                raise ConfigError(str(error), entry.keys) from error

    def check(self, seed: int) -> None:
        if not self.datasets:
            raise ConfigError(
                "none of these data sets can be had, so there is nothing to fit on.", ("datasets",)
            )
        for entries in ([*self.datasets, *self.test_datasets], [*self.learners, *self.baselines]):
            seen = set()
            for entry in entries:
                if entry.label in seen:
                    raise ConfigError(f"{entry.label!r} is listed twice. Give one a `label`.", entry.keys)
                seen.add(entry.label)
        for entry in [*self.datasets, *self.test_datasets]:
            self.evaluation.check(entry, seed)
            check_kinds(entry, [*self.learners, *self.baselines], seed)

    def run(self, run: Run) -> Report:
        meta = self.recorder.collect(run, "meta sets", self.datasets, self.heuristics)
        held_out = self.recorder.collect(run, "test sets", self.test_datasets, self.heuristics).kept
        kept = meta.kept
        fits = self._fit(run, kept) if len(kept) else []
        learned = {f"{fitted.name} (fitted)": fitted.heuristic() for fitted in fits}
        others = [
            *(self._covering(label, heuristic) for label, heuristic in learned.items()),
            *self.baselines,
        ]
        datasets = [*self.datasets, *self.test_datasets]
        # A fit changes when records that had failed are made up for, and what rests on it must be redone.
        planned = all_fits(datasets, [*self.learners, *others], self.evaluation)
        results = run_fits(run, planned, "Cross-validating", basis=len(kept))

        listed = {"meta sets": self.datasets, "test sets": self.test_datasets}
        groups = {name: _labels(entries) for name, entries in listed.items() if entries}
        blocks: list[Block] = [
            *(Text(f"Ran on {len(names)} {group}: {', '.join(names)}.") for group, names in groups.items()),
            Text("The paper's figures come from its own 27 meta sets and 10 test sets."),
            *self.evaluation.notes(datasets, run),
            *encoding_notes(results),
            Heading("The meta data"),
            Text(f"Each class against the rest, by {self.recorder.splits}. rules.csv holds every record."),
            tables.counts(meta),
        ]
        if len(kept):
            blocks += [
                figures.figure_4(kept),
                *tables.table_2(kept),
                *tables.table_3(kept),
                *figures.figure_5(kept),
            ]
            blocks += [
                Heading("Fitted heuristics"),
                tables.fit_table(fits, kept, held_out if len(held_out) else None),
            ]
        if "neural_net (fitted)" in learned:
            blocks += figures.figures_6_and_7(learned["neural_net (fitted)"])
        drawn = {entry.label: entry.component for entry in [*self.heuristics, *self.isometrics]}
        blocks += [figures.isometrics(drawn | learned), Heading(f"The learners, by {self.evaluation}")]
        blocks += tables.table_4(results, groups)
        if others:
            blocks += tables.table_5(results, groups, _labels(self.learners), _labels(others))
        files: dict[str, Any] = {f"heuristics/{fitted.name}.json": fitted.file_text() for fitted in fits}
        files |= {"rules.csv": meta.records, "results.csv": results_table(results)}
        return Report("Modeling Rule Precision", blocks, files)

    def _fit(self, run: Run, kept: pd.DataFrame) -> list[Fitted]:
        records = kept[fitting.COLUMNS]
        tasks = [
            Task(("heuristic", name, len(kept)), fitting.fit, (name, records, run.seed)) for name in self.fits
        ]
        return [Fitted(**outcome.value) for outcome in run.execute("Fitting heuristics", tasks) if outcome.ok]

    def _covering(self, label: str, heuristic: Any) -> Entry:
        parts = {
            "heuristic": heuristic,
            "searcher": self.recorder.searcher,
            "refiners": self.recorder.refiners,
        }
        return Entry(label, build("learner", {"use": "covering"} | parts), {"use": "covering"}, ())


def _labels(entries: Sequence[Entry]) -> list[str]:
    return [entry.label for entry in entries]
