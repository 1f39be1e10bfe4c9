"""Groups the rules of a scorecard into blocks: the bins of one column, or one rule that stands alone."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rulewright.conditions.expressions import Cell, Compare, IsMissing, OneOf
from rulewright.data import Attribute, Table
from rulewright.models import Rule
from rulewright.models.matching import Bodies
from rulewright.models.rules import Body
from rulewright.models.schema import named_categories, tests_of


class Block(NamedTuple):
    """Rules that follow one another, and of which no case can match two.

    Attributes
    ----------
    columns : tuple of str
        The columns that they test. With more than one, the block is a single rule: an interaction.
    indices : list of int
        Their places in the scorecard.
    rules : tuple of Rule
        The rules themselves. Either all are pinned, or none.
    """

    columns: tuple[str, ...]
    indices: list[int]
    rules: tuple[Rule, ...]

    @property
    def name(self) -> str:
        """What tables and plots call the block."""
        name = " x ".join(sorted(self.columns))
        return f"{name} (pinned)" if self.rules[0].pinned else name


def blocks_of(rules: Sequence[Rule]) -> list[Block]:
    """Find the blocks from the conditions alone, so that a card that a person has edited has them too."""

    def key(index: int) -> tuple[tuple[str, ...], bool]:
        return tuple(Bodies.of([rules[index].conditions]).attribute_names), rules[index].pinned

    blocks = []
    for (columns, _), run in groupby(range(len(rules)), key):
        indices = list(run)
        members = tuple(rules[index] for index in indices)
        if len(columns) == 1 and _are_disjoint(tuple(rule.conditions for rule in members)):
            blocks.append(Block(columns, indices, members))
        else:
            blocks += [Block(columns, [index], (rules[index],)) for index in indices]
    return blocks


@lru_cache(maxsize=256)
def _are_disjoint(all_bodies: tuple[Body, ...]) -> bool:
    """Tell whether no value passes two of these bodies, all of which test one column."""
    bodies = Bodies.of(all_bodies)
    for test in tests_of(bodies.conditions):
        match test:
            case Compare(Cell()) | OneOf() | IsMissing():
                continue
        return False
    (name,) = bodies.attribute_names
    named = named_categories(bodies.conditions).get(name, ())
    tested = (attribute for condition in bodies.conditions for attribute in condition.attributes())
    numeric = (attribute for attribute in tested if not attribute.is_nominal)
    attribute = next(numeric, Attribute(name, tuple(dict.fromkeys(named))))
    cases = np.array(distinct_cells(attribute, bodies))
    return bool(bodies.mask(Table((attribute,), cases[:, None])).sum(axis=0).max() <= 1)


def distinct_cells(attribute: Attribute, bodies: Bodies) -> list[float]:
    """Give a cell for each group of the column's values that these rules tell apart, and last a gap."""
    named = named_categories(bodies.conditions).get(attribute.name, [])
    if attribute.is_nominal:
        codes = {attribute.codes[value] for value in named}
        unnamed_code = min(set(range(len(codes) + 1)) - codes)
        return [*codes, unnamed_code, math.nan]
    cuts = set(map(float, named))
    for test in tests_of(bodies.conditions):
        match test:
            case Compare(Cell(attribute.name), _, threshold):
                cuts.add(threshold)
    around_cuts = [math.nextafter(cut, towards) for cut in cuts for towards in (-math.inf, cut, math.inf)]
    return [-math.inf, *around_cuts, math.inf, math.nan]
