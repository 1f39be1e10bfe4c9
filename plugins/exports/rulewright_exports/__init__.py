"""The built-in exports: a model as SQL, Python, PMML, a workbook or HTML.

All but HTML translate the trees that `rulewright.models.formulas` describes. To write another export, start there.
"""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories


@hookimpl
def rulewright_exports() -> Factories:
    """Register the exports under the names that `Model.export` and `show --format` take."""
    from rulewright_exports.notebook import html
    from rulewright_exports.pmml import pmml
    from rulewright_exports.python import python
    from rulewright_exports.sql import sql
    from rulewright_exports.workbook import xlsx

    return {"sql": sql, "python": python, "pmml": pmml, "xlsx": xlsx, "html": html}
