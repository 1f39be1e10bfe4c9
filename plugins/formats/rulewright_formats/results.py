"""Tables of results: as CSV that is safe in a spreadsheet, as Parquet, or as a workbook."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from rulewright.errors import RulewrightError, warn
from rulewright.runtime.files import PathLike, atomic_path, atomic_writer

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
_MAX_SHEET_ROWS = 2**20 - 1
_NEEDS_CSV_QUOTES = re.compile(r'[,;|"\t\r\n]')
_FORMULA = re.compile(r"[\t\r]|\s*+[=+\-@\uff1d\uff0b\uff0d\uff20]")
_PLAIN_NUMBER = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?", re.ASCII)


def csv_text(frame: pd.DataFrame, header: bool = True, separator: str = ",") -> str:
    """A table as CSV in which no text can become a formula: such a cell gets an apostrophe in front."""
    names = [_result_cells(pd.Series(frame.columns, name="the header"))] if header else []
    columns = [_result_cells(column) for _, column in frame.items()]
    # A row of one empty cell would pass for a blank line.
    return "".join((separator.join(row) or '""') + "\n" for row in [*names, *zip(*columns, strict=True)])


def csv_texts(frames: Iterable[pd.DataFrame], separator: str = ",") -> Iterator[str]:
    """The pieces of one CSV file."""
    return (csv_text(frame, not number, separator) for number, frame in enumerate(frames))


def write_frames(frames: Iterator[pd.DataFrame], path: PathLike) -> None:
    """One table from its parts, in the format that the extension names. With none, it is CSV."""
    suffix = Path(path).suffix.lower()
    if suffix in _SEPARATORS:
        with atomic_writer(path) as stream:
            stream.writelines(csv_texts(frames, _SEPARATORS[suffix]))
    elif suffix in (".parquet", ".pq"):
        _write_parquet(frames, path)
    elif suffix == ".xlsx":
        _write_workbook(frames, path)
    else:
        raise RulewrightError(f"{path}: cannot write {suffix} files. Use .csv, .tsv, .parquet or .xlsx.")


def _write_workbook(frames: Iterator[pd.DataFrame], path: PathLike) -> None:
    from openpyxl import Workbook

    from rulewright_engine.sheets import literal_row

    parts = list[pd.DataFrame]()
    for frame in frames:
        parts.append(frame)
        if sum(map(len, parts)) > _MAX_SHEET_ROWS:
            raise RulewrightError(f"{path}: a sheet holds {_MAX_SHEET_ROWS:,} rows. Write .parquet or .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Predictions")
    try:
        for values in chain([parts[0].columns], *(part.itertuples(index=False) for part in parts)):
            sheet.append(literal_row(sheet, values))
    finally:
        sheet.close()
    with atomic_path(path) as partial:
        book.save(partial)


def _write_parquet(frames: Iterator[pd.DataFrame], path: PathLike) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    schema = pa.schema([f.with_type(pa.string()) if f.type == pa.null() else f for f in first.schema])
    with atomic_path(path) as partial, pq.ParquetWriter(partial, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _defuse(text: str) -> str:
    harmless = text in ("+", "-") or not _FORMULA.match(text) or _PLAIN_NUMBER.fullmatch(text)
    return text if harmless else "'" + text


def _result_cells(column: pd.Series) -> list[str]:
    if column.dtype.kind == "f" and isinstance(column.dtype, np.dtype):
        texts = list(map(str, column.to_numpy() if column.dtype.itemsize < 8 else column.tolist()))
    else:
        texts = list(map(str, column.tolist()))
    if column.dtype.kind not in "iubf" or (column.dtype.kind == "f" and "-inf" in texts):
        safe = {text: csv_word(_defuse(text)) for text in set(texts)}
        if any(_defuse(text) != text for text in safe):
            warn(
                f"In the CSV, some cells of {column.name} have an apostrophe in front, so that a spreadsheet does "
                "not run them as formulas. Parquet and xlsx hold the text exactly: --out FILE.parquet or FILE.xlsx."
            )
        texts = [safe[text] for text in texts]
    for row in np.flatnonzero(column.isna().to_numpy()).tolist():
        texts[row] = ""
    return texts


def csv_word(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_CSV_QUOTES.search(text) else text
