"""The one way in for data files: ARFF, CSV and TSV (also gzipped), xlsx and Parquet."""

from rulewright_formats.options import ReadOptions
from rulewright_formats.prediction import read_for_model
from rulewright_formats.training import read_dataset

__all__ = ["ReadOptions", "read_dataset", "read_for_model"]
