"""The one way in for data files: ARFF, CSV and TSV (also gzipped), xlsx and Parquet."""

from rulewright.reading.options import ReadOptions
from rulewright.reading.prediction import read_for_model
from rulewright.reading.training import read_dataset

__all__ = ["ReadOptions", "read_dataset", "read_for_model"]
