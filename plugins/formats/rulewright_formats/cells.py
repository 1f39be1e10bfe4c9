"""One column of a part, as its distinct texts and with its missing cells told apart."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.data import Integers
from rulewright.data.columns import codes_for_missing
from rulewright.data.frames import arrow_series
from rulewright.errors import DataError
from rulewright_formats.messages import option
from rulewright_formats.parts import FileColumn, Part, cell_text, holds_text
from rulewright_formats.reading import Reading


@attrs.frozen(eq=False)
class Texts:
    """The cells of a column, as indices into its distinct texts; -1 is a missing cell."""

    codes: Integers
    values: list[str]

    @classmethod
    def of(cls, array: Any) -> "Texts":
        """Numbered by first appearance."""
        if holds_text(array.type):
            encoded = array.dictionary_encode()
            encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
            return cls(encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())
        codes, found = pd.factorize(arrow_series(array))
        return cls(codes, []).renamed([cell_text(value) for value in found])

    def renamed(self, texts: Sequence[str | None]) -> "Texts":
        """With other texts, of which None is missing. Those that are equal merge."""
        seen: dict[str, int] = {}
        codes = [-1 if text is None else seen.setdefault(text, len(seen)) for text in texts]
        kept = self.codes if len(seen) == len(texts) else np.array([*codes, -1], dtype=np.int32)[self.codes]
        return Texts(kept, list(seen))

    def without(self, missing: Collection[str]) -> "Texts":
        return self.renamed([None if value in missing else value for value in self.values])

    def counts(self) -> Integers:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]


@attrs.frozen(eq=False)
class Cells:
    """One column of a part, with what means missing in it."""

    part: Part
    position: int
    name: str
    reading: Reading
    #: Texts that are values here, though they would be gaps elsewhere.
    known: Collection[object] = ()

    @property
    def column(self) -> FileColumn:
        return self.part.columns[self.position]

    @cached_property
    def array(self) -> Any:
        array = self.part.arrays[self.position]
        if pa.types.is_nested(array.type):
            cure = f"Leave it out with {option('ignore', self.name)}."
            raise self.reading.error(f"lists and records cannot be used. {cure}", column=self.name)
        return array

    @cached_property
    def declared(self) -> tuple[str, ...] | None:
        """The values that the file lists."""
        if not (self.column.ordered and pa.types.is_dictionary(self.array.type)):
            return self.column.values
        return tuple(
            str(self.part.clean(cell_text(value))) for value in arrow_series(self.array).cat.categories
        )

    @cached_property
    def codes_for_missing(self) -> set[str]:
        """Those that the user named: for every column, or as column=code."""
        return set(codes_for_missing(self.reading.missing, self.name))

    @cached_property
    def missing(self) -> set[str]:
        return {gap for gap in self.part.gaps if not gap or gap not in self.known} | self.codes_for_missing

    @cached_property
    def texts(self) -> Texts:
        raw, missing = Texts.of(self.array), self.missing
        return raw.renamed([None if text in missing else text for text in map(self.part.clean, raw.values)])

    def line(self, text: str) -> int:
        return int(self.part.lines[np.argmax(self.texts.codes == self.texts.values.index(text))])

    def error(self, text: str, cause: str) -> DataError:
        return self.reading.error(cause, self.line(text), self.name)

    def warn(self, text: str, cause: str) -> None:
        self.reading.warn(cause, self.line(text), self.name)
