"""Data files: the built-in formats, and the one way from any format's cells to a typed table.

`opening` unpacks a file and calls its format, which gives `parts`: rows of named columns, typed or still text.
Text files and workbooks first find their table (`dialect`, `layout`, `sheets`). Then `training` gives each
column a role and a type, or `prediction` matches it with a model's; both convert `cells` through `measures`
(`numbers`, `dates`) and `categories`. A `reading` goes along, with the options, limits, guesses and warnings.
"""

from typing import TYPE_CHECKING, Any

from rulewright.hooks.specs import Factories, hookimpl

if TYPE_CHECKING:
    from rulewright_formats.training import read_dataset

__all__ = ["read_dataset"]


@hookimpl
def rulewright_formats() -> Factories:
    from rulewright_formats.arff import Arff
    from rulewright_formats.delimited import Csv, Tsv
    from rulewright_formats.excel import Xls, Xlsx
    from rulewright_formats.json_records import Json
    from rulewright_formats.ods import Ods
    from rulewright_formats.parquet import Parquet
    from rulewright_formats.statistical import Sas, Spss, Stata

    kinds = Arff, Csv, Tsv, Xlsx, Xls, Ods, Parquet, Json, Stata, Sas, Spss
    return {kind.__name__.lower(): kind for kind in kinds}


def __getattr__(name: str) -> Any:
    """`read_dataset` loads on first use, since every command loads every plugin."""
    if name != "read_dataset":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from rulewright_formats.training import read_dataset

    return read_dataset
