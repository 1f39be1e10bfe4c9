"""Exports: a model as SQL, Python, PMML, a workbook or HTML."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories


@hookimpl
def rulewright_exports() -> Factories:
    from rulewright_exports.notebook import html
    from rulewright_exports.pmml import pmml
    from rulewright_exports.python import python
    from rulewright_exports.sql import sql
    from rulewright_exports.workbook import xlsx

    return {"sql": sql, "python": python, "pmml": pmml, "xlsx": xlsx, "html": html}
