"""A model as a table for notebooks."""

import jinja2

from rulewright.models import Model


def html(model: Model) -> str:
    """The printed rules as an HTML table."""
    loader = jinja2.PackageLoader("rulewright_exports")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    lines = model.predictor.lines(model.target)
    return templates.get_template("rules.html").render(lines=lines, notes=[*model.legend(), *model.notes])
