"""Studies: what an experiment computes and reports."""

from rulewright import hookimpl
from rulewright.hooks.specs import Factories


@hookimpl
def rulewright_studies() -> Factories:
    from rulewright_studies.compare import Compare
    from rulewright_studies.random_rules import RandomRulesStudy
    from rulewright_studies.rule_precision import RulePrecision

    return {"compare": Compare, "random_rules": RandomRulesStudy, "rule_precision": RulePrecision}
