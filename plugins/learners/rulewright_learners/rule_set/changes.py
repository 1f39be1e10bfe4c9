"""Reports the revision of a team's rules as a list of changes that a reviewer can approve one by one."""

from collections.abc import Iterator
from itertools import count

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions import conjunction_text, without_redundant
from rulewright.models import Rule
from rulewright.models.rules import Body
from rulewright_engine.bits import unpacked
from rulewright_engine.reporting.words import amount
from rulewright_learners.rule_set.counting import AlertCounter
from rulewright_outcomes.flags.audit import audit_rules
from rulewright_outcomes.flags.performance import Performance, alert_terms


class ChangeList:
    """What a revision changed. All that it says is counted from the given rules and the final ones.

    Parameters
    ----------
    start : list of Rule
        The given rules.
    bodies : list of tuple of Condition
        Their revised bodies, which are empty for the retired ones, and then those of the new rules.
    counter : AlertCounter
        What counts the training rows.

    Attributes
    ----------
    rules : list of Rule
        The given rules that stay, as revised, and then the new ones.
    frame : DataFrame
        A row for each rule that was given or added. The effect of a change is counted after the changes above it.
    """

    def __init__(self, start: list[Rule], bodies: list[Body], counter: AlertCounter) -> None:
        self._counter = counter
        self._table = counter.training.examples.table
        weights = counter.training.problem.observed.scale * counter.training.weights
        self._outcomes = counter.is_positive, weights, counter.amounts
        self._terms = alert_terms(*self._outcomes)
        self._has_amounts = counter.amounts is not None
        self._effects = ["alerts", "caught", "value"] if self._has_amounts else ["alerts", "caught"]

        names = {rule.name for rule in start}
        unused_names = (f"NEW-{number}" for number in count(1) if f"NEW-{number}" not in names)
        revised = [attrs.evolve(rule, conditions=body) for rule, body in zip(start, bodies, strict=False)]
        for body in filter(None, bodies[len(start) :]):
            revised.append(Rule(body, name=next(unused_names) if any(names) else None))
        self.rules = [rule for rule in revised if rule.conditions]

        old_bodies = [rule.conditions for rule in start] + [()] * (len(revised) - len(start))
        new_bodies = [rule.conditions for rule in revised]
        #: The sums over the flagged rows, before any change and after each.
        self._sums = [
            self._terms @ unpacked(counter.flagged(new_bodies[:done] + old_bodies[done:]), len(self._table))
            for done in range(len(revised) + 1)
        ]
        self.frame = pd.DataFrame(map(self._describe, old_bodies, revised))
        self.frame[self._effects] = np.diff(self._sums, axis=0)[:, : len(self._effects)]

    def in_words(self, price: float) -> str:
        """Give the text to print below the rules, which were revised at this price of an alert."""
        changes = self.frame[self.frame["change"] != "keep"].to_dict("records")
        lines = [
            f"Changes to the given rules: {len(changes) or 'none'}. "
            "The effect of each is on the training rows, after the changes above it."
        ]
        for number, change in enumerate(changes, start=1):
            effects = ", ".join(f"{name} {change[name]:+,.0f}" for name in self._effects)
            reason = change["reason"] and f", as it {change['reason']}"
            lines.append(
                f"{number:>3}. {change['name']}: {change['edits'] or change['change']}{reason} ({effects})"
            )
            if change["before"]:
                lines.append(f"     was {change['before']}")
            if change["after"]:
                lines.append(f"     now {change['after']}")
        least = self._per_alert(price * self._counter.mean_amount)
        lines.append(f"A rule that is not pinned stays only if it alone catches at least {least}.")
        for title, sums in ("Before", self._sums[0]), ("After", self._sums[-1]):
            performance = Performance.counted(sums, self._terms.sum(axis=1), self._has_amounts)
            lines.append(f"{title}: {sums[0]:,.0f} alerts, {sums[1]:,.0f} caught; {performance}.")
        return "\n".join(lines)

    def _describe(self, old: Body, rule: Rule) -> dict[str, str]:
        """Say what became of one rule. One without a name goes by its number in the printed set."""
        new = rule.conditions
        edits = list(_edits(without_redundant(old), without_redundant(new))) if old and new else []
        change = ", ".join(dict(edits)) or "keep"
        return {
            "name": rule.name or (f"rule {self.rules.index(rule)}" if new else "a given rule"),
            "change": (change if old else "add rule") if new else "retire",
            "edits": "; ".join(map(" ".join, edits)),
            "before": conjunction_text(old),
            "after": conjunction_text(new),
            "reason": "" if new else self._reason(old),
        }

    def _reason(self, retired: Body) -> str:
        """Say what a retired rule would add to the final rules."""
        audit = audit_rules([*self.rules, Rule(retired)], self._table, *self._outcomes).rules.iloc[-1]
        if audit["inside"] or not audit["alerts"]:
            return str(audit["finding"])
        if not audit["alone_alerts"]:
            return "adds no alert to the other rules"
        caught = audit.get("alone_value", audit["alone_caught"])
        return f"alone would catch {self._per_alert(caught / audit['alone_alerts'])}"

    def _per_alert(self, rate: float) -> str:
        return f"a value of {amount(rate)} per alert" if self._has_amounts else f"{rate:.3g} cases per alert"


def _edits(old: Body, new: Body) -> Iterator[tuple[str, str]]:
    """Yield the kind and the conditions of each edit that turns one body into the other."""
    added = [condition for condition in new if condition not in old]
    for condition in old:
        # Two conditions that differ only in their threshold are equal once both have the same.
        moved = [other for other in added if other.moved_to(0) == condition.moved_to(0)]
        if moved:
            added.remove(moved[0])
            yield "move threshold", f"{condition} to {moved[0]}"
        elif condition not in new:
            yield "drop condition", str(condition)
    for condition in added:
        yield "add condition", str(condition)
