"""Data as learners and models see it: typed tables and data sets, and how users' frames become those."""

from rulewright.data.tables import Attribute, Dataset, Floats, Integers, Mask, Table, Value

__all__ = ["Attribute", "Dataset", "Floats", "Integers", "Mask", "Table", "Value"]
