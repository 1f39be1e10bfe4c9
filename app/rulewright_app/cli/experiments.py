"""The commands `run` and `plugins`."""

import inspect
from pathlib import Path
from typing import Annotated

import typer

from rulewright.errors import RulewrightError, warn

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
    from rulewright_app.experiments.store import ResultFolder
    from rulewright_app.pages.terminal import new_console, show

    if data_dir is not None and not data_dir.is_dir():
        raise RulewrightError(f"--data-dir {data_dir}: there is no such folder.")
    loaded = load_experiment(experiment, data_dir)
    if loaded.missing:
        warn(f"Going on with part of the data. {missing_text(loaded.missing)}")
    with ResultFolder(out or Path("results", experiment.stem), loaded, restart) as folder:
        report, holes = run_experiment(loaded, folder, new_console(stderr=True), jobs, scheduler)
    console = new_console()
    for block in report.blocks:
        if getattr(block, "in_terminal", False):
            show(console, block)
    incomplete = f"{holes} task(s) gave no result; the causes are at the top.\n" if holes else ""
    show(console, Text(f"{incomplete}Report: {folder.path / 'report.html'}"))
    if holes:
        raise typer.Exit(INCOMPLETE)


def plugins() -> None:
    """List the installed components, with their parameters."""
    import pandas as pd

    from rulewright.components import describe
    from rulewright.hooks import registry
    from rulewright.report import Grid
    from rulewright_app.pages.terminal import new_console, show

    console = new_console()
    for kind, hook in registry.HOOKS.items():
        rows = []
        for name, registration in registry.installed().components(kind).items():
            factory, parameters = registration.factory, registration.parameters.values()
            listed = ", ".join(
                p.name if p.required else f"{p.name}={describe(p.default)}" for p in parameters
            )
            summary = (inspect.getdoc(factory) or "").partition("\n")[0]
            rows.append((name, registration.owner.package, f"{summary}\n{listed}".strip()))
        show(
            console,
            Grid(
                hook.removeprefix("rulewright_").title(),
                pd.DataFrame(rows, columns=["name", "package", "about"]),
            ),
        )
