"""One column of a file while it is converted: its raw cells, its distinct texts, and its numbers."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.data import Floats, Integers, Mask
from rulewright.data.columns import codes_for_missing
from rulewright.data.frames import arrow_series
from rulewright.errors import DataError
from rulewright_formats.messages import option
from rulewright_formats.parts import ColumnKind, Part, cell_text, holds_text
from rulewright_formats.reading import Reading


@attrs.frozen(eq=False)
class Texts:
    """A column as its distinct texts, so that each is converted only once.

    Attributes
    ----------
    codes : ndarray of shape (n_rows,)
        The index of each row's text in `values`, or -1 for a missing cell.
    values : list of str
        The distinct texts, in the order of their first appearance.
    """

    codes: Integers
    values: list[str]

    def counts(self) -> Integers:
        """Count the rows that have each text."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def by_row(self, values: Iterable[Any]) -> Any:
        """Give an array with an entry for each row, from one for each distinct text. A missing cell gets None."""
        return np.array([*values, None], dtype=object)[self.codes]


def merge_texts(codes: Integers, texts: Sequence[str | None]) -> Texts:
    """Make `Texts` from codes into a list that may hold a text twice, or None for a missing one."""
    distinct: dict[str, int] = {}
    new_codes = [-1 if text is None else distinct.setdefault(text, len(distinct)) for text in texts]
    if len(distinct) < len(texts):
        codes = np.array([*new_codes, -1], dtype=np.int32)[codes]
    return Texts(codes, list(distinct))


class FileCells:
    """The cells of one column in a part of a file.

    Parameters
    ----------
    part : Part
        The rows.
    position : int
        The position of the column in the part.
    reading : Reading
        The state of reading the file.
    chosen_kind : {"numeric", "nominal", "date"}, optional
        The type that the user or the model asks for. It overrules the one that the file declares.
    name : str, optional
        The name to use in place of the file's.
    known : collection, optional
        The categories that the model knows. They are values here, even if they would be missing elsewhere.

    Attributes
    ----------
    column : FileColumn
        What the file says about the column.
    kind : {"numeric", "nominal", "date"} or None
        The chosen or declared type. Where there is none, `read_measures` fills in what the cells show.
    is_chosen : bool
        Whether a `chosen_kind` was given.
    missing_codes : set of str
        The texts that the user named as missing.
    missing : set of str
        All texts that are missing here, whatever the type.
    numbers : ndarray of shape (n_rows,)
        The converted cells. `read_measures` sets it to a column of the matrix that it returns.
    """

    numbers: Floats

    def __init__(
        self,
        part: Part,
        position: int,
        reading: Reading,
        chosen_kind: ColumnKind | None = None,
        name: str | None = None,
        known: Collection[object] = (),
    ) -> None:
        self.part = part
        self.position = position
        self.reading = reading
        self.column = part.columns[position]
        self.name = name or self.column.name
        self.is_chosen = chosen_kind is not None
        self.kind = chosen_kind or self.column.kind
        self.missing_codes = set(codes_for_missing(reading.missing, self.name))
        self.missing = self.missing_codes | {gap for gap in part.gaps if not gap or gap not in known}

    @cached_property
    def array(self) -> Any:
        """The raw cells, as an Arrow array."""
        array = self.part.arrays[self.position]
        if pa.types.is_nested(array.type):
            advice = "" if self.reading.expected else f" Leave it out with {option('ignore', self.name)}."
            raise self.error(f"lists and records cannot be used.{advice}")
        return array

    @cached_property
    def declared(self) -> Sequence[str] | None:
        """The categories that the file lists, if it does."""
        if not (self.column.ordered and pa.types.is_dictionary(self.array.type)):
            return self.column.values
        return [str(self.part.clean(cell_text(value))) for value in arrow_series(self.array).cat.categories]

    @cached_property
    def texts(self) -> Texts:
        """The cleaned texts of the cells."""
        if holds_text(self.array.type):
            encoded = self.array.dictionary_encode()
            if isinstance(encoded, pa.ChunkedArray):
                encoded = encoded.combine_chunks()
            codes = encoded.indices.fill_null(-1).to_numpy()
            raw_texts = encoded.dictionary.to_pylist()
        else:
            codes, values = pd.factorize(arrow_series(self.array))
            raw_texts = map(cell_text, values)
        cleaned = map(self.part.clean, raw_texts)
        return merge_texts(codes, [None if text in self.missing else text for text in cleaned])

    def line(self, where: str | Mask | None) -> int | None:
        """Give the first line that holds a text, or that a mask marks. None stands for the whole column."""
        if isinstance(where, str):
            where = self.texts.codes == self.texts.values.index(where)
        return None if where is None else self.part.lines[where.argmax()]

    def error(self, cause: str, where: str | Mask | None = None) -> DataError:
        """Make an error that names this column, and the `line` of `where`."""
        return self.reading.error(cause, self.line(where), self.name)

    def warn(self, cause: str, where: str | Mask | None = None) -> None:
        """Keep a warning that names this column, and the `line` of `where`."""
        self.reading.warn(cause, self.line(where), self.name)
