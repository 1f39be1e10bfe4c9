"""Data files: the built-in formats, and the one way from any format's cells to a typed table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulewright.hookspecs import Factories, hookimpl

if TYPE_CHECKING:
    from rulewright_formats.prediction import read_for_model, stream_for_model
    from rulewright_formats.training import read_dataset

__all__ = ["read_dataset", "read_for_model", "stream_for_model"]

# Names load on first use, since every command loads every plugin.
_HOMES = {"read_dataset": "training", "read_for_model": "prediction", "stream_for_model": "prediction"}
_FORMATS = {
    "arff": "arff.Arff",
    "csv": "delimited.Csv",
    "tsv": "delimited.Tsv",
    "xlsx": "workbooks.Xlsx",
    "xls": "workbooks.Xls",
    "ods": "ods.Ods",
    "parquet": "parquet.Parquet",
    "json": "json_records.Json",
    "stata": "statistical.Stata",
    "sas": "statistical.Sas",
    "spss": "statistical.Spss",
}


@hookimpl
def rulewright_formats() -> Factories:
    places = {name: place.split(".") for name, place in _FORMATS.items()}
    return {name: getattr(import_module(f"{__name__}.{home}"), kind) for name, (home, kind) in places.items()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
