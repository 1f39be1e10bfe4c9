"""What each rule of a set does on labelled rows, alone and beside the others."""

from __future__ import annotations

import attrs
import numpy as np
import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.data import Floats, Mask, Table
from rulewright.models.links import Outlook, Yield
from rulewright.models.matching import unpacked
from rulewright.models.predictor import Predictor
from rulewright.models.rules import INTERVAL_LEVEL

# Two rules overlap if this share of one's alerts is also the other's.
_OVERLAP = 0.5


@attrs.frozen(eq=False)
class Audit:
    """`rules` has a row for each rule. `findings` are sentences on those that are idle or repeat another."""

    rules: pd.DataFrame
    outlook: Outlook
    findings: list[str]


def rule_names(predictor: Predictor) -> list[str]:
    return [rule.name or f"rule {index}" for index, rule in enumerate(predictor.rules)]


def audited(flags: Predictor, table: Table, positive: Mask, weights: Floats, amounts: Floats | None) -> Audit:
    values = positive * (0.0 if amounts is None else amounts)
    terms = weights[:, None] * np.column_stack([np.ones(len(table)), positive, values, values**2])
    count = len(flags.rules)
    own, alone, union = np.zeros((count, 4)), np.zeros((count, 4)), np.zeros(4)
    shared = np.zeros((count, count), dtype=np.int64)
    for run, passes in flags.bodies.passes(table):
        bits = flags.bodies.covered(passes)
        for rule, line in enumerate(bits):
            shared[rule, rule:] += np.bitwise_count(bits[rule:] & line).sum(axis=1, dtype=np.int64)
        rules, rows = np.nonzero(unpacked(bits, run.stop - run.start))
        times = np.bincount(rows, minlength=run.stop - run.start)
        for column, term in enumerate(terms[run].T):
            own[:, column] += np.bincount(rules, term[rows], count)
            alone[:, column] += np.bincount(rules, (term * (times == 1))[rows], count)
        union += (times > 0) @ terms[run]
    whole, has_values = terms.sum(axis=0), amounts is not None
    with np.errstate(invalid="ignore"):
        figures = {
            "alerts": own[:, 0],
            "caught": own[:, 1],
            "precision": own[:, 1] / own[:, 0],
            "value": own[:, 2],
        }
    figures |= {"alone_alerts": alone[:, 0], "alone_caught": alone[:, 1], "alone_value": alone[:, 2]}
    names = rule_names(flags)
    relations, findings = _relations(shared + np.triu(shared, 1).T, names)
    conditions = [conjunction_text(rule.conditions) for rule in flags.rules]
    frame = pd.DataFrame({"rule": range(count), "name": names, "conditions": conditions, **figures}).join(
        relations
    )
    outlook = Outlook(
        whole=counted_yield(union, whole, has_values),
        alone=[counted_yield(sums, whole, has_values) for sums in alone],
        trade_off=[],
    )
    return Audit(frame if has_values else frame.drop(columns=["value", "alone_value"]), outlook, findings)


def counted_yield(sums: Floats, whole: Floats, has_values: bool) -> Yield:
    """From the rows, the positives, their amounts and the squares of those: of the flagged rows, and of all."""
    share, recall, value = np.minimum(sums[:3] / np.maximum(whole[:3], 1e-300), 1).tolist()
    found = Yield(precision=min(1.0, float(sums[1] / max(sums[0], 1e-300))), recall=recall, share=share)
    # A few large cases dominate both the value that is caught and the value that is missed.
    error = np.sqrt((1 - value) ** 2 * sums[3] + value**2 * max(whole[3] - sums[3], 0)) / max(
        whole[2], 1e-300
    )
    return with_value(found, value, error) if has_values else found


def with_value(found: Yield, value: float, error: float) -> Yield:
    from scipy.special import betaincinv

    worth = max(value * (1 - value) / max(error**2, 1e-18), 1e-9) if 0 < value < 1 else 1e9
    ends = betaincinv(
        value * worth + 0.5, (1 - value) * worth + 0.5, (1 + np.array([-1, 1]) * INTERVAL_LEVEL) / 2
    )
    interval = [min(float(ends[0]), value), max(float(ends[1]), value)]
    return found.model_copy(update={"value": value, "value_interval": interval})


def _relations(shared: np.ndarray, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    sizes, rows, findings = shared.diagonal(), [], []
    for rule, name in enumerate(names):
        others = [other for other in np.argsort(-shared[rule], kind="stable").tolist() if other != rule]
        inside = [other for other in others if shared[rule, other] == sizes[rule] > 0]
        overlaps = [o for o in others if o not in inside and shared[rule, o] >= _OVERLAP * sizes[rule] > 0]
        same = [other for other in inside if sizes[other] == sizes[rule]]
        if not sizes[rule]:
            status = "never fires"
        elif same and min(same) < rule:
            status = f"is the same as {names[min(same)]}"
        elif wider := [other for other in inside if other not in same]:
            status = f"lies inside {names[wider[0]]}"
        else:
            status = ""
            if overlaps:
                status = f"overlaps {names[overlaps[0]]} in {shared[rule, overlaps[0]] / sizes[rule]:.0%} of its alerts"
        findings += [f"{name} {status}."] * bool(status)
        rows.append((*(", ".join(names[other] for other in own) for own in (inside, overlaps)), status))
    return pd.DataFrame(rows, columns=["inside", "overlaps", "finding"]), findings
