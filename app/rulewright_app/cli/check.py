"""The command `check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulewright_app.cli.models import (
    ModelArgument,
    NewData,
    Target,
    no_true_values,
    open_model,
    read_for,
)
from rulewright_app.cli.options import FILE_OPTIONS, about, refuse_overwriting, with_reading

ALARM = 1


@with_reading(FILE_OPTIONS)
def check(
    model: ModelArgument,
    data: NewData,
    target: Target = None,
    report: Annotated[Path | None, typer.Option(help="Write a one-page HTML report here.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Check whether each rule still holds on new rows, with or without labels.

    The exit status is 0 if nothing has decayed or shifted, 1 if something has, and 2 on bad input.
    """
    from rulewright_app.pages.check_page import check_report
    from rulewright_app.pages.html import write_report
    from rulewright_app.pages.terminal import new_console, show
    from rulewright_engine.monitoring.checking import check_model

    refuse_overwriting([report], [model, data])
    loaded = open_model(model, data, reading)
    with about(data):
        rows, observed = read_for(loaded, data, target or loaded.target, reading)
        if target and observed.y is None:
            raise no_true_values(target)
        result = check_model(loaded, rows.table, observed)
    page = check_report(result, loaded.target, f"{model.name} on {data.name}", with_plot=bool(report))
    if report:
        write_report(report, page)
    console = new_console()
    for block in page.blocks:
        if getattr(block, "in_terminal", False):
            show(console, block)
    if result.alarms:
        raise typer.Exit(ALARM)
