"""Data files: the built-in formats, and the one way from any format's cells to a typed table.

A file is read in four steps.

1. `opening` unpacks it (`unpacking`), tells its format, and calls that.
2. The format gives `parts`: batches of rows in named columns, which are typed or still text. CSV files
   (`text`, `dialect`, `delimited`) and `workbooks` must first find the table among titles and notes (`layout`,
   `sheets`).
3. `training` gives each column one of the `roles`, or `prediction` matches the columns with a model's.
4. Both convert the `cells` of each column, by `measures` (`numbers`, `dates`), `categories` and `row_values`.

One `reading.Reading` goes through all steps. It holds the options and limits, and collects guesses and warnings.
"""

from rulewright.hooks.specs import Factories, hookimpl


@hookimpl
def rulewright_formats() -> Factories:
    """Register the built-in formats, each by its name in lower case.

    They are imported only here, since every command loads every plugin.
    """
    from rulewright_formats.arff import Arff
    from rulewright_formats.delimited import Csv, Tsv
    from rulewright_formats.excel import Xls, Xlsx
    from rulewright_formats.json_records import Json
    from rulewright_formats.ods import Ods
    from rulewright_formats.parquet import Parquet
    from rulewright_formats.statistical import Sas, Spss, Stata

    formats = Arff, Csv, Tsv, Xlsx, Xls, Ods, Parquet, Json, Stata, Sas, Spss
    return {format.__name__.lower(): format for format in formats}
