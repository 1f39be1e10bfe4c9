"""Runs an experiment into a result folder."""

import json
from collections.abc import Sequence
from contextlib import closing

import attrs
import pandas as pd
from rich.console import Console

from rulewright.errors import RulewrightError, warn
from rulewright.experiment import Outcome, Task
from rulewright.report import Block, Code, Grid, Heading, Report, Text
from rulewright_app.experiments.cluster import ClusterExecutor
from rulewright_app.experiments.loading import Experiment
from rulewright_app.experiments.local import LocalExecutor
from rulewright_app.experiments.paper import paper_files
from rulewright_app.experiments.store import ResultFolder
from rulewright_app.failures import explaining
from rulewright_app.pages.html import report_html
from rulewright_app.pages.terminal import progress_bar
from rulewright_formats.results import csv_text

_MAX_ROWS = 200
_MAX_WARNINGS_TOLD = 5


@attrs.define
class Runner:
    """The `Run` that a study gets."""

    folder: ResultFolder
    executor: LocalExecutor | ClusterExecutor
    console: Console
    seed: int
    time_limit: float | None
    missing: list[str]
    split_copies: bool
    outcomes: dict[tuple[str | int, ...], Outcome] = attrs.field(factory=dict)

    def execute(self, description: str, tasks: Sequence[Task]) -> list[Outcome]:
        keys = {task.key for task in tasks}
        if len(keys) < len(tasks) or keys & self.outcomes.keys():
            raise RulewrightError(f"The study gave two tasks the same key, in {description!r}.")
        found = {task.key: self.folder.finished(task) for task in tasks}
        done = {key: outcome for key, outcome in found.items() if outcome is not None}
        if done:
            self.console.print(f"{description}: {len(done)} of {len(tasks)} tasks were already done.")
        if len(done) < len(tasks):
            with progress_bar(self.console, description, len(tasks), len(done)) as advance:

                def on_done(task: Task, outcome: Outcome) -> None:
                    self.folder.save(task, outcome)
                    done[task.key] = outcome
                    advance()

                self.executor.execute(
                    [task for task in tasks if task.key not in done], self.time_limit, on_done
                )
        self.outcomes |= {task.key: done[task.key] for task in tasks}
        return [done[task.key] for task in tasks]

    def holes(self) -> list[tuple[str, str, str]]:
        return [(_name(key), own.status, own.cause) for key, own in self.outcomes.items() if not own.ok]

    def warnings(self) -> pd.DataFrame:
        """The first of all warnings that differ only in their figures, with its task and their number."""
        said = [(text, _name(key)) for key, own in self.outcomes.items() for text in own.warnings]
        frame = pd.DataFrame(said, columns=["warning", "task"], dtype=str)
        alike = frame.groupby(frame["warning"].str.replace(r"\d[\d,.]*", "", regex=True), sort=False)
        return alike.first().assign(tasks=alike["task"].nunique()).reset_index(drop=True)


def run_experiment(
    experiment: Experiment,
    folder: ResultFolder,
    console: Console,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> tuple[Report, int]:
    """The report, now written, and the number of tasks that gave no result."""
    executor = LocalExecutor(jobs) if scheduler is None else ClusterExecutor(scheduler, experiment.versions)
    with closing(executor):
        runner = Runner(
            folder,
            executor,
            console,
            experiment.seed,
            experiment.time_limit,
            list(experiment.missing),
            folder.split_copies,
        )
        with explaining(f"The study {experiment.settings['study']!r}"):
            report = _checked(experiment.study.run(runner))
    said = runner.warnings()
    _tell(said)
    blocks = [*_gaps(runner), *report.blocks, *_warning_blocks(said), *_provenance(folder)]
    report = attrs.evolve(report, blocks=blocks)
    texts = {name: text if isinstance(text, str) else csv_text(text) for name, text in report.files.items()}
    extras = paper_files(report)
    for name in [name for name in extras if not folder.is_free(name)]:
        warn(f"{folder.path / name} was not written: a file of that name is there, which no run made")
        del extras[name]
    folder.write_outputs(extras | texts | {"report.html": report_html(report)})
    return report, len(runner.holes())


def _name(key: tuple[str | int, ...]) -> str:
    return " / ".join(map(str, key))


def _tell(warnings: pd.DataFrame) -> None:
    for text, task, count in warnings.head(_MAX_WARNINGS_TOLD).itertuples(index=False):
        warn(f"{task}{f', and {count - 1} more task(s) alike' if count > 1 else ''}: {text}")
    if len(warnings) > _MAX_WARNINGS_TOLD:
        warn(f"{len(warnings) - _MAX_WARNINGS_TOLD} more warning(s) are in the report.")


def _checked(report: object) -> Report:
    """A plugin's report, before any of it is written."""
    if not isinstance(report, Report):
        raise TypeError(f"its run must return a Report, not {report!r:.60}")
    report = attrs.evolve(report, blocks=list(report.blocks))
    for block in report.blocks:
        if not isinstance(block, Block):
            raise TypeError(f"a block must be a Heading, Text, Code, Grid or Plot, not {block!r:.60}")
        if isinstance(block, Grid) and not isinstance(block.frame, pd.DataFrame):
            raise TypeError(f"the Grid {block.caption!r} needs a DataFrame")
    for name, content in report.files.items():
        if not isinstance(content, str | pd.DataFrame):
            raise TypeError(f"the file {name!r} must be given as text or a DataFrame")
    return report


def _gaps(runner: Runner) -> list[Block]:
    """What the report lacks, and why."""
    blocks: list[Block] = []
    if runner.missing:
        blocks.append(Text(f"Left out, because they could not be had: {', '.join(runner.missing)}."))
    if holes := runner.holes():
        frame = pd.DataFrame(holes, columns=["task", "status", "cause"])
        causes = frame.groupby(["status", "cause"], sort=False)["task"].agg(tasks="size", example="first")
        caption = f"{len(holes)} of {len(runner.outcomes)} tasks gave no result"
        blocks.append(Grid(caption, causes.reset_index().head(_MAX_ROWS), in_terminal=True))
    return blocks


def _warning_blocks(warnings: pd.DataFrame) -> list[Block]:
    grid = Grid("Warnings of the tasks", warnings.head(_MAX_ROWS))
    return [Heading("Warnings"), grid] if len(warnings) else []


def _provenance(folder: ResultFolder) -> list[Block]:
    record = {key: folder.manifest[key] for key in ("experiment", "versions", "checksums")}
    return [
        Heading("What was run"),
        Code("Settings, versions and checksums", json.dumps(record, indent=1), folded=True),
    ]
