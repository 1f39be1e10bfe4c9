"""Exports a scorecard of two classes, a list or a set as PMML 4.4."""

import re
from importlib.metadata import version
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element, indent, tostring

from rulewright.conditions import conjunction_text
from rulewright.data import Value
from rulewright.errors import RulewrightError
from rulewright.models import Model
from rulewright.models.formulas import Call, Formula, Named, Number, Text, call, split_steps
from rulewright_engine.scorecards.reasons import average_points, factors, risk_scorecard

#: The number of reason codes that a scorecard gives.
_N_REASONS = 4
#: The operators of formulas that have another name in PMML.
_OPERATOR_NAMES = {
    "<": "lessThan",
    "<=": "lessOrEqual",
    ">": "greaterThan",
    ">=": "greaterOrEqual",
    "=": "equal",
    "!=": "notEqual",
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
#: PMML's engines differ on empty text, so this takes its place. It is a gap wherever empty text is.
_GAP = "?"


def pmml(model: Model) -> str:
    """PMML 4.4, for a scorecard of two classes with its reason codes, a list or a set.

    Parameters
    ----------
    model : Model
        A model of classes that has one score, or in which the first rule that matches decides.

    Returns
    -------
    str
        The XML document, with a `Scorecard` or a `TreeModel`.

    Raises
    ------
    RulewrightError
        For any other model, and for what PMML cannot state: dates, durations, control characters, and a plugin's
        condition that has no `expression`.
    """
    predictor = model.predictor
    if "score" in predictor.details and model.classes:
        root = _Document(model).scorecard()
    elif "rule" in predictor.details:
        root = _Document(model).first_match()
    else:
        of_classes = f" of {len(model.classes)} classes" if len(model.classes) > 2 else ""
        raise RulewrightError(
            f"PMML can state a list, a set, or a scorecard of two classes, and not this {predictor.noun}{of_classes}."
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
        self._input_types: dict[str, dict[str, str]] = {}
        self._derived_fields: dict[Formula, Element] = {}
        self._outputs = _element("Output")
        self._used_names = {model.target, *model.needed_attributes()}
        self._score_name = self._new_name("score")
        self._predicates = list(map(self._predicate, model.tests))

    # --- The two kinds of document

    def first_match(self) -> Element:
        """Give a tree of depth one, whose first true child decides. A RuleSetModel could not hold all probabilities."""
        classes = self._model.classes
        predictor: Any = self._model.predictor
        root = _element("Node", _element("True"), id="root")
        for index, rule in enumerate(predictor.listed_rules()):
            predicate = self._predicates[index] if rule.conditions else _element("True")
            number = index if rule.conditions else -1
            node = _element("Node", predicate, id=rule.name or number, score=rule.label)
            if predictor.has_probabilities:
                for label, share in zip(classes, predictor.rule_probabilities[index], strict=True):
                    node.append(
                        _element("ScoreDistribution", value=label, recordCount=share, probability=share)
                    )
            root.append(node)

        class_type = _category_field(classes[0])
        self._add_output("prediction", "predictedValue", **class_type)
        if predictor.has_probabilities:
            for label in classes:
                self._add_output(f"probability_{label}", "probability", value=label, **_NUMBER_FIELD)
        self._add_output("rule", "entityId", **_TEXT_FIELD)
        values = [_element("Value", value=label) for label in classes]
        target = _element("DataField", *values, name=self._model.target, **class_type)
        return self._assemble("TreeModel", target, root, functionName="classification")

    def scorecard(self) -> Element:
        """Give a characteristic for each rule. Those on the same columns share a reason code, and so add up."""
        model = self._model
        card = risk_scorecard(model)
        has_reasons = bool(model.rows and card.rules)
        baselines = average_points(model) if has_reasons else [0] * len(card.rules)
        reason_codes = {
            index: " and ".join(names) for names, indices in factors(card).items() for index in indices
        }
        no_points = _element("Attribute", _element("True"), partialScore=0)
        characteristics = [
            _element(
                "Characteristic",
                _element("Attribute", self._predicates[index], partialScore=rule.points[0]),
                no_points,
                name=rule.name or f"rule {index}: {conjunction_text(rule.conditions)}",
                reasonCode=reason_codes[index],
                baselineScore=baselines[index],
            )
            for index, rule in enumerate(card.rules)
        ]
        if not characteristics:  # PMML requires one
            characteristics = [_element("Characteristic", no_points)]

        self._outputs.append(
            _element("OutputField", name=self._score_name, feature="predictedValue", **_NUMBER_FIELD)
        )
        self._add_output(
            "prediction", "transformedValue", model.expression(), **_category_field(model.classes[0])
        )
        for index, label in enumerate(model.classes):
            probability = model.expression("probability", index)
            self._add_output(f"probability_{label}", "transformedValue", probability, **_NUMBER_FIELD)
        if has_reasons:
            for rank in range(1, _N_REASONS + 1):
                self._add_output(f"reason_{rank}", "reasonCode", rank=rank, **_TEXT_FIELD)
        return self._assemble(
            "Scorecard",
            _element("DataField", name=model.target, **_NUMBER_FIELD),
            _element("Characteristics", *characteristics),
            functionName="regression",
            initialScore=card.default.points[0],
            useReasonCodes=has_reasons,
            reasonCodeAlgorithm="pointsAbove" if card.risk_direction > 0 else "pointsBelow",
            baselineMethod="mean",
        )

    def _assemble(self, tag: str, target: Element, rules: Element, **attributes: Any) -> Element:
        """Put the rules into a model element of this tag, and that into the document, with all fields declared."""
        inputs = [_element("DataField", name=name, **types) for name, types in self._input_types.items()]
        schema = _element(
            "MiningSchema",
            *(_element("MiningField", name=name) for name in self._input_types),
            _element("MiningField", name=self._model.target, usageType="target"),
        )
        transformations = _element("LocalTransformations", *self._derived_fields.values())
        return _element(
            "PMML",
            _element("Header", _element("Application", name="rulewright", version=version("rulewright"))),
            _element("DataDictionary", *inputs, target, numberOfFields=len(inputs) + 1),
            _element(tag, schema, self._outputs, transformations, rules, **attributes),
            xmlns="http://www.dmg.org/PMML-4_4",
            version="4.4",
        )

    def _add_output(self, name: str, feature: str, *formulas: Formula, **attributes: Any) -> None:
        expressions = map(self._expression, formulas)
        self._outputs.append(
            _element("OutputField", *expressions, name=self._new_name(name), feature=feature, **attributes)
        )

    def _new_name(self, name: str) -> str:
        """Claim a field's name, with underscores after it if it is in use."""
        while name in self._used_names:
            name += "_"
        self._used_names.add(name)
        return name

    # --- Formulas

    def _predicate(self, test: Formula) -> Element:
        """Translate a test. A predicate can only compare a field with a constant, and join such comparisons."""
        match test:
            case Call("and" | "or" as operator, tests):
                return _element("CompoundPredicate", *map(self._predicate, tests), booleanOperator=operator)
            case Call("in" | "not in" as operator, (cell, *values)):
                relation, connective = ("=", "or") if operator == "in" else ("!=", "and")
                constants = dict.fromkeys(_GAP if value == "" else value for value in values)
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
            case Call():  # a derived field is 1 where the test holds
                return self._predicate(call(">", call("cases", test, 1.0, 0.0), 0.5))
        raise RulewrightError("PMML cannot state a plugin's condition that has no expression().")

    def _field(self, node: Formula) -> str:
        """Give the name of a field that holds a node's value. Unless that is a column as it is, derive one."""
        types = _TEXT_FIELD if isinstance(node, Text) else _NUMBER_FIELD
        if node in self._derived_fields:
            return self._derived_fields[node].attrib["name"]
        match node:
            case Named():  # the only named value is the score
                return self._score_name
            case Number(column) | Text(column):
                self._input_types[column] = types
                if node == Number(column):
                    return column
                name = self._new_name(f"{column} as read")
                definition = _read_text(node) if isinstance(node, Text) else _read_number(node)
            case _:
                name = self._new_name("quantity")
                definition = self._expression(node)
        self._derived_fields[node] = _element("DerivedField", definition, name=name, **types)
        return name

    def _expression(self, node: Any) -> Element:
        """Translate a formula that gives a value."""
        match node:
            case Named() | Number() | Text():
                return _element("FieldRef", field=self._field(node))
            case Call("double", (number,)):
                return self._expression(number)
            case Call("steps", arguments):
                number, limits, values = split_steps(arguments)
                bins = []
                for (low, high), value in zip(pairwise([None, *limits, None]), values, strict=True):
                    interval = _element("Interval", closure="openClosed", leftMargin=low, rightMargin=high)
                    bins.append(_element("DiscretizeBin", interval, binValue=value))
                return _element(
                    "Discretize", *bins, field=self._field(number), dataType=_DATA_TYPES[type(values[-1])]
                )
            case Call("/", (left, right)):
                divisor = self._expression(right)
                ratio = _apply("/", self._expression(left), divisor)
                return _apply("if", _apply("notEqual", divisor, 0.0), ratio)
            case Call(operator, arguments):
                return _apply(_OPERATOR_NAMES.get(operator, operator), *map(self._expression, arguments))
        return _constant(node)


def _read_text(cell: Text) -> Element:
    text = raw = _element("FieldRef", field=cell.name)
    if cell.trimmed:
        text = _apply("trimBlanks", text)
    if cell.folded:
        text = _apply("lowercase", _apply("replace", text, " {2}", " "))
    if cell.without_zeros:
        text = _apply("replace", text, "^0+(.)", "$1")
    return _apply("if", _apply("isMissing", raw), cell.gap or _GAP, _apply("replace", text, "^$", _GAP))


def _read_number(cell: Number) -> Element:
    if cell.form != "number":
        raise RulewrightError(
            f"PMML has no exact way to test the {cell.form} {cell.name!r}. Turn it into a number before the fit."
        )
    number = raw = _element("FieldRef", field=cell.name)
    for single, threshold in cell.snaps:
        number = _apply("if", _apply("equal", raw, single), threshold, number)
    if cell.codes:  # without a fill this has no else, and then gives a missing value
        number = _apply("if", _apply("isNotIn", raw, *cell.codes), number, cell.fill)
    return number if cell.fill is None else _apply("if", _apply("isMissing", raw), cell.fill, number)


def _category_field(example: Value) -> dict[str, str]:
    """Give the attributes of a field whose categories have the type of this one."""
    return {"optype": "categorical", "dataType": _DATA_TYPES[type(example)]}


def _apply(function: str, *arguments: Element | Value | None) -> Element:
    """Call a function of PMML on elements and constants. An argument that is None is left out."""
    elements = [_constant(argument) for argument in arguments if argument is not None]
    return _element("Apply", *elements, function=function)


def _constant(value: Element | Value) -> Element:
    """Wrap a plain value in an element. An element stays as it is."""
    if isinstance(value, Element):
        return value
    element = _element("Constant", dataType="string" if isinstance(value, str) else "double")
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
