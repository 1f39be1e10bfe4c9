"""The synthetic data of Piškorec and Gamberger's report on RandomRules.

Values are drawn and combined as whole hundredths, so that the relations between them hold exactly.
"""

from typing import Annotated

import attrs
import numpy as np
from annotated_types import Ge, Le

from rulewright.data import Attribute, Dataset, Floats, Integers, Table
from rulewright.errors import ConfigError
from rulewright.hooks.parameters import Count, Positive, Seed
from rulewright.sources import DataSource

MAX_CELLS = 500_000_000

# The values 10, 50 and 100, in hundredths.
_TEN = 1_000
_FIFTY = 5_000
_HUNDRED = 10_000
#: Values are drawn in blocks of about this many, to save memory.
_BLOCK_CELLS = 2**20


@attrs.frozen(kw_only=True)
class Synthetic(DataSource):
    """The base of the generators. The attributes A1, A2, ... are uniform on 0 to 100, with two decimals.

    A subclass may override `_relate`, which makes some attributes depend on the class, and `_min_attributes`.

    Parameters
    ----------
    examples : int, default=1000
        The number of rows.
    attributes : int, default=35
        The number of columns.
    classes : int, default=2
        The number of classes, which are named 1, 2, ...
    shares : list of float, optional
        The relative sizes of the classes, which the rows meet as closely as whole numbers can.
    seed : int, optional
        It selects another family of data sets. The seed given to `load` selects one set of the family.
    """

    generated = True

    examples: Count = 1000
    attributes: Annotated[int, Ge(1), Le(1_000_000)] = 35
    classes: Annotated[int, Ge(2), Le(10_000)] = 2
    shares: list[Positive] | None = None
    seed: Seed | None = None

    def __attrs_post_init__(self) -> None:
        if self.examples * self.attributes > MAX_CELLS:
            raise ConfigError(f"examples times attributes exceeds the limit of {MAX_CELLS:,}.", ("examples",))
        if self.attributes < self._min_attributes():
            raise ConfigError(
                f"{type(self).__name__} with {self.classes} classes needs at least "
                f"{self._min_attributes()} attributes, not {self.attributes}.",
                ("attributes",),
            )
        if self.shares is not None and len(self.shares) != self.classes:
            raise ConfigError(
                f"shares has {len(self.shares)} number(s), but there are {self.classes} classes.", ("shares",)
            )
        sizes = self._class_sizes()
        if not sizes.all():
            raise ConfigError(
                f"{self.examples} example(s) leave none for class {sizes.argmin() + 1}.", ("examples",)
            )

    @property
    def name(self) -> str:
        """The name of the data set, such as F1_N1000_A35_C2."""
        return f"{type(self).__name__}_N{self.examples}_A{self.attributes}_C{self.classes}"

    def load(self, seed: int) -> Dataset:
        """Generate the data set of this seed, with its rows in random order."""
        family = 0 if self.seed is None else self.seed + 1
        rng = np.random.default_rng([seed, family, *self.name.encode()])
        labels = rng.permutation(np.repeat(np.arange(self.classes, dtype=np.int32), self._class_sizes()))
        values = np.empty((self.examples, self.attributes))
        block_rows = max(1, _BLOCK_CELLS // self.attributes)
        for block in np.split(values, range(block_rows, self.examples, block_rows)):
            block[:] = rng.integers(0, _HUNDRED, block.shape, dtype=np.int16, endpoint=True)
        self._relate(values, labels, rng)
        values /= 100
        attributes = tuple(Attribute(f"A{number + 1}") for number in range(self.attributes))
        classes = tuple(str(number + 1) for number in range(self.classes))
        return Dataset(self.name, Table(attributes, values), "class", classes, labels)

    def _class_sizes(self) -> Integers:
        """Round the shares to numbers of rows, by the method of the largest remainder."""
        shares = np.array(self.shares or self._default_shares(), dtype=np.float64)
        shares /= shares.max()  # or their sum might overflow
        exact = shares / shares.sum() * self.examples
        sizes: Integers = exact.astype(np.int64)
        by_remainder = np.argsort(sizes - exact, kind="stable")
        sizes[by_remainder[: self.examples - sizes.sum()]] += 1
        return sizes

    def _default_shares(self) -> list[float]:
        return [1] * self.classes

    def _min_attributes(self) -> int:
        return 1

    def _relate(self, hundredths: Floats, labels: Integers, rng: np.random.Generator) -> None:
        """Overwrite the values that depend on the class. By default none does."""


class F1(Synthetic):
    """In class 1, A2 = A1 + 10; in class 2, A4 = A3 + 10; and so on, a pair of attributes for each class."""

    def _min_attributes(self) -> int:
        return 2 * self.classes

    def _relate(self, hundredths: Floats, labels: Integers, rng: np.random.Generator) -> None:
        rows = np.arange(self.examples)
        hundredths[rows, 2 * labels + 1] = hundredths[rows, 2 * labels] + _TEN


class F2(Synthetic):
    """A1 lies 0 to 50 above |A2-50| + |A3-50| - |A4-50| - |A5-50| in class 1, 50 to 100 in class 2, ..."""

    def _min_attributes(self) -> int:
        return 5

    def _relate(self, hundredths: Floats, labels: Integers, rng: np.random.Generator) -> None:
        base = np.abs(hundredths[:, 1:5] - _FIFTY) @ [1, 1, -1, -1]
        hundredths[:, 0] = base + _FIFTY * labels + rng.integers(0, _FIFTY, self.examples)


class R1(Synthetic):
    """Noise: no attribute bears on the class. Two classes have the shares 70 and 30, more have equal ones."""

    def _default_shares(self) -> list[float]:
        return [70, 30] if self.classes == 2 else super()._default_shares()
