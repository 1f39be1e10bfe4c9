"""What a revision did to a team's rules, as a list that a reviewer can approve one by one."""

from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.models import Rule
from rulewright.search import Examples
from rulewright_engine.selection.problem import case_weights
from rulewright_learners.rule_set.revision import Bodies
from rulewright_outcomes.flags.audit import audit_rules
from rulewright_outcomes.flags.performance import Performance


def idle_rules(rules: Sequence[Rule], examples: Examples, positive: int) -> dict[int, str]:
    """By place, why a rule flags no row of its own: it never fires, doubles an earlier one, or lies inside another."""
    findings = audit_rules(
        rules, examples.table, examples.labels == positive, case_weights(examples), None
    ).rules["finding"]
    return {
        place: finding
        for place, finding in enumerate(findings)
        if finding and not finding.startswith("overlaps") and not rules[place].pinned
    }


def revised_rules(given: Sequence[Rule], bodies: Bodies) -> list[Rule]:
    """One for each of `bodies`. A retired rule has no conditions, and a new one gets a name if the others have."""
    taken, named = {rule.name for rule in given}, any(rule.name for rule in given)
    names = (name for number in range(1, len(bodies) + 2) if (name := f"NEW-{number}") not in taken)
    rules = [*given, *(Rule((), name=next(names) if named else None) for _ in bodies[len(given) :])]
    return [attrs.evolve(rule, conditions=body or ()) for rule, body in zip(rules, bodies, strict=True)]


def changes(
    given: Sequence[Rule],
    revised: Sequence[Rule],
    reasons: dict[int, str],
    examples: Examples,
    positive: int,
    scale: float,
) -> tuple[pd.DataFrame, str]:
    """A row for each rule, and the same in words. An effect is that of its change after those above it."""
    table, hits = examples.table, examples.labels == positive
    values = hits * (0.0 if examples.inputs.get("amounts") is None else examples.inputs.get("amounts"))
    terms = (
        scale
        * case_weights(examples)[:, None]
        * np.column_stack([np.ones(len(hits)), hits, values, values**2])
    )
    times = sum((rule.covers(table) for rule in given), np.zeros(len(hits), np.int32))
    before, rows = (times > 0) @ terms, []
    for place, new in enumerate(revised):
        old, effect = given[place] if place < len(given) else Rule(()), np.zeros(3)
        if new.conditions != old.conditions:
            was = times > 0
            for rule, sign in ((old, -1), (new, 1)):
                times += sign * rule.covers(table) * bool(rule.conditions)
            effect = (1.0 * (times > 0) - was) @ terms[:, :3]
        if old.conditions or new.conditions:
            texts = (conjunction_text(own.conditions) for own in (old, new))
            name = new.name or (f"rule {place}" if old.conditions else "a new rule")
            rows.append((name, _kind(old, new), *texts, reasons.get(place, ""), *effect.tolist()))
    frame = pd.DataFrame(
        rows, columns=["name", "change", "before", "after", "reason", "alerts", "caught", "value"]
    )
    if examples.inputs.get("amounts") is None:
        frame = frame.drop(columns="value")
    changed = frame[frame["change"] != "keep"].to_dict("records")
    lines = [f"Changes to the given rules, with their effects on these rows: {len(changed) or 'none'}."]
    lines += [line for number, own in enumerate(changed, start=1) for line in _in_words(number, own)]
    for title, sums in (("Before", before), ("After", (times > 0) @ terms)):
        whole = Performance.counted(sums, terms.sum(axis=0), examples.inputs.get("amounts") is not None)
        lines.append(f"{title}: {sums[0]:,.0f} alerts, {sums[1]:,.0f} caught; {whole}.")
    return frame, "\n".join(lines)


def _kind(old: Rule, new: Rule) -> str:
    if not (old.conditions and new.conditions):
        return "add rule" if new.conditions else "retire"
    if len(new.conditions) > len(old.conditions):
        return "add condition"
    return "keep" if new.conditions == old.conditions else "move threshold"


def _in_words(number: int, change: dict[str, str]) -> list[str]:
    effects = ", ".join(
        f"{name} {change[name]:+,.0f}" for name in ("alerts", "caught", "value") if name in change
    )
    reason = f", as it {change['reason']}" * bool(change["reason"])
    sides = (
        f"     {word} {change[key]}" for word, key in (("was", "before"), ("now", "after")) if change[key]
    )
    return [f"{number:>3}. {change['name']}: {change['change']}{reason} ({effects})", *sides]
