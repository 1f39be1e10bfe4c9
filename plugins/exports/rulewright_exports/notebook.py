"""Exports a model as the table that a notebook shows."""

import jinja2

from rulewright.models import Model


def html(model: Model) -> str:
    """The printed rules as an HTML table.

    Parameters
    ----------
    model : Model
        Any model.

    Returns
    -------
    str
        A `<div>` with a row for each printed line, and the legend and the notes below.
    """
    loader = jinja2.PackageLoader("rulewright_exports")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    lines = model.predictor.lines(model.target)
    return templates.get_template("rules.html").render(lines=lines, notes=[*model.legend(), *model.notes])
