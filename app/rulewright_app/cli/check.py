"""The command `check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulewright_app.cli.models import (
    Amount,
    ModelArgument,
    NewData,
    Target,
    no_true_values,
    open_model,
    read_for,
    with_amount,
)
from rulewright_app.cli.options import FILE_OPTIONS, about, refuse_overwriting, with_reading

ALARM = 1


@with_reading(FILE_OPTIONS)
def check(
    model: ModelArgument,
    data: NewData,
    target: Target = None,
    amount: Amount = None,
    report: Annotated[Path | None, typer.Option(help="Write a one-page HTML report here.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Check whether each rule still holds on new rows, with or without labels.

    The exit status is 0 if nothing has decayed or shifted, 1 if something has, and 2 on bad input.
    """
    from rulewright.models.checking import checked
    from rulewright.runtime.files import write_text
    from rulewright_app.pages.check_page import check_report
    from rulewright_app.pages.html import report_html
    from rulewright_app.pages.terminal import new_console, show

    refuse_overwriting([report], [model, data])
    loaded = with_amount(open_model(model, data, reading), amount)
    with about(data):
        table, outcomes, _ = read_for(loaded, data, target or loaded.target, reading)
        if target and outcomes.y is None:
            raise no_true_values(target)
        result = checked(loaded, table, outcomes)
    page, console = check_report(result, loaded, f"{model.name} on {data.name}", bool(report)), new_console()
    if report:
        write_text(report, report_html(page))
    for block in page.blocks:
        if getattr(block, "in_terminal", False):
            show(console, block)
    if result.alarms:
        raise typer.Exit(ALARM)
