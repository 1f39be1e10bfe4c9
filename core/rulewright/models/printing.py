"""A rule list as text, as a table, as SQL and as HTML."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.data import Integers
from rulewright.literals import sql_value, value_text
from rulewright.rules import INTERVAL_LEVEL, Rule, RuleList

HOW_RULES_APPLY = (
    "Rules are tried from the top; the first that matches decides.",
    "A missing value satisfies no condition; an unseen category satisfies only !=.",
)
EXPECTED_MEANS = (
    f"Expected: the precision on new rows that reach the rule, with a {INTERVAL_LEVEL:.0%} interval."
)

_ALIGN_UP_TO = 72


def list_text(rule_list: RuleList, target: str) -> str:
    """The text that `parse_rule_list` reads back. Evidence is a comment, since an edit outdates it."""
    outcome = f"{value_text(target)} = "
    lines = [
        f"IF {conjunction_text(rule.conditions)} THEN {outcome}{value_text(rule.label)}"
        for rule in rule_list.rules
    ]
    lines.append(f"ELSE {outcome}{value_text(rule_list.default.label)}")
    notes = list(HOW_RULES_APPLY)
    if rule_list.default.evidence is not None:
        notes.append(EXPECTED_MEANS)
        width = max(len(line) for line in lines if len(line) <= _ALIGN_UP_TO or line is lines[-1])
        names = [*(f"rule {index}" for index in range(len(rule_list.rules))), "default"]
        lines = [
            f"{line:<{width}}  # {name}: {_evidence_text(rule)}"
            for line, name, rule in zip(lines, names, rule_list.with_default(), strict=True)
        ]
    return "\n".join([*(f"# {note}" for note in notes), *lines])


def _evidence_text(rule: Rule) -> str:
    low, high = rule.interval
    text = f"expected {percent(rule.expected_precision)} ({percent(low)} to {percent(high)}), "
    if rule.support:
        text += f"training {percent(rule.training_precision)}, "
    return text + f"support {rule.support:.10g}" + (", thin evidence" if rule.thin else "")


def percent(share: float) -> str:
    """Rounding never claims certainty."""
    if math.isnan(share):
        return ""
    if 0.995 <= share < 1:
        return f"{math.floor(share * 1000) / 10}%"
    return f"{share:.0%}"


def list_frame(rule_list: RuleList) -> pd.DataFrame:
    return rule_table(rule_list.with_default(), np.append(np.arange(len(rule_list.rules)), -1))


def rule_table(rules: Sequence[Rule], numbers: Integers) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "rule": numbers,
            "conditions": [conjunction_text(rule.conditions) or "(default)" for rule in rules],
            "label": [rule.label for rule in rules],
            "support": [rule.support for rule in rules],
            "training_precision": [rule.training_precision for rule in rules],
            "expected_precision": [rule.expected_precision for rule in rules],
            "interval_low": [rule.interval[0] for rule in rules],
            "interval_high": [rule.interval[1] for rule in rules],
            "thin": [rule.thin for rule in rules],
        }
    )


def list_sql(rule_list: RuleList) -> str:
    # A comparison with NULL is not true, so SQL treats missing values as the model does.
    branches = [
        f"  WHEN {' AND '.join(condition.to_sql() for condition in rule.conditions)} THEN {sql_value(rule.label)}"
        for rule in rule_list.rules
    ]
    default = sql_value(rule_list.default.label)
    return "\n".join(["CASE", *(branches or [f"  WHEN 1 = 0 THEN {default}"]), f"  ELSE {default}", "END"])


def list_html(rule_list: RuleList, target: str) -> str:
    import jinja2

    templates = jinja2.Environment(loader=jinja2.PackageLoader("rulewright_exports"), autoescape=True)
    return templates.get_template("rules.html").render(
        rows=list_frame(rule_list).to_dict("records"),
        target=target,
        notes=[*HOW_RULES_APPLY, EXPECTED_MEANS],
        percent=percent,
    )
