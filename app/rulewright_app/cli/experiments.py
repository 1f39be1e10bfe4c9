"""The commands `run` and `plugins`. They import what is slow to load only when they are called."""

import inspect
from pathlib import Path
from typing import Annotated

import typer

from rulewright.errors import RulewrightError, warn

#: The exit status of a run in which some tasks gave no result.
INCOMPLETE = 1


def run(
    experiment: Annotated[Path, typer.Argument(help="An experiment file in YAML.")],
    out: Annotated[
        Path | None, typer.Option(help="The result folder. Default: results/ and the file's name.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(help="Tasks at a time; -1 for one a core. Default: that, up to 8.")
    ] = None,
    data_dir: Annotated[
        Path | None, typer.Option(help="Where the UCI files are. Default: RULEWRIGHT_DATA.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard the results in the folder first.")
    ] = False,
) -> None:
    """Run an experiment, or go on where it stopped."""
    from rulewright.report import Text
    from rulewright_app.experiments.loading import load_experiment, missing_text
    from rulewright_app.experiments.runner import run_experiment
    from rulewright_app.experiments.store import open_result_folder
    from rulewright_app.pages.terminal import show

    if data_dir is not None and not data_dir.is_dir():
        raise RulewrightError(f"--data-dir {data_dir}: there is no such folder.")
    loaded = load_experiment(experiment, data_dir)
    if loaded.missing:
        warn(f"Going on with part of the data. {missing_text(loaded.missing)}")
    with open_result_folder(out or Path("results", experiment.stem), loaded, restart) as folder:
        report, n_failed = run_experiment(loaded, folder, jobs, scheduler)
    show(block for block in report.blocks if getattr(block, "in_terminal", False))
    failures = f"{n_failed} task(s) gave no result; the causes are at the top.\n" if n_failed else ""
    show([Text(f"{failures}Report: {folder.path / 'report.html'}")])
    if n_failed:
        raise typer.Exit(INCOMPLETE)


def plugins() -> None:
    """List the installed components, with their parameters."""
    import pandas as pd

    from rulewright.components import describe
    from rulewright.hooks.registry import installed
    from rulewright.hooks.specs import HOOKS
    from rulewright.report import Grid
    from rulewright_app.pages.terminal import show

    for kind, hook in HOOKS.items():
        rows = []
        for name, registration in installed().components(kind).items():
            summary = (inspect.getdoc(registration.factory) or "").partition("\n")[0]
            parameters = ", ".join(
                key if parameter.required else f"{key}={describe(parameter.default)}"
                for key, parameter in registration.parameters.items()
            )
            rows.append((name, registration.owner.package, f"{summary}\n{parameters}".strip()))
        title = hook.removeprefix("rulewright_").replace("_", " ").capitalize()
        show([Grid(title, pd.DataFrame(rows, columns=["name", "package", "about"]))])
