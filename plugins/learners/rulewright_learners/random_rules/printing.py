"""An ensemble as text, as a table, as SQL and as HTML."""

import html
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulewright.conditions import conjunction_text
from rulewright.data import Integers, Value
from rulewright.errors import RulewrightError
from rulewright.literals import sql_value, value_text
from rulewright.models.printing import percent, rule_table
from rulewright_learners.random_rules.ensemble import VOTE_UNIT, Ensemble

_RULES_SHOWN = 20
_ALIGN_UP_TO = 72
# SQLite's limits: an expression is at most 1,000 deep, and a union has at most 500 parts.
_TERMS_A_GROUP = 100
_MAX_SQL_CLASSES = 500


def rules_frame(ensemble: Ensemble, indices: Integers, classes: tuple[Value, ...]) -> pd.DataFrame:
    rules = ensemble.rules(indices, classes)
    frame = rule_table(rules, indices)
    frame.insert(3, "vote", ensemble.votes[indices] / VOTE_UNIT)
    return frame


def ensemble_text(ensemble: Ensemble, classes: tuple[Value, ...], target: str) -> str:
    rules = ensemble.rules(_shown(ensemble), classes)
    lines = [
        f"IF {conjunction_text(rule.conditions)} THEN {value_text(target)} = {value_text(rule.label)}"
        for rule in rules
    ]
    width = max((len(line) for line in lines if len(line) <= _ALIGN_UP_TO), default=0)
    lines = [
        f"{line:<{width}}  # rule {index}: vote {ensemble.votes[index] / VOTE_UNIT:.3g}, "
        f"expected {percent(rule.expected_precision)}, support {rule.support:.10g}"
        for index, (line, rule) in enumerate(zip(lines, rules, strict=True))
    ]
    base = ", ".join(
        f"{value_text(c)} {b / VOTE_UNIT:.3g}" for c, b in zip(classes, ensemble.base, strict=True)
    )
    # The last line is no comment, so that this text can never be loaded as a rule list.
    return "\n".join([*(f"# {note}" for note in _notes(ensemble, classes)), *lines, f"Base scores: {base}"])


def ensemble_html(ensemble: Ensemble, classes: tuple[Value, ...]) -> str:
    frame = rules_frame(ensemble, _shown(ensemble), classes)
    frame = frame[["rule", "conditions", "label", "vote", "support", "expected_precision"]]
    with pd.option_context("display.max_colwidth", None):
        table = frame.to_html(index=False, border=0, escape=True, formatters={"expected_precision": percent})
    notes = html.escape(" ".join(_notes(ensemble, classes)))
    return f"<div>\n{table if len(ensemble) else ''}\n<p><small>{notes}</small></p>\n</div>"


def ensemble_sql(ensemble: Ensemble, classes: tuple[Value, ...]) -> str:
    if len(classes) > _MAX_SQL_CLASSES:
        raise RulewrightError(
            f"SQL is limited to {_MAX_SQL_CLASSES} classes, and this model has {len(classes)}."
        )
    tests = [condition.to_sql() for condition in ensemble.conditions]
    terms = [[str(base)] for base in ensemble.base.tolist()]
    for body, label, vote in zip(ensemble.bodies.tolist(), ensemble.labels, ensemble.votes, strict=True):
        terms[label].append(
            f"CASE WHEN {' AND '.join(tests[i] for i in body if i >= 0)} THEN {vote} ELSE 0 END"
        )
    parts = [
        f"SELECT {sql_value(label)} AS vote_class, {place} AS vote_place,\n  {_sum(terms[place])} AS vote_sum"
        for place, label in enumerate(classes)
    ]
    union = "\nUNION ALL\n".join(parts)
    return f"(SELECT vote_class FROM (\n{union}\n) AS votes ORDER BY vote_sum DESC, vote_place LIMIT 1)"


def _sum(terms: Sequence[str]) -> str:
    while len(terms) > _TERMS_A_GROUP:
        terms = [f"({_sum(terms[i : i + _TERMS_A_GROUP])})" for i in range(0, len(terms), _TERMS_A_GROUP)]
    return "\n  + ".join(terms)


def _shown(ensemble: Ensemble) -> Integers:
    return np.arange(min(len(ensemble), _RULES_SHOWN))


def _notes(ensemble: Ensemble, classes: tuple[Value, ...]) -> list[str]:
    if not len(ensemble):
        label = value_text(classes[int(ensemble.base.argmax())])
        return [f"No rule did better than the shares of the classes, so every row gets {label}."]
    notes = [
        f"{len(ensemble):,} rule(s). Each that matches adds its vote to its class; the highest score wins.",
        "A missing value satisfies no condition; an unseen category satisfies only !=.",
        "Expected: the share of the rule's class among new rows that match it.",
    ]
    if len(ensemble) > _RULES_SHOWN:
        notes.append(
            f"These are the {_RULES_SHOWN} most useful rules; to_frame() and the format csv give all."
        )
    return notes
