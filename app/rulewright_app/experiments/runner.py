"""Runs an experiment, and writes its report into the result folder."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import attrs
import pandas as pd

from rulewright.errors import KeyPath, RulewrightError, warn
from rulewright.experiment import Outcome, Task
from rulewright.report import Block, Code, Grid, Heading, Report, Text
from rulewright_app.experiments.cluster import ClusterExecutor
from rulewright_app.experiments.loading import Experiment
from rulewright_app.experiments.local import LocalExecutor
from rulewright_app.experiments.paper import paper_files
from rulewright_app.experiments.store import ResultFolder
from rulewright_app.failures import explaining
from rulewright_engine.pages.html import report_html
from rulewright_engine.progress import progress_bar
from rulewright_formats.results import csv_text

#: The most rows in the report's tables of failures and of warnings.
_MAX_ROWS = 200
_MAX_WARNINGS_PRINTED = 5


class Runner:
    """The `Run` that a study gets. It stores each outcome as it arrives, and keeps them all in `outcomes`."""

    def __init__(
        self, experiment: Experiment, folder: ResultFolder, executor: LocalExecutor | ClusterExecutor
    ) -> None:
        self.seed = experiment.seed
        self.time_limit = experiment.settings["time_limit"]
        self.missing = list(experiment.missing)
        self.split_copies = folder.split_copies
        self.outcomes: dict[KeyPath, Outcome] = {}
        self._folder = folder
        self._executor = executor

    def execute(self, description: str, tasks: Sequence[Task]) -> list[Outcome]:
        """Run the tasks that no earlier run finished, and give the outcomes of all in order."""
        outcomes: Any = {task.key: self._folder.finished(task) for task in tasks}
        if len(outcomes) < len(tasks) or outcomes.keys() & self.outcomes:
            raise RulewrightError(f"The study gave two tasks the same key, in {description!r}.")
        pending = [task for task in tasks if outcomes[task.key] is None]
        n_done = len(tasks) - len(pending)
        if n_done:
            print(f"{description}: {n_done} of {len(tasks)} tasks were already done.", file=sys.stderr)
        if pending:
            with progress_bar(description, len(tasks), n_done) as advance:

                def on_done(task: Task, outcome: Outcome) -> None:
                    self._folder.save(task, outcome)
                    outcomes[task.key] = outcome
                    advance()

                self._executor.execute(pending, self.time_limit, on_done)
        self.outcomes |= outcomes
        return list(outcomes.values())

    def failures(self) -> pd.DataFrame:
        """Tabulate the tasks that gave no result."""
        rows = [
            (_task_name(key), outcome.status, outcome.cause)
            for key, outcome in self.outcomes.items()
            if not outcome.ok
        ]
        return pd.DataFrame(rows, columns=["task", "status", "cause"])

    def warnings(self) -> pd.DataFrame:
        """Tabulate the tasks' warnings. Those that differ only in their figures share the row of the first."""
        rows = [
            (text, _task_name(key)) for key, outcome in self.outcomes.items() for text in outcome.warnings
        ]
        frame = pd.DataFrame(rows, columns=["warning", "task"], dtype=str)
        without_figures = frame["warning"].str.replace(r"\d[\d,.]*", "", regex=True)
        alike = frame.groupby(without_figures, sort=False)
        return alike.first().assign(tasks=alike["task"].nunique())


def run_experiment(
    experiment: Experiment, folder: ResultFolder, jobs: int | None, scheduler: str | None
) -> tuple[Report, int]:
    """Run the study, and write its report and files.

    Parameters
    ----------
    experiment : Experiment
        What to run.
    folder : ResultFolder
        Where outcomes and the report go.
    jobs : int or None
        How many tasks run at a time on this machine.
    scheduler : str or None
        The address of a Dask scheduler, whose workers then run the tasks.

    Returns
    -------
    report : Report
        The report as it was written.
    n_failed : int
        The number of tasks that gave no result.
    """
    executor = LocalExecutor(jobs) if scheduler is None else ClusterExecutor(scheduler, experiment.versions)
    runner = Runner(experiment, folder, executor)
    with closing(executor), explaining(f"The study {experiment.settings['study']!r}"):
        report = _check_report(experiment.study.run(runner))
    _print_warnings(runner.warnings())
    blocks = [*_opening_blocks(runner), *report.blocks, *_closing_blocks(runner, folder)]
    report = attrs.evolve(report, blocks=blocks)
    _write_report(report, folder)
    return report, len(runner.failures())


def _task_name(key: KeyPath) -> str:
    return " / ".join(map(str, key))


def _check_report(report: object) -> Report:
    """Check a plugin's report before any of it is written, and give it with its blocks in a list."""
    if not isinstance(report, Report):
        raise TypeError(f"its run must return a Report, not {report!r:.60}")
    blocks = list(report.blocks)
    for block in blocks:
        if not isinstance(block, Block):
            raise TypeError(f"a block must be a Heading, Text, Code, Grid or Plot, not {block!r:.60}")
        if isinstance(block, Grid) and not isinstance(block.frame, pd.DataFrame):
            raise TypeError(f"the Grid {block.caption!r} needs a DataFrame")
    for name, content in report.files.items():
        if not isinstance(content, str | pd.DataFrame):
            raise TypeError(f"the file {name!r} must be given as text or a DataFrame")
    return attrs.evolve(report, blocks=blocks)


def _print_warnings(warnings: pd.DataFrame) -> None:
    for text, task, n_tasks in warnings.head(_MAX_WARNINGS_PRINTED).values:
        others = f", and {n_tasks - 1} more task(s) alike" if n_tasks > 1 else ""
        warn(f"{task}{others}: {text}")
    if len(warnings) > _MAX_WARNINGS_PRINTED:
        warn(f"{len(warnings) - _MAX_WARNINGS_PRINTED} more warning(s) are in the report.")


def _opening_blocks(runner: Runner) -> Iterator[Block]:
    """Say what the report lacks, and why."""
    if runner.missing:
        yield Text(f"Left out, because they could not be had: {', '.join(runner.missing)}.")
    failures = runner.failures()
    if len(failures):
        causes = failures.groupby(["status", "cause"], sort=False)["task"].agg(tasks="size", example="first")
        caption = f"{len(failures)} of {len(runner.outcomes)} tasks gave no result"
        yield Grid(caption, causes.reset_index().head(_MAX_ROWS), in_terminal=True)


def _closing_blocks(runner: Runner, folder: ResultFolder) -> Iterator[Block]:
    """List the tasks' warnings, and record what was run."""
    warnings = runner.warnings()
    if len(warnings):
        yield Heading("Warnings")
        yield Grid("Warnings of the tasks", warnings.head(_MAX_ROWS))
    record = {key: folder.manifest[key] for key in ("experiment", "versions", "checksums")}
    yield Heading("What was run")
    yield Code("Settings, versions and checksums", json.dumps(record, indent=1), folded=True)


def _write_report(report: Report, folder: ResultFolder) -> None:
    outputs = {}
    for name, content in paper_files(report).items():
        if folder.is_free(name):
            outputs[name] = content
        else:
            warn(f"{folder.path / name} was not written: a file of that name is there, which no run made")
    for name, content in report.files.items():
        outputs[name] = content if isinstance(content, str) else csv_text(content)
    outputs["report.html"] = report_html(report)
    folder.write_outputs(outputs)
