"""How each kind of model combines its rules, in SQL."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
from sqlglot import exp

from rulewright.errors import RulewrightError
from rulewright.models import Ensemble, Model, NumberScorecard, RuleSum, Scorecard
from rulewright.models.ensemble import VOTE_UNIT
from rulewright.models.first_match import FirstMatch
from rulewright_exports.sql.conditions import Translator
from rulewright_exports.sql.dialects import Dialect, Layer, Node, cast, whole, written
from rulewright_exports.sql.rule_rows import RuleRows
from rulewright_exports.steps import Steps, class_steps, probability_steps

# Databases limit the depth of an expression to about 1,000, and the columns of a query to 1,664.
_TERMS_A_GROUP = 40
_MAX_SHARED_CELLS = 600
# With more rules than this, each column is converted once, and for DuckDB an ensemble's rules are data.
_SHARE_ABOVE = 100
_STEPS_A_LINE = 4
_LEAST_EXPONENT = -700  # PostgreSQL refuses a result too small for a double
# Stands for a new line until the end. No name or literal holds it.
_BREAK = "\0"


class Query:
    """Writes one output of one model."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        self._predictor, self._dialect = model.predictor, dialect
        _refuse_clashing_names(model, dialect)
        self._prefix = "rw_"
        while any(name.lower().startswith(self._prefix) for name in model.needed_attributes()):
            self._prefix += "x"
        self._layers: dict[str, Layer] = {}
        self._cells: dict[str, Node] = {}

        bodies = self._predictor.bodies
        large = isinstance(self._predictor, RuleSum) and len(bodies) > _SHARE_ABOVE
        self._as_rows = None
        if large and isinstance(self._predictor, Ensemble) and dialect.name == "duckdb":
            self._as_rows = RuleRows(
                self._predictor, dialect, Translator(dialect, model.attributes), self._prefix
            )
            return
        translator = Translator(dialect, model.attributes, self._shared_cell if large else None)
        tests = [translator.text(condition) for condition in bodies.conditions]
        self._rules = [" AND ".join(tests[i] for i in body if i >= 0) for body in bodies.members.tolist()]

    def text(self, output: str, place: int) -> str:
        """`place` is that of the class whose score or probability is wanted."""
        predictor = self._predictor
        if isinstance(predictor, FirstMatch):
            body = self._first_match(predictor, output, place)
        elif output == "rule":
            body = self._matching_rules()
        elif isinstance(predictor, NumberScorecard):
            body = self._in_units(self._total(predictor, 0), predictor.exponent)
        elif isinstance(predictor, Scorecard) and predictor.positive is not None:
            body = self._two_classes(predictor, output, place)
        elif isinstance(predictor, Scorecard | Ensemble):
            body = self._total_a_class(predictor, output, place)
        else:
            raise RulewrightError(f"A {predictor.kind} has no SQL.")
        if output == "prediction" and any(isinstance(label, float) for label in predictor.classes):
            body = cast(body, "DOUBLE")
        text = self._dialect.text(self._dialect.let(self._layers, body))
        return text.replace(f" {_BREAK}", "\n").replace(_BREAK, "\n").lstrip()

    def _first_match(self, rules: FirstMatch, output: str, place: int) -> Node:
        if output == "prediction":
            *values, default = (self._dialect.value(rule.label) for rule in rules.with_default())
        elif output == "rule":
            *values, default = map(whole, [*range(len(rules.rules)), -1])
        else:
            *values, default = map(self._dialect.number, rules.probabilities()[:, place].tolist())
        case = self._case(list(zip(self._rules, values, strict=True)), default)
        return case if output in ("prediction", "rule") else cast(case, "DOUBLE")

    def _matching_rules(self) -> Node:
        """Their numbers, as in '0,3,4'."""
        if self._as_rows:
            return written(self._as_rows.numbers())
        terms = [
            written(f"{_BREAK}  CASE WHEN {rule} THEN ',{number}' ELSE '' END")
            for number, rule in enumerate(self._rules)
        ]
        return exp.Substring(this=_chain(exp.DPipe, terms, self._dialect.value("")), start=whole(2))

    def _two_classes(self, card: Scorecard, output: str, place: int) -> Node:
        total = self._total(card, 0)
        if output == "score":
            return total
        if output == "prediction":
            return self._look_up(exp.Paren(this=total), class_steps(card))
        risk = cast(self._look_up(self._name("total", [total])[0], probability_steps(card)), "DOUBLE")
        return risk if card.classes[place] == card.positive else exp.Paren(this=whole(1) - risk)

    def _total_a_class(self, sums: Scorecard | Ensemble, output: str, place: int) -> Node:
        if output == "score":
            total = self._total(sums, place)
            return self._in_units(total, -round(np.log10(VOTE_UNIT))) if isinstance(sums, Ensemble) else total
        totals = self._name("total", [self._total(sums, own) for own in range(len(sums.classes))])
        (best,) = self._name("best", [self._dialect.greatest([total.copy() for total in totals])])
        if output == "prediction":
            *labels, last = map(self._dialect.value, sums.classes)
            leads = (self._dialect.text(total.eq(best)) for total in totals)
            return self._case(list(zip(leads, labels, strict=False)), last)
        if isinstance(sums, Scorecard):
            steps = probability_steps(sums)
            weights = [cast(self._look_up(best - total, steps), "DOUBLE") for total in totals]
        else:
            least = whole(_LEAST_EXPONENT)
            logits = (_divided(cast(total - best, "DOUBLE"), whole(VOTE_UNIT)) for total in totals)
            weights = [exp.Exp(this=self._dialect.greatest([logit, least.copy()])) for logit in logits]
        return _divided(
            weights[place].copy(), exp.Paren(this=_chain(exp.Add, weights[1:], weights[0], whole(0)))
        )

    def _total(self, sums: RuleSum, place: int) -> Node:
        if self._as_rows:
            if not self._layers:
                self._name("sum", [written(self._as_rows.totals())])
            return written(f"{self._prefix}sum0[{place + 1}]")
        terms = sums.terms
        rules, amounts = (own[terms.totals == place].tolist() for own in (terms.rules, terms.amounts))
        start, zero = whole(int(terms.start[place])), whole(0)
        if np.abs(terms.start).max() + np.abs(terms.amounts).sum() >= 2**30:  # a literal has 32 bits
            start, zero = cast(start, "BIGINT"), cast(zero, "BIGINT")
        cases = [
            written(f"{_BREAK}  CASE WHEN {self._rules[rule]} THEN {amount} ELSE 0 END")
            for rule, amount in zip(rules, amounts, strict=True)
        ]
        total = _chain(exp.Add, cases, start, zero)
        return exp.Paren(this=total) if cases else total

    def _in_units(self, total: Node, exponent: int) -> Node:
        total, unit = cast(total.unnest(), "DOUBLE"), self._dialect.number(10.0 ** abs(exponent))
        if exponent == 0:
            return total
        return exp.Paren(this=exp.Mul(this=total, expression=unit) if exponent > 0 else _divided(total, unit))

    def _look_up(self, points: Node, steps: Steps) -> Node:
        *values, last = map(self._dialect.value, steps.values)
        key = self._dialect.text(points.this if isinstance(points.this, exp.Paren) else points)
        branches = [(f"{key} <= {top}", value) for top, value in zip(steps.tops, values, strict=True)]
        return self._case(branches, last, _STEPS_A_LINE)

    def _case(self, branches: Sequence[tuple[str, Node]], default: Node, a_line: int = 1) -> Node:
        text = self._dialect.text
        whens = [f"WHEN {test} THEN {text(value)}" for test, value in branches or [("1 = 0", default)]]
        lines = [" ".join(whens[start : start + a_line]) for start in range(0, len(whens), a_line)]
        return written(f"{_BREAK}  ".join(["CASE", *lines, f"ELSE {text(default)}"]) + f"{_BREAK}END")

    def _name(self, stem: str, nodes: Sequence[Node]) -> list[Node]:
        """Names values in the layer for `stem`, and gives what stands for them."""
        alias = f"{self._prefix}{stem}s"
        layer = self._layers.setdefault(alias, {})
        names = [f"{self._prefix}{stem}{len(layer) + place}" for place in range(len(nodes))]
        layer.update(zip(names, nodes, strict=True))
        return [self._dialect.named(alias, name) for name in names]

    def _shared_cell(self, node: Node) -> Node:
        key = self._dialect.text(node)
        if key not in self._cells and len(self._cells) < _MAX_SHARED_CELLS:
            (self._cells[key],) = self._name("cell", [node])
        return self._cells.get(key, node).copy()


def _divided(left: Node, right: Node) -> Node:
    return exp.Div(this=left, expression=right)


def _chain(
    operator: type[exp.Add | exp.DPipe], terms: list[Node], first: Node, neutral: Node | None = None
) -> Node:
    """`first` and the terms, joined by the operator in nested groups, each of which begins with `neutral`."""
    while len(terms) > _TERMS_A_GROUP:
        groups = (terms[start : start + _TERMS_A_GROUP] for start in range(0, len(terms), _TERMS_A_GROUP))
        terms = [exp.Paren(this=_chain(operator, group, (neutral or first).copy())) for group in groups]
    return reduce(lambda left, right: operator(this=left, expression=right), terms, first)


def _refuse_clashing_names(model: Model, dialect: Dialect) -> None:
    seen: dict[str, str] = {}
    for name in model.needed_attributes():
        if _BREAK in name:
            raise RulewrightError(f"No database takes the column name {name!r}. Rename the column.")
        if (other := seen.setdefault(name.lower(), name)) != name and not dialect.tells_case:
            raise RulewrightError(f"In {dialect.name}, {other!r} and {name!r} are one column. Rename one.")
