"""The command `check`."""

import typer

from rulewright_app.cli.models import ModelArgument, NewData, Target, open_model, read_rows
from rulewright_app.cli.options import ReportFile, refuse_overwriting

ALARM = 1


def check(model: ModelArgument, data: NewData, target: Target = None, report: ReportFile = None) -> None:
    """Check whether each rule still holds on new rows, with or without labels.

    The exit status is 0 if nothing has decayed or shifted, 1 if something has, and 2 on bad input.
    """
    from rulewright.report import Report, Text
    from rulewright_app.pages.check_page import METHOD, check_blocks
    from rulewright_app.pages.terminal import show
    from rulewright_engine.pages.html import write_report

    refuse_overwriting([report], [model, data.file])
    loaded = open_model(model, data)
    with data.named_in_errors():
        result = read_rows(loaded, data, target).check(loaded)
    blocks = check_blocks(result, loaded.target, with_plot=bool(report))
    if report:
        write_report(report, Report(f"Check of {model.name} on {data.path.name}", [*blocks, Text(METHOD)]))
    show(blocks)
    if result.alarms:
        raise typer.Exit(ALARM)
