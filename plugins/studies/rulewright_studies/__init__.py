"""Studies: what an experiment computes and reports."""

from rulewright import hookimpl
from rulewright.hookspecs import Factories


@hookimpl
def rulewright_studies() -> Factories:
    from rulewright_studies.compare import Compare

    return {"compare": Compare}
