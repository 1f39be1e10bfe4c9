"""The command `check`."""

from typing import Any

import typer

from rulewright_app.cli.data import Data
from rulewright_app.cli.models import ModelArgument, NewData, Target, open_model, read_rows
from rulewright_app.cli.options import FILE_OPTIONS, ReportFile, about, refuse_overwriting, with_reading

ALARM = 1


@with_reading(FILE_OPTIONS)
def check(
    context: typer.Context,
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
    from rulewright_engine.pages.html import write_report
    from rulewright_formats.prediction import no_true_values

    given = Data.open(context, data, reading)
    refuse_overwriting([report], [model, given.file])
    loaded = open_model(model, given, reading)
    with about(given.path):
        rows = read_rows(loaded, given, target or loaded.target, reading)
        if target and rows.observed.y is None:
            raise no_true_values(target)
        result = rows.check(loaded)
    blocks = check_blocks(result, loaded.target, with_plot=bool(report))
    if report:
        write_report(report, Report(f"Check of {model.name} on {given.path.name}", [*blocks, Text(METHOD)]))
    show(blocks)
    if result.alarms:
        raise typer.Exit(ALARM)
