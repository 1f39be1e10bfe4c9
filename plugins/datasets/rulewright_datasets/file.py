"""A data set in a file of the user's."""

from pathlib import Path
from typing import Annotated, Any, Literal

import attrs
from pydantic import BeforeValidator

from rulewright.data import Dataset
from rulewright.hooks.parameters import Component
from rulewright.sources import DataSource

Names = str | list[str] | tuple[str, ...]
Mark = str | bool | int | float
Marks = Mark | list[Mark] | tuple[Mark, ...]
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")


def _as_registered(format: Any) -> Any:
    """CSV and .csv are csv, whereas module:Name keeps its case."""
    return format.lower().lstrip(".") if isinstance(format, str) and ":" not in format else format


@attrs.frozen(kw_only=True)
class File(DataSource):
    """A data file in any format, with the options of `read_dataset`."""

    path: Path
    target: str | None = None
    target_type: Literal["classes", "number", "auto"] | None = None
    ignore: Names = ()
    nominal: Names = ()
    numeric: Names = ()
    dates: Names = ()
    ordered: Names | dict[str, Marks] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    amount: str | None = None
    exposure: str | None = None
    event: str | None = None
    by: str | None = None
    missing: Marks | dict[str, Marks] = ()
    format: Annotated[Any, BeforeValidator(_as_registered), Component("format")] = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    date_format: str | None = None
    sheet: str | int | None = None
    percent: Literal["points", "fraction"] | None = None

    @property
    def name(self) -> str:
        return Path(self.path.stem if self.path.suffix.lower() in _PACKED else self.path).stem

    def load(self, seed: int = 0) -> Dataset:
        from rulewright import read_dataset

        return read_dataset(**attrs.asdict(self, recurse=False))

    def load_like(self, training: Dataset, seed: int) -> Dataset:
        return attrs.evolve(
            self,
            target=self.target or training.target,
            target_type="classes" if training.classes else "number",
            nominal=[a.name for a in training.attributes if a.is_nominal],
            numeric=[a.name for a in training.attributes if not (a.is_nominal or a.is_date)],
            dates=[a.name for a in training.attributes if a.is_date],
        ).load(seed)
