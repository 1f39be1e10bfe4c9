"""Counts a list's evidence anew, on rows that the user brings."""

from typing import Any

import attrs
import numpy as np

from rulewright.conditions.expressions import OneOf, named_values
from rulewright.data import Table, Value
from rulewright.data.frames import match_values, plain_value
from rulewright.data.targets import read_labels, read_weights
from rulewright.errors import suggest, warn
from rulewright.literals import value_text
from rulewright.models.lists import RuleList
from rulewright.models.rules import decided_counts, held_out_evidence


def recounted(rule_list: RuleList, table: Table, y: Any, sample_weight: Any = None) -> RuleList:
    """Nothing corrects for a search here, so use rows that played no part in choosing the rules."""
    _warn_of_absent_categories(rule_list, table)
    labels, found = read_labels(y, len(table))
    weights, known = read_weights(sample_weight, len(table)), labels >= 0
    rule_list, indices = _with_classes(rule_list, [plain_value(label) for label in found])
    counts = decided_counts(
        rule_list.apply(table)[known],
        np.array(indices, dtype=np.int64)[labels[known]],
        None if weights is None else weights[known],
        (len(rule_list.rules) + 1, len(rule_list.classes)),
    )
    correct = counts[np.arange(len(counts)), rule_list.label_indices()]
    return attrs.evolve(rule_list.with_evidence(held_out_evidence(counts, correct)), recounted=True)


def _with_classes(rule_list: RuleList, found: list[Value]) -> tuple[RuleList, list[int]]:
    """The list with all of these among its classes, and where each of them is."""
    known = rule_list.classes
    matches = match_values(found, known)
    names = [label if match is None else known[match] for label, match in zip(found, matches, strict=True)]
    if None in matches:
        for label in {rule.label: None for rule in rule_list.with_default() if rule.label not in names}:
            warn(f"No row has the class {label!r}, which a rule predicts. {suggest(label, map(str, found))}")
        # Classes are of one type: the data's if that will do, else text.
        spelling = dict(zip(names, found, strict=True))
        renamed = {label: spelling.get(label, label) for label in [*known, *names]}
        if len({type(label) for label in renamed.values()}) > 1:
            renamed = {label: str(new) for label, new in renamed.items()}
        *rules, default = (attrs.evolve(r, label=renamed[r.label]) for r in rule_list.with_default())
        rule_list = RuleList(tuple(rules), default, tuple(sorted(set(renamed.values()))))
        names = [renamed[name] for name in names]
    return rule_list, [rule_list.classes.index(name) for name in names]


def _warn_of_absent_categories(rule_list: RuleList, table: Table) -> None:
    """A misspelt category in an edited list would otherwise go unnoticed."""
    for condition in rule_list.bodies.conditions:
        named = list(named_values(condition.expression()))
        absent = [value for name, value in named if not OneOf(name, (value,)).evaluate(table).any()]
        if absent:
            which = "" if len(named) == 1 else f": {', '.join(map(value_text, absent))}"
            warn(f"No row has the category that `{condition}` tests{which}")
