"""What each rule of a set does on labelled rows, alone and beside the others."""

from collections.abc import Sequence

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.data import Floats, Integers, Mask, Table
from rulewright.models import Predictor, Rule
from rulewright.models.coverage import Coverage, FirstMatchCoverage
from rulewright.models.matching import Bodies
from rulewright.models.printing import percent
from rulewright.outcomes import Observed
from rulewright_engine.reporting.words import amount
from rulewright_outcomes.flags.performance import Performance, SetPerformance, alert_terms
from rulewright_outcomes.flags.rule_set import RuleSet

# Two rules overlap if this share of one's alerts is also the other's.
_OVERLAP = 0.5


@attrs.frozen(eq=False)
class Audit:
    """`rules` has a row for each rule. `findings` are sentences on those that are idle or repeat another."""

    rules: pd.DataFrame
    performance: SetPerformance
    findings: list[str]

    def printed_table(self) -> pd.DataFrame:
        """Give the figures as text, for the terminal."""
        table = self.rules.drop(columns=["rule", "conditions", "inside", "overlaps"])
        numbers = table.select_dtypes("number")
        table[numbers.columns] = numbers.map(amount).assign(precision=numbers["precision"].map(percent))
        return table.rename(columns=lambda name: name.replace("_", " "))


def recount_set(predictor: Predictor, table: Table, observed: Observed) -> tuple[RuleSet, Floats, Audit]:
    """Give a set with new evidence, the weight with which each row counted, and the audit."""
    from rulewright_outcomes.classes.evidence import recount_classes

    coverage, table, observed = observed.for_evidence(predictor, table)
    counted, labels, weights = recount_classes(predictor, coverage, table, observed)
    counts = FirstMatchCoverage(coverage.bodies).class_counts(table, labels, weights, len(counted.classes))
    counts += (
        counts.sum(axis=0) / counts.sum()
    )  # one imagined row gives probabilities to a rule that none reaches
    probabilities = (counts / counts.sum(axis=1, keepdims=True)).tolist()
    is_positive = labels == counted.classes.index(counted.positive)
    audit = audit_rules(
        counted.rules, table, is_positive, weights, observed.inputs.get("amounts"), coverage.bodies
    )
    assert isinstance(counted, RuleSet)
    return attrs.evolve(counted, probabilities=probabilities, outlook=audit.performance), weights, audit


def audit_rules(
    rules: Sequence[Rule],
    table: Table,
    is_positive: Mask,
    weights: Floats,
    amounts: Floats | None,
    bodies: Bodies | None = None,
) -> Audit:
    """Count each rule's alerts, catches and value: in all, and among the rows that no other rule flags.

    `bodies` find the rules' rows in the table, if their conditions do not.
    """
    bodies = bodies or Bodies.of([rule.conditions for rule in rules])
    terms = alert_terms(is_positive, weights, amounts)
    shared, n_matching = _overlaps(bodies, table, weights)
    matched, alone = np.split(Coverage(bodies).sums(table, *terms[:3], *(terms * (n_matching == 1))), [3])
    names = [rule.name or f"rule {index}" for index, rule in enumerate(rules)]
    frame = pd.DataFrame(
        {
            "rule": range(len(rules)),
            "name": names,
            "conditions": [conjunction_text(rule.conditions) for rule in rules],
            "alerts": matched[0],
            "caught": matched[1],
            "precision": pd.Series(matched[1]) / matched[0],  # NaN if the rule never fires
            "value": matched[2],
            "alone_alerts": alone[0],
            "alone_caught": alone[1],
            "alone_value": alone[2],
        }
    )
    relations = [_relations(rule, shared, names) for rule in range(len(rules))]
    frame = frame.join(pd.DataFrame(relations, columns=["inside", "overlaps", "finding"]))
    has_amounts = amounts is not None
    whole = terms.sum(axis=1)
    performance = SetPerformance(
        whole=Performance.counted(terms @ (n_matching > 0), whole, has_amounts),
        alone=[Performance.counted(sums, whole, has_amounts) for sums in alone.T],
        trade_off=[],
    )
    findings = [
        f"{name} {finding}." for name, finding in zip(names, frame["finding"], strict=True) if finding
    ]
    return Audit(
        frame if has_amounts else frame.drop(columns=["value", "alone_value"]), performance, findings
    )


def _overlaps(bodies: Bodies, table: Table, weights: Floats) -> tuple[Floats, Integers]:
    """Weigh the rows that each two rules both match, and count the rules that match each row."""
    shared = np.zeros((len(bodies), len(bodies)))
    n_matching = np.zeros(len(table), dtype=np.int32)
    for rows, matches in bodies.masks(table):
        n_matching[rows] = matches.sum(axis=0)
        shared += (matches * weights[rows]) @ matches.T
    return shared, n_matching


def _relations(rule: int, shared: Floats, names: list[str]) -> tuple[str, str, str]:
    """Name the rules that one rule lies inside and those that it overlaps, and give the main finding."""
    size = shared[rule, rule]
    if not size:
        return "", "", "never fires"
    others = [other for other in np.argsort(-shared[rule], kind="stable").tolist() if other != rule]
    inside = [other for other in others if np.isclose(shared[rule, other], size, 1e-12, 0)]
    overlaps = [other for other in others if shared[rule, other] >= _OVERLAP * size and other not in inside]
    same = [other for other in inside if np.isclose(shared[other, other], size, 1e-12, 0)]
    wider = [other for other in inside if other not in same]
    finding = ""
    if same and min(same) < rule:
        finding = f"is the same as {names[min(same)]}"
    elif wider:
        finding = f"lies inside {names[wider[0]]}"
    elif overlaps:
        finding = f"overlaps {names[overlaps[0]]} in {shared[rule, overlaps[0]] / size:.0%} of its alerts"
    return ", ".join(names[other] for other in inside), ", ".join(names[other] for other in overlaps), finding
