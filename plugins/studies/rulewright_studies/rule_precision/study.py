"""Records rules, fits heuristics to the records, and compares the learners that result."""

from collections.abc import Sequence
from itertools import starmap
from typing import Annotated, Any

import pandas as pd
from annotated_types import Ge, Le

from rulewright.components import build
from rulewright.errors import ConfigError
from rulewright.experiment import Datasets, Entry, Heuristics, Learners, Run, Study, Task
from rulewright.hooks.parameters import RefinerSpecs, SearcherSpec
from rulewright.report import Block, Heading, Report, Text
from rulewright.search import DEFAULT_REFINERS
from rulewright_studies.checks import check_fit_count, check_learners, require_entries
from rulewright_studies.fits import plan_fits, run_fits
from rulewright_studies.results import encoding_notes, results_file
from rulewright_studies.rule_precision import figures, tables
from rulewright_studies.rule_precision.fitting import ARGUMENTS, FitName, FittedHeuristic, fit_heuristic
from rulewright_studies.rule_precision.records import Recorder
from rulewright_studies.splitters import RepeatCount, RepeatedFolds


class RulePrecision(Study):
    """How precise are rules on new data, and can a heuristic learn that?

    This is the study of J. Fürnkranz, "Modeling Rule Precision". It records the training and test coverage of many
    rules, fits heuristics that predict the test precision, and cross-validates covering learners that use them.
    Data sets that cannot be had are left out.

    Parameters
    ----------
    datasets : list of entries
        The paper's meta sets, to whose rules the heuristics are fitted. The learners are compared on them too.
    test_datasets : list of entries, optional
        Further sets, on which the fitted heuristics and the learners are only judged.
    heuristics : list of entries, default: precision, laplace, accuracy, wra and correlation
        The heuristics that produce the recorded rules. Each is also compared as a learner.
    fits : list of str, default: neural_net, m_estimate and generalized_m
        What to fit. Beyond the paper's three, there are networks on the counts alone (counts_net), with the class
        prior (prior_net), and also with the rule's length and the size of the data (context_net). lookahead_net has
        the inputs of prior_net, and predicts the precision of the final rule that a prefix grows into.
    baselines : list of entries, default: RIPPER without and with pruning
        Further learners for Tables 4 and 5.
    isometrics : list of entries, optional
        Further heuristics whose isometrics are drawn.
    searcher : str or dict, default="best_rule"
        The search for one rule, in recording and in the covering learners.
    refiners : list of str or dict, default: those of the covering learner
        The kinds of condition that this search tries.
    repeats : int, default=5
        The repeats of the 2-fold cross-validation that records rules.
    folds : int, default=10
        The folds of the cross-validation that compares the learners.
    """

    allows_missing_data = True

    def __init__(
        self,
        datasets: Datasets,
        test_datasets: Datasets = (),
        heuristics: Heuristics = ("precision", "laplace", "accuracy", "wra", "correlation"),
        fits: tuple[FitName, ...] = ("neural_net", "m_estimate", "generalized_m"),
        baselines: Learners = ({"use": "ripper", "prune": False, "label": "ripper -P"}, "ripper"),
        isometrics: Heuristics = (),
        searcher: SearcherSpec = "best_rule",
        refiners: RefinerSpecs = DEFAULT_REFINERS,
        repeats: RepeatCount = 5,
        folds: Annotated[int, Ge(2), Le(1000)] = 10,
    ) -> None:
        require_entries(datasets=datasets, heuristics=heuristics)
        self.datasets = datasets
        self.test_datasets = test_datasets
        self.heuristics = heuristics
        self.fits = list(dict.fromkeys(fits))
        self.baselines = baselines
        self.isometrics = isometrics
        self.recorder = Recorder(searcher, refiners, RepeatedFolds(folds=2, repeats=repeats))
        self.splitter = RepeatedFolds(folds)
        fits_per_set = 2 * repeats * len(heuristics) + folds * (len(heuristics) + len(fits) + len(baselines))
        check_fit_count(fits_per_set * (len(datasets) + len(test_datasets)))
        self.learners = []
        for entry in heuristics:
            try:
                self.learners.append(self._covering_learner(entry.label, entry.component))
            except ConfigError as error:
                raise ConfigError(str(error), entry.keys) from error

    def check(self, seed: int) -> None:
        """Check that there are data sets, that no label stands twice, and that the learners and folds suit them."""
        if not self.datasets:
            raise ConfigError(
                "none of these data sets can be had, so there is nothing to fit on.", ("datasets",)
            )
        datasets = [*self.datasets, *self.test_datasets]
        learners = [*self.learners, *self.baselines]
        for entries in (datasets, learners):
            seen = set()
            for entry in entries:
                if entry.label in seen:
                    raise ConfigError(f"{entry.label!r} is listed twice. Give one a `label`.", entry.keys)
                seen.add(entry.label)
        for entry in datasets:
            self.splitter.check(entry, seed)
            check_learners(entry, learners, seed)

    def run(self, run: Run) -> Report:
        """Record, fit and compare, and report each table and figure beside the paper's."""
        meta = self.recorder.collect(run, "meta sets", self.datasets, self.heuristics)
        test_meta = self.recorder.collect(run, "test sets", self.test_datasets, self.heuristics)
        kept = meta.kept
        fits = _fit_heuristics(run, self.fits, kept) if len(kept) else []
        learned = {f"{fitted.name} (fitted)": fitted.heuristic() for fitted in fits}
        others = [*starmap(self._covering_learner, learned.items()), *self.baselines]
        datasets = [*self.datasets, *self.test_datasets]
        planned = plan_fits(datasets, self.learners + others, self.splitter)
        # A heuristic changes when records that had failed are made up for, and what rests on it must be redone.
        results = run_fits(run, planned, "Cross-validating", basis=len(kept))

        groups = {"meta sets": _labels(self.datasets)}
        if self.test_datasets:
            groups["test sets"] = _labels(self.test_datasets)
        blocks: list[Block] = [
            *(
                Text(f"Ran on {len(labels)} {group}: {', '.join(labels)}.")
                for group, labels in groups.items()
            ),
            Text("The paper's figures come from its own 27 meta sets and 10 test sets."),
            *self.splitter.notes(datasets, run),
            *encoding_notes(results),
            Heading("The meta data"),
            Text(f"Each class against the rest, by {self.recorder.splitter}. rules.csv holds every record."),
            tables.record_counts(meta),
        ]
        if len(kept):
            blocks += [
                figures.figure_4(kept),
                *tables.table_2(kept),
                *tables.table_3(kept),
                *figures.figure_5(kept),
            ]
            blocks += [Heading("Fitted heuristics"), tables.fit_table(fits, kept, test_meta.kept)]
        if "neural_net (fitted)" in learned:
            blocks += figures.figures_6_and_7(learned["neural_net (fitted)"])
        listed = {entry.label: entry.component for entry in [*self.heuristics, *self.isometrics]}
        blocks += [figures.isometrics(listed | learned), Heading(f"The learners, by {self.splitter}")]
        blocks += tables.table_4(results, groups)
        if others:
            blocks += tables.table_5(results, groups, _labels(self.learners), _labels(others))
        files = {f"heuristics/{fitted.name}.json": fitted.file_text() for fitted in fits}
        files |= {"rules.csv": meta.records, "results.csv": results_file(results)}
        return Report("Modeling Rule Precision", blocks, files)

    def _covering_learner(self, label: str, heuristic: Any) -> Entry:
        """Make the learner that searches as the recorder does, with this heuristic."""
        spec = {"use": "covering"}
        parts = {
            "heuristic": heuristic,
            "searcher": self.recorder.searcher,
            "refiners": self.recorder.refiners,
        }
        return Entry(label, build("learner", spec | parts), spec, ())


def _fit_heuristics(run: Run, names: list[FitName], kept: pd.DataFrame) -> list[FittedHeuristic]:
    """Fit each kind of heuristic as a task, and give those that succeeded."""
    records = kept[[*ARGUMENTS, "test_precision", "final_precision"]]
    tasks = [Task(("heuristic", name, len(kept)), fit_heuristic, (name, records, run.seed)) for name in names]
    return [
        FittedHeuristic(**outcome.value) for outcome in run.execute("Fitting heuristics", tasks) if outcome.ok
    ]


def _labels(entries: Sequence[Entry]) -> list[str]:
    return [entry.label for entry in entries]
