"""The built-in studies. A study says what an experiment computes and reports."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories


@hookimpl
def rulewright_studies() -> Factories:
    """Register the studies. They are imported here, since they are slow to load and most commands need none."""
    from rulewright_studies.compare.study import Compare
    from rulewright_studies.random_rules.study import RandomRulesStudy
    from rulewright_studies.rule_precision.study import RulePrecision

    return {"compare": Compare, "random_rules": RandomRulesStudy, "rule_precision": RulePrecision}
