"""Exports a model as the table that a notebook shows."""

from rulewright.models import Model
from rulewright.report import Report
from rulewright_engine.pages.html import report_html
from rulewright_engine.reporting.overview import detail_blocks, rules_blocks


def html(model: Model) -> str:
    """The rules as an HTML table.

    Parameters
    ----------
    model : Model
        Any model.

    Returns
    -------
    str
        A `<div>` with the table that a terminal shows, and the legend and the notes below.
    """
    return report_html(Report("", rules_blocks(model) + detail_blocks(model)), is_whole_page=False)
