"""Exports: a model as SQL, Python or HTML."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories


@hookimpl
def rulewright_exports() -> Factories:
    from rulewright_exports.notebook import html
    from rulewright_exports.python import python
    from rulewright_exports.sql import sql

    return {"sql": sql, "python": python, "html": html}
