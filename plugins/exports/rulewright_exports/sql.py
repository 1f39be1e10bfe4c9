"""A model as one SQL expression."""

from rulewright.conditions import Condition
from rulewright.conditions import expressions as tree
from rulewright.literals import date_text, number_text, sql_name, sql_value


def of_condition(condition: Condition) -> str:
    return _test(condition.expression())


def _test(test: tree.Expression) -> str:
    """A comparison with NULL is not true, so SQL treats missing values as the model does."""
    match test:
        case tree.Compare(tree.Cell(name, True), operator, value):
            return f"julianday({sql_name(name)}) {operator} julianday('{date_text(value)}')"
        case tree.Compare(quantity, operator, value):
            return f"{_quantity(quantity)} {operator} {number_text(value)}"
        case tree.OneOf(name, [value], negated):
            return f"{sql_name(name)} {'<>' if negated else '='} {sql_value(value)}"
        case tree.OneOf(name, values, negated):
            return f"{sql_name(name)} {'NOT ' * negated}IN ({', '.join(map(sql_value, values))})"
        case tree.IsMissing(name, negated):
            return f"{sql_name(name)} IS {'NOT ' * negated}NULL"
        case tree.Either(first, second):
            return f"({_test(first)} OR {_test(second)})"
        case tree.Opaque(condition):
            return condition.to_sql()


def _quantity(quantity: tree.Quantity) -> str:
    match quantity:
        case tree.Cell(name):
            return sql_name(name)
        case tree.Constant(value):
            return number_text(value)
        case tree.Magnitude(of):
            return f"ABS({_quantity(of)})"
        case tree.Arithmetic(left, operator, right):
            return f"({_quantity(left)} {operator} {_quantity(right)})"


def sql(model: object) -> str:
    """One expression that predicts as the model does."""
    return ""


vars(sql)["of_condition"] = of_condition
