"""A file's 12% is learnt as 12, but a frame or Parquet may hold it as 0.12, with no sign to tell by."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rulewright.data.tables import Floats, Table

#: Under this key, a model's `reading` has the `usual_size` of each column that had per cent signs.
PERCENT_SIZES = "percent_sizes"


def usual_size(cells: Floats) -> float:
    sizes = np.abs(cells[np.isfinite(cells) & (cells != 0)])
    return float(np.median(sizes)) if len(sizes) else 0.0


def fraction_doubts(table: Table, reading: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each such column that is now nearer a hundredth of its size than its size, with a warning for it."""
    sizes = reading.get(PERCENT_SIZES)
    for name, learnt in sizes.items() if isinstance(sizes, Mapping) else ():
        if name in table.positions and isinstance(learnt, int | float):
            size = usual_size(table.column(name))
            if 0 < size < learnt / 10 and size <= 1:
                yield (
                    name,
                    (
                        f"Column {name!r} seems to hold fractions such as 0.12, but the model learnt 12% as 12. If so, "
                        "the predictions are wrong: multiply it by 100, or fit with --percent fraction."
                    ),
                )
