"""Runs the revision of a team's rules, and reports it as a list of changes that a reviewer can approve one by one."""

from itertools import count
from typing import Any

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.models import Rule
from rulewright.models.rules import Body
from rulewright_engine.selection import Problem, TrainingSet, case_weights
from rulewright_learners.rule_set.goal import Goal
from rulewright_learners.rule_set.revision import Revision
from rulewright_outcomes.flags.audit import audit_rules
from rulewright_outcomes.flags.performance import Performance, alert_terms

_EFFECTS = ["alerts", "caught", "value"]


def revise_rules(start: list[Rule], problem: Problem, goal: Goal) -> tuple[list[Rule], dict[int, str]]:
    """Revise the given rules, and retire those that flag no row that the others do not.

    Returns
    -------
    rules : list of Rule
        The given rules as revised, and then the new ones. A retired rule has no conditions.
    reasons : dict
        Why each idle rule was retired, by its index.
    """
    # A rule inside another may get rows of its own once thresholds have moved, so only copies are retired at first.
    reasons = {index: reason for index, reason in _idle_rules(start, problem).items() if "the same" in reason}
    training = TrainingSet.of(problem, problem.sample)
    bodies = Revision(training, _retire(start, reasons), goal).run()

    names = {rule.name for rule in start}
    unused_names = (f"NEW-{number}" for number in count(1) if f"NEW-{number}" not in names)
    rules = [attrs.evolve(rule, conditions=body) for rule, body in zip(start, bodies, strict=False)]
    for body in bodies[len(start) :]:
        rules.append(Rule(body, name=next(unused_names) if any(names) else None))
    reasons |= _idle_rules(rules, problem)
    return _retire(rules, reasons), reasons


def _idle_rules(rules: list[Rule], problem: Problem) -> dict[int, str]:
    """Say, by index, which rules never fire, are the same as an earlier one, or lie inside another."""
    rows = problem.observed.rows
    active = {index: rule for index, rule in enumerate(rules) if rule.conditions}
    audit = audit_rules(
        list(active.values()), rows.table, rows.labels == problem.positive, case_weights(rows), None
    )
    return {
        index: finding
        for index, finding in zip(active, audit.rules["finding"], strict=True)
        if finding and not finding.startswith("overlaps") and not rules[index].pinned
    }


def _retire(rules: list[Rule], reasons: dict[int, str]) -> list[Rule]:
    """Take the conditions from the rules for which there is a reason."""
    return [
        attrs.evolve(rule, conditions=()) if index in reasons else rule for index, rule in enumerate(rules)
    ]


def describe_changes(
    start: list[Rule], revised: list[Rule], reasons: dict[int, str], problem: Problem
) -> tuple[pd.DataFrame, str]:
    """Give a frame with a row for each rule, and the changes in words.

    The effect of a change is counted on the training rows, after the changes above it.
    """
    rows = problem.observed.rows
    amounts = rows.inputs.get("amounts")
    terms = alert_terms(rows.labels == problem.positive, problem.observed.scale * case_weights(rows), amounts)
    n_flagging = sum((rule.covers(rows.table) for rule in start), np.zeros(len(rows), np.int32))
    before = after = terms @ (n_flagging > 0)
    records = []
    for index, rule in enumerate(revised):
        old = start[index].conditions if index < len(start) else ()
        new = rule.conditions
        if not old and not new:
            continue
        previous = after
        if new != old:
            if old:
                n_flagging -= start[index].covers(rows.table)
            if new:
                n_flagging += rule.covers(rows.table)
            after = terms @ (n_flagging > 0)
        record = {
            "name": rule.name or (f"rule {index}" if old else "a new rule"),
            "change": _name_change(old, new),
            "before": conjunction_text(old),
            "after": conjunction_text(new),
            "reason": reasons.get(index, ""),
        }
        records.append(record | dict(zip(_EFFECTS, after - previous, strict=False)))
    frame = pd.DataFrame(records)
    if amounts is None:
        frame = frame.drop(columns="value")

    changes = frame[frame["change"] != "keep"].to_dict("records")
    lines = [
        f"Changes to the given rules, with their effects on the training rows: {len(changes) or 'none'}."
    ]
    for number, change in enumerate(changes, start=1):
        lines += _in_words(number, change)
    for title, sums in ("Before", before), ("After", after):
        performance = Performance.counted(sums, terms.sum(axis=1), amounts is not None)
        lines.append(f"{title}: {sums[0]:,.0f} alerts, {sums[1]:,.0f} caught; {performance}.")
    return frame, "\n".join(lines)


def _name_change(old: Body, new: Body) -> str:
    if not old:
        return "add rule"
    if not new:
        return "retire"
    if len(new) > len(old):
        return "add condition"
    return "keep" if new == old else "move threshold"


def _in_words(number: int, change: dict[str, Any]) -> list[str]:
    """Give the printed lines of one change."""
    effects = ", ".join(f"{name} {change[name]:+,.0f}" for name in _EFFECTS if name in change)
    reason = f", as it {change['reason']}" if change["reason"] else ""
    lines = [f"{number:>3}. {change['name']}: {change['change']}{reason} ({effects})"]
    if change["before"]:
        lines.append(f"     was {change['before']}")
    if change["after"]:
        lines.append(f"     now {change['after']}")
    return lines
