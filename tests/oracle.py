"""The search of Figure 1 in plain Python, row by row, with no shortcut but those that the paper names."""

import math

import numpy as np

from rulewright.conditions import Equals, Threshold


def holds(condition, table, row):
    cell = table.column(condition.attribute)[row]
    if math.isnan(cell):
        return False
    if isinstance(condition, Threshold):
        return cell <= condition.value if condition.operator == "<=" else cell > condition.value
    return (table.attribute(condition.attribute).values[int(cell)] == condition.value) != condition.negated


def counts(examples, rows):
    totals = [0.0, 0.0]
    for row in rows:
        totals[examples.labels[row]] += 1 if examples.weights is None else examples.weights[row]
    return totals[1], totals[0]


def refinements(examples, rows, min_coverage=0):
    """(condition, p, n, rows), in the order of the refiners equality, inequality, threshold."""
    table = examples.table

    def present(attribute):
        return sorted({float(cell) for cell in table.column(attribute.name)[rows] if not math.isnan(cell)})

    nominal = [attribute for attribute in table.attributes if attribute.is_nominal]
    numeric = [attribute for attribute in table.attributes if not attribute.is_nominal]
    conditions = [
        Equals(a.name, a.values[int(code)], negated)
        for negated in (False, True)
        for a in nominal
        for code in present(a)
    ]
    conditions += [
        Threshold(a.name, sign, value) for a in numeric for value in present(a) for sign in ("<=", ">")
    ]
    for condition in conditions:
        covered = [row for row in rows if holds(condition, table, row)]
        p, n = counts(examples, covered)
        if p > 0 and len(covered) < len(rows) and p + n >= min_coverage:
            yield condition, p, n, covered


def greedy_top_down(examples, heuristic, rng, min_coverage=0):
    rows = list(range(len(examples)))
    P, N = p, n = counts(examples, rows)

    def score(p, n):
        return heuristic(np.array([p]), np.array([n]), P, N)[0]

    best = rule = ()
    best_score = score(p, n)
    while n > 0 and (candidates := list(refinements(examples, rows, min_coverage))):
        scores = [score(p, n) for _, p, n, _ in candidates]
        tied = [
            candidate for candidate, value in zip(candidates, scores, strict=True) if value == max(scores)
        ]
        condition, p, n, rows = tied[int(rng.random() * len(tied))]
        rule += (condition,)
        if max(scores) >= best_score:
            best, best_score = rule, max(scores)
    return best
