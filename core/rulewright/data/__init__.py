"""Tables and data sets; frames coming in; splits and metrics."""

from rulewright.data.tables import Attribute, Dataset, Floats, Integers, Mask, Table, Value

__all__ = ["Attribute", "Dataset", "Floats", "Integers", "Mask", "Table", "Value"]
