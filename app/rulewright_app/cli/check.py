"""The command `check`."""

from typing import Any

import typer

from rulewright_app.cli.models import (
    ModelArgument,
    NewData,
    Target,
    no_true_values,
    open_model,
    read_for,
)
from rulewright_app.cli.options import FILE_OPTIONS, ReportFile, about, refuse_overwriting, with_reading

ALARM = 1


@with_reading(FILE_OPTIONS)
def check(
    model: ModelArgument,
    data: NewData,
    target: Target = None,
    report: ReportFile = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Check whether each rule still holds on new rows, with or without labels.

    The exit status is 0 if nothing has decayed or shifted, 1 if something has, and 2 on bad input.
    """
    from rulewright.report import Report, Text
    from rulewright_app.pages.check_page import METHOD, check_blocks
    from rulewright_app.pages.terminal import show
    from rulewright_engine.monitoring.checking import check_model
    from rulewright_engine.pages.html import write_report

    refuse_overwriting([report], [model, data])
    loaded = open_model(model, data, reading)
    with about(data):
        rows, observed = read_for(loaded, data, target or loaded.target, reading)
        if target and observed.y is None:
            raise no_true_values(target)
        result = check_model(loaded, rows.table, observed)
    blocks = check_blocks(result, loaded.target, with_plot=bool(report))
    if report:
        write_report(report, Report(f"Check of {model.name} on {data.name}", [*blocks, Text(METHOD)]))
    show(blocks)
    if result.alarms:
        raise typer.Exit(ALARM)
