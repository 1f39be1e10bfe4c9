"""A scorecard of two classes, a list or a set as PMML 4.4."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, cast
from xml.etree.ElementTree import Element, indent, tostring

from rulewright.conditions import conjunction_text
from rulewright.data import Value
from rulewright.errors import RulewrightError
from rulewright.models import FirstMatch, Model
from rulewright.models.formulas import Call, Formula, Named, Number, Text
from rulewright_engine.scorecards.reasons import average_points, factors, risk_scorecard

_NAMESPACE = "http://www.dmg.org/PMML-4_4"
_REASONS = 4
_RELATIONS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
_RELATIONS |= {"=": "equal", "!=": "notEqual", "missing": "isMissing", "present": "isNotMissing"}
_FUNCTIONS = _RELATIONS | {own: own for own in ("+", "-", "*", "abs", "exp", "and", "or")}
_FUNCTIONS |= {"in": "isIn", "not in": "isNotIn", "cases": "if"}
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
# PMML's engines differ on empty text. This word is a gap wherever empty text is.
_GAP = "?"


def pmml(model: Model) -> str:
    """PMML 4.4, for a scorecard of two classes with its reason codes, a list or a set."""
    predictor = model.predictor
    has_score = "score" in predictor.details and bool(model.classes)
    if not (has_score or "rule" in predictor.details):
        kind = predictor.noun + f" of {len(model.classes)} classes" * (len(model.classes) > 2)
        raise RulewrightError(
            f"PMML can state a list, a set, or a scorecard of two classes, and not this {kind}."
        )
    writer = _Writer(model)
    root = writer.scorecard() if has_score else writer.first_match()
    indent(root)
    text = tostring(root, "unicode")
    if found := _NOT_IN_XML.search(text):
        raise RulewrightError(f"PMML cannot hold the character {found[0]!r}, which a name or a category has.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _node(tag: str, *children: Element, **attributes: Any) -> Element:
    element = Element(tag, {key: _text(value) for key, value in attributes.items()})
    element.extend(children)
    return element


def _text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _type(value: Value) -> dict[str, str]:
    kind = {str: "string", bool: "boolean", int: "integer", float: "double"}[type(value)]
    return {"optype": "categorical", "dataType": kind}


_NUMERIC = {"optype": "continuous", "dataType": "double"}


class _Writer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._inputs: dict[str, dict[str, str]] = {}
        self._derived: dict[Formula, Element] = {}
        self._taken = {model.target, *model.needed_attributes()}
        self._score = self._free("score")
        self._predicates = [self._predicate(test) for test in model.tests]

    def first_match(self) -> Element:
        """A tree of depth one, whose first true child decides. Unlike a RuleSetModel, it holds all probabilities."""
        model, chances, nodes = self._model, cast(FirstMatch, self._model.predictor).rule_probabilities, []
        for index, rule in enumerate(model.predictor.listed_rules()):
            shares = () if chances is None else zip(model.classes, chances[index].tolist(), strict=True)
            spread = (_node("ScoreDistribution", value=c, recordCount=p, probability=p) for c, p in shares)
            test = self._predicates[index] if rule.conditions else _node("True")
            nodes.append(
                _node(
                    "Node",
                    test,
                    *spread,
                    id=rule.name or (index if rule.conditions else -1),
                    score=rule.label,
                )
            )
        outputs = [
            self._output("prediction", "predictedValue", **_type(model.classes[0])),
            *(
                self._output(f"probability_{label}", "probability", value=label, **_NUMERIC)
                for label in (() if chances is None else model.classes)
            ),
            self._output("rule", "entityId", **_type("")),
        ]
        target = _node(
            "DataField",
            *(_node("Value", value=own) for own in model.classes),
            name=model.target,
            **_type(model.classes[0]),
        )
        body = _node("Node", _node("True"), *nodes, id="root")
        return self._document("TreeModel", target, outputs, body, functionName="classification")

    def scorecard(self) -> Element:
        """A characteristic for each rule. Those on the same columns share a reason code, and so add up."""
        model, card = self._model, risk_scorecard(self._model)
        has_reasons = bool(model.rows and card.rules)
        average = average_points(model).tolist() if has_reasons else [0] * len(card.rules)
        codes = {rule: " and ".join(names) for names, rules in factors(card).items() for rule in rules}
        characteristics = [
            _node(
                "Characteristic",
                _node("Attribute", self._predicates[index], partialScore=rule.points[0]),
                _node("Attribute", _node("True"), partialScore=0),
                name=rule.name or f"rule {index}: {conjunction_text(rule.conditions)}",
                reasonCode=codes[index],
                baselineScore=average[index],
            )
            for index, rule in enumerate(card.rules)
        ] or [_node("Characteristic", _node("Attribute", _node("True"), partialScore=0))]
        outputs = [
            _node("OutputField", name=self._score, feature="predictedValue", **_NUMERIC),
            self._output(
                "prediction", "transformedValue", model.expression("prediction"), **_type(model.classes[0])
            ),
            *(
                self._output(
                    f"probability_{label}",
                    "transformedValue",
                    model.expression("probability", place),
                    **_NUMERIC,
                )
                for place, label in enumerate(model.classes)
            ),
            *(
                self._output(f"reason_{n + 1}", "reasonCode", rank=n + 1, **_type(""))
                for n in range(_REASONS * has_reasons)
            ),
        ]
        return self._document(
            "Scorecard",
            _node("DataField", name=model.target, **_NUMERIC),
            outputs,
            _node("Characteristics", *characteristics),
            functionName="regression",
            initialScore=card.default.points[0],
            useReasonCodes=has_reasons,
            reasonCodeAlgorithm="pointsAbove" if card.risk_direction > 0 else "pointsBelow",
            baselineMethod="mean",
        )

    def _document(
        self, tag: str, target: Element, outputs: list[Element], body: Element, **options: Any
    ) -> Element:
        fields = [*(_node("DataField", name=name, **kind) for name, kind in self._inputs.items()), target]
        used = [
            *(_node("MiningField", name=name) for name in self._inputs),
            _node("MiningField", name=self._model.target, usageType="target"),
        ]
        parts = (
            _node("MiningSchema", *used),
            _node("Output", *outputs),
            _node("LocalTransformations", *self._derived.values()),
        )
        return _node(
            "PMML",
            _node("Header", _node("Application", name="rulewright", version=version("rulewright"))),
            _node("DataDictionary", *fields, numberOfFields=len(fields)),
            _node(tag, *parts, body, **options),
            xmlns=_NAMESPACE,
            version="4.4",
        )

    def _output(self, name: str, feature: str, *formula: Formula, **attributes: Any) -> Element:
        return _node(
            "OutputField",
            *map(self._expression, formula),
            name=self._free(name),
            feature=feature,
            **attributes,
        )

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _predicate(self, test: Formula) -> Element:
        match test:
            case Call("and" | "or" as operator, parts):
                return _node("CompoundPredicate", *map(self._predicate, parts), booleanOperator=operator)
            case Call("in" | "not in" as operator, (cell, *values)):
                relation, joining = ("=", "or") if operator == "in" else ("!=", "and")
                tests = tuple(
                    Call(relation, (cell, own))
                    for own in dict.fromkeys(v if v != "" else _GAP for v in values)
                )
                return self._predicate(Call(joining, tests) if len(tests) > 1 else tests[0])
            case Call("missing" | "present" as operator, (cell,)):
                return _node("SimplePredicate", field=self._field(cell), operator=_RELATIONS[operator])
            case Call(operator, (left, str() | float() as value)):
                return _node(
                    "SimplePredicate", field=self._field(left), operator=_RELATIONS[operator], value=value
                )
            case Call():
                return self._predicate(Call(">", (Call("cases", (test, 1.0, 0.0)), 0.5)))
        raise RulewrightError("PMML cannot state a plugin's condition that has no expression().")

    def _field(self, node: Formula) -> str:
        if isinstance(node, Number) and node == Number(node.name):
            return self._input(node).attrib["field"]
        if node not in self._derived:
            name = self._free(f"{node.name} as read" if isinstance(node, Number | Text) else "quantity")
            definition = self._cell(node) if isinstance(node, Number | Text) else self._expression(node)
            self._derived[node] = _node(
                "DerivedField", definition, name=name, **(_type("") if isinstance(node, Text) else _NUMERIC)
            )
        return self._derived[node].attrib["name"]

    def _input(self, cell: Number | Text) -> Element:
        self._inputs[cell.name] = _NUMERIC if isinstance(cell, Number) else _type("")
        return _node("FieldRef", field=cell.name)

    def _cell(self, cell: Number | Text) -> Element:
        raw = value = self._input(cell)
        if isinstance(cell, Text):
            value = _apply("trimBlanks", raw) if cell.trimmed else raw
            value = _apply("lowercase", _apply("replace", value, " {2}", " ")) if cell.folded else value
            value = _apply("replace", value, "^0+(.)", "$1") if cell.without_zeros else value
            return _apply(
                "if", _apply("isMissing", raw), cell.gap or _GAP, _apply("replace", value, "^$", _GAP)
            )
        if cell.form != "number":
            raise RulewrightError(
                f"PMML has no exact way to test the {cell.form} {cell.name!r}. Turn it into a number before the fit."
            )
        for single, double in cell.snaps:
            value = _apply("if", _apply("equal", raw, single), double, value)
        if cell.codes:
            value = _apply(
                "if", _apply("isNotIn", raw, *cell.codes), value, *[cell.fill] * (cell.fill is not None)
            )
        return value if cell.fill is None else _apply("if", _apply("isMissing", raw), cell.fill, value)

    def _expression(self, node: Any) -> Element:
        match node:
            case Named():
                return _node("FieldRef", field=self._score)
            case Number() | Text():
                return _node("FieldRef", field=self._field(node))
            case Call("double", (number,)):
                return self._expression(number)
            case Call("steps", (number, *rest)):
                return self._steps(number, rest[: len(rest) // 2], rest[len(rest) // 2 :])
            case Call("/", (left, right)):
                divisor = self._expression(right)
                return _apply(
                    "if", _apply("notEqual", divisor, 0.0), _apply("/", self._expression(left), divisor)
                )
            case Call(operator, arguments):
                return _apply(_FUNCTIONS[operator], *map(self._expression, arguments))
        return _constant(node)

    def _steps(self, number: Formula, tops: Sequence[Any], values: Sequence[Any]) -> Element:
        lows = ({}, *({"leftMargin": top} for top in tops))
        highs = (*({"rightMargin": top} for top in tops), {})
        bins = (
            _node("DiscretizeBin", _node("Interval", closure="openClosed", **low, **high), binValue=value)
            for low, high, value in zip(lows, highs, values, strict=True)
        )
        field = self._expression(number).attrib["field"]
        return _node("Discretize", *bins, field=field, dataType=_type(values[-1])["dataType"])


def _constant(value: Value) -> Element:
    element = _node("Constant", dataType="string" if isinstance(value, str) else "double")
    element.text = _text(value)
    return element


def _apply(function: str, *arguments: Any) -> Element:
    return _node(
        "Apply",
        *(own if isinstance(own, Element) else _constant(own) for own in arguments),
        function=function,
    )
