"""Exports a scorecard with one total, a tariff, a list or a set as PMML 4.4.

The standard leaves open what most functions do with a missing argument, and JPMML throws. So no function here ever
gets one, apart from `isMissing` and `isNotMissing`.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version
from itertools import pairwise, zip_longest
from typing import Any
from xml.etree.ElementTree import Element, indent, tostring

from rulewright.conditions import Missing
from rulewright.data import Value
from rulewright.data.values import MISSING_WORDS
from rulewright.errors import RulewrightError
from rulewright.models import FirstMatch, Model
from rulewright.models.formulas import (
    Call,
    Foreign,
    Formula,
    Named,
    Number,
    Text,
    call,
    combines_rules,
    is_text,
    parts_of,
    split_steps,
)
from rulewright.models.matching import Bodies
from rulewright.models.rules import Body
from rulewright.models.schema import ColumnProfile
from rulewright_engine.scorecards.base import RiskScorecard, Scorecard
from rulewright_engine.scorecards.blocks import Block
from rulewright_engine.scorecards.reasons import (
    N_EXPORTED_REASONS,
    Charge,
    ReasonPlan,
    reason_plan,
    wording_tests,
)

#: The operators of formulas that have another name in PMML.
_COMPARISONS = {
    "<": "lessThan",
    "<=": "lessOrEqual",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
    "=": "equal",
    "!=": "notEqual",
}
_OPERATOR_NAMES = _COMPARISONS | {
    "missing": "isMissing",
    "present": "isNotMissing",
    "in": "isIn",
    "not in": "isNotIn",
    "cases": "if",
    "greatest": "max",
    "least": "min",
}
_DATA_TYPES = {str: "string", bool: "boolean", int: "integer", float: "double"}
_NUMBER_FIELD = {"optype": "continuous", "dataType": "double"}
_TEXT_FIELD = {"optype": "categorical", "dataType": "string"}
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
#: PMML's engines differ on empty text, so this takes its place.
_EMPTY = "(empty text)"
#: A field lists its missing values letter by letter, so each word stands here in its usual spellings.
_GAP_SPELLINGS = sorted(
    {" ", "NaN", "NaT"}.union(*({word, word.upper(), word.title()} for word in MISSING_WORDS))
)
_LONG_CODE = re.compile("[1-9][0-9]{7,14}")
#: A pattern whose one group is a text without the blanks around it. PMML4S cannot read one with square brackets.
_TRIMMED = r"(?s)^(?:\s|\xa0)*(.*?)(?:\s|\xa0)*$"


def pmml(model: Model) -> str:
    """PMML 4.4, for a scorecard with its reason codes, a tariff, a list or a set.

    Parameters
    ----------
    model : Model
        A scorecard that has one total, or a model of classes in which the first rule that matches decides.

    Returns
    -------
    str
        The XML document: a `Scorecard` for a card of risks, a `RegressionModel` for a tariff or a card of amounts,
        and else a `TreeModel`.

    Raises
    ------
    RulewrightError
        For any other model, and for what PMML cannot state: dates, durations, control characters, and a plugin's
        condition that has no `expression`.
    """
    predictor = model.predictor
    if isinstance(predictor, RiskScorecard):
        root = _Document(model).scorecard(predictor)
    elif isinstance(predictor, Scorecard) and not model.classes:
        root = _Document(model).regression()
    elif isinstance(predictor, FirstMatch):
        root = _Document(model).first_match(predictor)
    else:
        of_classes = f" of {len(model.classes)} classes" if len(model.classes) > 2 else ""
        raise RulewrightError(
            f"PMML can state a list, a set, a tariff, or a scorecard with one total, "
            f"and not this {predictor.noun}{of_classes}."
        )
    indent(root)
    text = tostring(root, "unicode")
    if illegal := _NOT_IN_XML.search(text):
        raise RulewrightError(
            f"PMML cannot hold the character {illegal[0]!r}, which a name or a category has."
        )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


class _Document:
    """Builds the document of one model. Translating its formulas collects the fields that it must declare."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._inputs: dict[str, Element] = {}
        self._derived_fields: dict[Formula, Element] = {}
        self._outputs = _element("Output")
        self._new_name = partial(_claim, used={model.target, *model.needed_attributes()})
        self._score_name = self._new_name("score")

    # --- The kinds of document

    def first_match(self, predictor: FirstMatch) -> Element:
        """Give a tree of depth one, whose first true child decides. A RuleSetModel could not hold all probabilities."""
        classes = self._model.classes
        root = _element("Node", _element("True"))
        ids: set[str] = set()  # JPMML refuses a tree in which two are the same
        for index, rule in enumerate(predictor.listed_rules()):
            predicate = self._predicate(self._model.tests[index]) if rule.conditions else _element("True")
            number = index if rule.conditions else -1
            node = _element("Node", predicate, id=_claim(rule.name or str(number), ids), score=rule.label)
            if predictor.rule_probabilities is not None:
                for label, share in zip(classes, predictor.rule_probabilities[index], strict=True):
                    node.append(
                        _element("ScoreDistribution", value=label, recordCount=share, probability=share)
                    )
            root.append(node)
        root.set("id", _claim("root", ids))

        self._add_output("prediction", "predictedValue", **_field_of(classes))
        if predictor.has_probabilities:
            for label in classes:
                self._add_output(f"probability_{label}", "probability", value=label, **_NUMBER_FIELD)
        self._add_output("rule", "entityId", **_TEXT_FIELD)
        return self._assemble("TreeModel", root, classes)

    def regression(self) -> Element:
        """Give a regression on one derived field, which multiplies the card's factors or adds its amounts."""
        prediction = self._model.expression()
        self._score_name = ""  # a total is worked out in its place
        name = self._field(call("double", prediction))
        table = _element(
            "RegressionTable", _element("NumericPredictor", name=name, coefficient=1), intercept=0
        )
        self._add_output("prediction", "predictedValue", **_NUMBER_FIELD)
        return self._assemble("RegressionModel", table)

    def scorecard(self, card: RiskScorecard) -> Element:
        """Give a characteristic for each block. Those that cost a column points share its reason code, and add up."""
        model = self._model
        plan = reason_plan(model) if model.rows and card.rules else None
        charges = plan.charges if plan else [Charge(block, 0, {}) for block in card.blocks]
        characteristics = [
            _element(
                "Characteristic",
                *self._attributes(card, block, charged_if, plan),
                name=block.name,
                baselineScore=baseline,
            )
            for block, baseline, charged_if in charges
        ]
        if not characteristics:  # PMML requires one
            characteristics = [_element("Characteristic", self._attribute([], 0))]

        self._outputs.append(
            _element("OutputField", name=self._score_name, feature="predictedValue", **_NUMBER_FIELD)
        )
        self._add_output("prediction", "transformedValue", model.expression(), **_field_of(model.classes))
        for index, label in enumerate(model.classes):
            probability = model.expression("probability", index)
            self._add_output(f"probability_{label}", "transformedValue", probability, **_NUMBER_FIELD)
        if plan:
            for rank in range(1, N_EXPORTED_REASONS + 1):
                self._add_output(f"reason_{rank}", "reasonCode", rank=rank, **_TEXT_FIELD)
        return self._assemble(
            "Scorecard",
            _element("Characteristics", *characteristics),
            initialScore=float(card.default.points[0]),
            useReasonCodes=bool(plan),
            reasonCodeAlgorithm="pointsAbove" if card.risk_direction > 0 else "pointsBelow",
            baselineMethod="mean",
        )

    def _attributes(
        self, card: RiskScorecard, block: Block, charged_if: dict[str, Body], plan: ReasonPlan | None
    ) -> Iterator[Element]:
        """Yield an attribute for each wording of each column that the block can cost points."""
        model = self._model
        formula = card.block_formula(model.tests, block)
        if not plan:
            yield self._attribute([], formula)
            return
        for place, (column, passed) in enumerate(charged_if.items()):
            wording = plan.wordings[column]
            fixed_points = {rule.conditions: rule.points[0] for rule in block.rules if not rule.slope}
            # A gap that is filled is in another bin than its wording says.
            if model.schema.get(column, ColumnProfile()).fill is not None:
                fixed_points.pop((Missing(column),), None)
            earlier = model.tests_of(Bodies.of([passed] if passed else []))
            for (body, text), test in zip_longest(wording.items(), wording_tests(model, wording)):
                # A case that is not charged to the first column has failed a test of the rule, and has no points.
                points = fixed_points.get(body, formula) if place == 0 else 0
                yield self._attribute([*earlier, test] if body else earlier, points, text)

    def _attribute(self, tests: list[Formula], points: Formula, reason: str | None = None) -> Element:
        predicate = self._predicate(call("and", *tests)) if tests else _element("True")
        if isinstance(points, int | float):  # JPMML would cut an integer to 32 bits
            return _element("Attribute", predicate, partialScore=float(points), reasonCode=reason)
        score = _element("ComplexPartialScore", self._reference(points))
        return _element("Attribute", predicate, score, reasonCode=reason)

    def _assemble(
        self, tag: str, rules: Element, classes: Sequence[Value] = (), **attributes: Any
    ) -> Element:
        """Put the rules into a model element of this tag, and that into the document, with all fields declared.

        The element predicts one of the `classes`, or a number if there are none.
        """
        values = [_element("Value", value=label) for label in classes]
        target = _element("DataField", *values, name=self._model.target, **_field_of(classes))
        function = "classification" if classes else "regression"
        inputs = self._inputs.values()
        schema = _element(
            "MiningSchema",
            *(_element("MiningField", name=name) for name in self._inputs),
            _element("MiningField", name=self._model.target, usageType="target"),
        )
        transformations = _element("LocalTransformations", *self._derived_fields.values())
        return _element(
            "PMML",
            _element("Header", _element("Application", name="rulewright", version=version("rulewright"))),
            _element("DataDictionary", *inputs, target, numberOfFields=len(inputs) + 1),
            _element(tag, schema, self._outputs, transformations, rules, functionName=function, **attributes),
            xmlns="http://www.dmg.org/PMML-4_4",
            version="4.4",
        )

    def _add_output(self, name: str, feature: str, *formulas: Formula, **attributes: Any) -> None:
        expressions = map(self._expression, formulas)
        self._outputs.append(
            _element("OutputField", *expressions, name=self._new_name(name), feature=feature, **attributes)
        )

    # --- Formulas

    def _predicate(self, test: Formula) -> Element:
        """Translate a test. A predicate can only compare a field with a constant, and join such comparisons."""
        match test:
            case Call("and" | "or" as operator, tests):
                return _element("CompoundPredicate", *map(self._predicate, tests), booleanOperator=operator)
            case Call("in" | "not in" as operator, (cell, *values)):
                relation, connective = ("=", "or") if operator == "in" else ("!=", "and")
                constants = _spelt_out(values)
                return self._predicate(
                    call(connective, *(call(relation, cell, value) for value in constants))
                )
            case Call("missing" | "present" as operator, (cell,)):
                return _element(
                    "SimplePredicate", field=self._field(cell), operator=_OPERATOR_NAMES[operator]
                )
            case Call(operator, (left, str() | float() as value)):
                return _element(
                    "SimplePredicate",
                    field=self._field(left),
                    operator=_OPERATOR_NAMES[operator],
                    value=value,
                )
        # For any other test, a derived field is 1 where it holds.
        return self._predicate(call(">", call("cases", test, 1.0, 0.0), 0.5))

    def _field(self, node: Formula) -> str:
        """Give the name of a field that holds a node's value. Unless that is a column as it is, derive one."""
        if node in self._derived_fields:
            return self._derived_fields[node].attrib["name"]
        match node:
            case Named(_, total):  # the only named value is the score
                return self._score_name or self._field(total)
            case Number(column) | Text(column):
                self._inputs[column] = _input_field(node)
                if node == Number(column):
                    return column
                name = self._new_name(f"{column} as read")
                definition = _read_text(node) if isinstance(node, Text) else self._read_number(node)
            case _:
                name = self._new_name("quantity")
                definition = self._expression(node)
        types = _TEXT_FIELD if is_text(node) else _NUMBER_FIELD
        self._derived_fields[node] = _element("DerivedField", definition, name=name, **types)
        return name

    def _read_number(self, cell: Number) -> Element:
        if cell.form != "number":
            raise RulewrightError(
                f"PMML has no exact way to test the {cell.form} {cell.name!r}. Turn it into a number before the fit."
            )
        number = raw = _element("FieldRef", field=cell.name)
        signed = Number(cell.name, per_cent=cell.per_cent)
        if cell.per_cent and cell != signed:  # only a field can turn text into a number
            number = raw = self._reference(signed)
        elif cell.per_cent:
            # The sign becomes a power of ten in the text, since 12.3 / 100 is not quite 0.123.
            number = _apply("replace", raw, r"\s*%", "e-2" if cell.per_cent > 1 else "e0")
        for single, threshold in cell.snaps:
            number = _apply("if", _apply("=", raw, single), threshold, number)
        if cell.codes:  # without a fill this has no else, and then gives a missing value
            number = _apply("if", _apply("not in", raw, *cell.codes), number, cell.fill)
        return _apply("if", _apply("present", raw), number, cell.fill)

    def _reference(self, node: Formula) -> Element:
        """Refer to the field that holds a node's value. A constant stands for itself."""
        if isinstance(node, str | int | float):
            return _constant(node)
        return _element("FieldRef", field=self._field(node))

    def _expression(self, node: Any) -> Element:
        """Translate a formula that gives a value."""
        match node:
            case Call("double", (number,)):
                return self._expression(number)
            case Call("steps", arguments):
                number, limits, values = split_steps(arguments)
                bins = []
                for (low, high), value in zip(pairwise([None, *limits, None]), values, strict=True):
                    interval = _element("Interval", closure="openClosed", leftMargin=low, rightMargin=high)
                    bins.append(_element("DiscretizeBin", interval, binValue=value))
                return _element("Discretize", *bins, field=self._field(number), dataType=_data_type(values))
            case Call("+" | "*" as operator, arguments) if combines_rules(node):
                return _apply("sum" if operator == "+" else "product", *map(self._expression, arguments))
            case Call("missing" | "present" as operator, (cell,)):
                return _apply(operator, self._reference(cell))
            case Call(operator, arguments) if operator in ("cases", "and", "or") or _uses_score(node):
                # Neither a score nor a test is ever missing.
                return _apply(operator, *map(self._expression, arguments))
            case Call("in" | "not in" as operator, (text, *values)):
                cell = self._reference(text)
                return _apply(
                    "if", _apply("present", cell), _apply(operator, cell, *_spelt_out(values)), False
                )
            case Call(operator, arguments):
                return self._guarded(operator, *map(self._reference, arguments))
            case Foreign():
                raise RulewrightError("PMML cannot state a plugin's condition that has no expression().")
        return self._reference(node)

    def _guarded(self, operator: str, *operands: Element) -> Element:
        """Apply an operator. A missing operand fails a comparison, and makes arithmetic missing, as `/ 0` does."""
        otherwise = False if operator in _COMPARISONS else None
        result = _apply(operator, *operands)
        result.set("invalidValueTreatment", "asMissing")  # infinity minus infinity
        if operator == "/":
            result = _apply("if", _apply("!=", operands[1], 0.0), result)
        for operand in operands:
            if operand.tag == "FieldRef":
                result = _apply("if", _apply("present", operand), result, otherwise)
        return result


def _claim(name: str, used: set[str]) -> str:
    """Add a name to those in use, with underscores after it if it is among them."""
    while name in used:
        name += "_"
    used.add(name)
    return name


def _input_field(cell: Number | Text) -> Element:
    """Declare a column. One whose numbers may have a per cent sign arrives as text."""
    if isinstance(cell, Text):
        return _element("DataField", name=cell.name, **_TEXT_FIELD)
    gaps = [_element("Value", value=word, property="missing") for word in _GAP_SPELLINGS]
    return _element("DataField", *gaps, name=cell.name, **(_TEXT_FIELD if cell.per_cent else _NUMBER_FIELD))


def _read_text(cell: Text) -> Element:
    text = raw = _element("FieldRef", field=cell.name)
    if cell.trimmed:
        text = _apply("replace", text, _TRIMMED, "$1")
    if cell.folded:
        text = _apply("lowercase", _apply("replace", text, " {2}", " "))
    if cell.without_zeros:
        text = _apply("replace", text, "^0+(.)", "$1")
    return _apply("if", _apply("missing", raw), cell.gap or _EMPTY, _apply("replace", text, r"^\z", _EMPTY))


def _spelt_out(values: Sequence[Value]) -> list[Value]:
    """List the constants of `in` as a field has them. Java writes the double 12345678 as 1.2345678E7."""
    constants = [_EMPTY if value == "" else value for value in values]
    for value in values:
        if isinstance(value, str) and _LONG_CODE.fullmatch(value):
            constants.append(f"{value[0]}.{value[1:].rstrip('0') or 0}e{len(value) - 1}")
    return constants


def _field_of(classes: Sequence[Value]) -> dict[str, str]:
    """Give the types of a field that holds one of these classes, or a number if there are none."""
    return {"optype": "categorical", "dataType": _data_type(classes)} if classes else _NUMBER_FIELD


def _data_type(values: Sequence[Value]) -> str:
    """Name the type of these values. Whole numbers beyond JPMML's 32 bits become text."""
    if any(isinstance(value, int) and abs(value) >= 2**31 for value in values):
        return "string"
    return _DATA_TYPES[type(values[0])]


def _uses_score(node: Formula) -> bool:
    return any(isinstance(part, Named) for part in parts_of(node))


def _apply(function: str, *arguments: Element | Value | None) -> Element:
    """Call an operator or a function of PMML on elements and constants. An argument that is None is left out."""
    elements = [_constant(argument) for argument in arguments if argument is not None]
    return _element("Apply", *elements, function=_OPERATOR_NAMES.get(function, function))


def _constant(value: Element | Value) -> Element:
    """Wrap a plain value in an element. An element stays as it is."""
    if isinstance(value, Element):
        return value
    element = _element("Constant", dataType="double" if type(value) is int else _DATA_TYPES[type(value)])
    element.text = _xml_text(value)
    return element


def _element(tag: str, *children: Element, **attributes: Any) -> Element:
    """Make an element. An attribute that is None is left out."""
    element = Element(
        tag, {name: _xml_text(value) for name, value in attributes.items() if value is not None}
    )
    element.extend(children)
    return element


def _xml_text(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
