"""Writing tables of results: as CSV that is safe to open in a spreadsheet, as Parquet, or as a workbook."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from rulewright.errors import RulewrightError, warn
from rulewright.runtime.files import PathLike, atomic_path, atomic_writer
from rulewright_formats.messages import listed

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}
_MAX_SHEET_ROWS = 2**20 - 1
_NEEDS_QUOTES = re.compile(r'[,;|"\t\r\n]')
#: A spreadsheet runs a cell that starts so, unless it is a plain number or a lone sign.
_FORMULA = re.compile(r"[\t\r]|\s*+[=+\-@\uff1d\uff0b\uff0d\uff20]")
_HARMLESS = re.compile(r"[+-]((\d++\.?\d*+|\.\d++)([eE][+-]?\d++)?)?", re.ASCII)


def csv_text(frame: pd.DataFrame, header: bool = True, separator: str = ",") -> str:
    """Write a frame as CSV in which no text can become a formula.

    Such a text gets an apostrophe in front, with a warning. The index is left out.

    Parameters
    ----------
    frame : DataFrame
        The table.
    header : bool
        Whether the first line has the names of the columns.
    separator : str
        The character between cells.
    """
    rows = [_csv_cells(pd.Series(frame.columns, name="the header"))] if header else []
    rows += zip(*(_csv_cells(column) for _, column in frame.items()), strict=True)
    # A row of one empty cell would pass for a blank line.
    return "".join((separator.join(row) or '""') + "\n" for row in rows)


def csv_texts(frames: Iterable[pd.DataFrame], separator: str = ",") -> Iterator[str]:
    """Yield the pieces of one CSV file, a piece for each frame, with the header in the first."""
    return (csv_text(frame, index == 0, separator) for index, frame in enumerate(frames))


def write_frames(frames: Iterator[pd.DataFrame], path: PathLike) -> None:
    """Write frames with the same columns as one table. The file appears only once it is whole.

    Parameters
    ----------
    frames : iterator of DataFrame
        The rows, in at least one frame.
    path : str or path-like
        The file, whose extension names the format: .csv, .txt, .tsv, .parquet, .pq or .xlsx. With none, it is CSV.
    """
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

    held = []
    for frame in frames:
        held.append(frame)
        if sum(map(len, held)) > _MAX_SHEET_ROWS:
            raise RulewrightError(f"{path}: a sheet holds {_MAX_SHEET_ROWS:,} rows. Write .parquet or .csv.")
    book = Workbook(write_only=True)
    with closing(book.create_sheet("Predictions")) as sheet:
        for row in chain([frame.columns], *(frame.itertuples(index=False) for frame in held)):
            sheet.append(literal_row(sheet, row))
    with atomic_path(path) as partial:
        book.save(partial)


def _write_parquet(frames: Iterator[pd.DataFrame], path: PathLike) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    # A column that is empty in the first frame has no type yet.
    schema = pa.schema(
        field.with_type(pa.string()) if field.type == pa.null() else field for field in first.schema
    )
    with atomic_path(path) as partial, pq.ParquetWriter(partial, schema) as writer:
        for table in chain([first], tables):
            try:
                writer.write_table(table.cast(schema))
            except pa.ArrowException:
                changed = [field.name for field in table.schema if field not in schema]
                raise RulewrightError(
                    f"{path}: the type of {listed(changed)} changes within the data. Write CSV, or give it one type."
                ) from None


def _csv_cells(column: pd.Series) -> Sequence[str]:
    """Write each cell of a column as it stands in CSV."""
    is_float32 = column.dtype in (np.float16, np.float32)  # as Python floats they would gain digits
    cells = column.to_numpy() if is_float32 else column.tolist()
    texts = [cell.hex() if isinstance(cell, bytes) else str(cell) for cell in cells]
    if column.dtype.kind not in "iubf" or "-inf" in texts:
        words = {text: csv_word(text) for text in set(texts)}
        formulas = [text for text in words if _FORMULA.match(text) and not _HARMLESS.fullmatch(text)]
        if formulas:
            words |= {text: csv_word("'" + text) for text in formulas}
            warn(
                f"In the CSV, some cells of {column.name} have an apostrophe in front, so that a spreadsheet does "
                "not run them as formulas. Parquet and xlsx hold the text exactly: --out FILE.parquet or FILE.xlsx."
            )
        texts = [words[text] for text in texts]
    for row in np.flatnonzero(column.isna()):
        texts[row] = ""
    return texts


def csv_word(text: str) -> str:
    """Put a text in quotes if CSV with any of the usual separators needs that."""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
