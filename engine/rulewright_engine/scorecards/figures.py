"""What a scorecard keeps of the rows on which it was counted, beside each rule's evidence."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulewright.data import Floats, Integers, Mask, Table
from rulewright.hooks.parameters import NonNegative, Share
from rulewright.models import Sum
from rulewright.runtime.stored import Stored
from rulewright_engine.scorecards.blocks import Block

# For its information value, a slope is cut into so many parts of like size.
_PARTS_OF_SLOPE = 5
# A bin that lacks one of the two classes counts as having this share of a mean row of it.
_ROW_FOR_NONE = 0.5


class Band(Stored):
    """Totals from `low` to `high`, with their share of the rows, and those rows' mean prediction.

    Of two classes, `observed` is the share of the positive one among those rows.
    """

    low: int
    high: int
    share: Share
    mean: float
    observed: Share | None = None

    def __str__(self) -> str:
        return f"{self.low} to {self.high}" if self.low < self.high else str(self.low)


class BinFigures(Stored):
    """What one rule does to the scores.

    Attributes
    ----------
    average : float
        The points that it adds for the average row.
    variance : float
        Its part of the variance of its block's points.
    woe, iv : float or None
        Of two classes, its weight of evidence and its information value.
    """

    average: float
    variance: NonNegative
    woe: float | None = None
    iv: NonNegative | None = None


def starts_of_like_runs(sizes: Floats, n_runs: int) -> Integers:
    """Divide some items into at most so many runs of like total size, and give the index at which each starts."""
    middles = sizes.cumsum() - sizes / 2
    run_of_item = np.floor(middles / sizes.sum() * n_runs)
    return np.flatnonzero(np.diff(run_of_item, prepend=-1))


def bin_figures(
    card: Sum,
    blocks: Sequence[Block],
    points: Sequence[Integers],
    table: Table,
    weights: Floats,
    is_positive: Mask | None,
) -> Iterator[BinFigures]:
    """Count the figures of each rule on these rows. `points[rule][step, total]` are what it can add."""
    shares = weights / weights.sum()
    by_row = [shares] if is_positive is None else [shares, shares * ~is_positive, shares * is_positive]
    totals = np.sum(by_row, axis=1)
    # For each rule, `sums[quantity, step]`.
    all_sums = [np.zeros((len(by_row), len(by_step))) for by_step in points]
    for rows, matches in card.bodies.masks(table):
        chunk = np.array([values[rows] for values in by_row])
        for sums, rule, covers in zip(all_sums, card.rules, matches, strict=True):
            if rule.slope:
                steps = rule.slope.steps(table.take(rows))
                sums += [np.bincount(steps, values * covers, sums.shape[1]) for values in chunk]
            else:
                sums[:, 0] += chunk @ covers

    for block in blocks:
        block_points = [points[index].astype(np.float64) for index in block.indices]
        step_shares = [all_sums[index][0] for index in block.indices]
        averages = list(map(np.matmul, step_shares, block_points))
        mean_square = np.concatenate(step_shares) @ np.vstack(block_points) ** 2
        variance = max(0, (mean_square - sum(averages) ** 2).sum())
        for index, average in zip(block.indices, averages, strict=True):
            figures = BinFigures(average=average[0], variance=variance / len(averages))
            if is_positive is not None and totals.all() and all_sums[index].any():
                floor = _ROW_FOR_NONE / np.count_nonzero(weights)
                figures.woe, figures.iv = _woe_and_iv(all_sums[index], totals[1:], floor)
            yield figures


def _woe_and_iv(sums: Floats, class_totals: Floats, floor: float) -> tuple[float, float]:
    """Compare a bin's share of the negative rows with its share of the positive ones."""
    shares, *by_class = sums[:, sums[0] > 0]
    parts = np.add.reduceat(by_class, starts_of_like_runs(shares, _PARTS_OF_SLOPE), axis=1)
    parts = np.column_stack([parts, parts.sum(axis=1)])
    negative, positive = np.where(parts > 0, parts, floor) / class_totals[:, None]
    woes = np.log(negative / positive)
    return float(woes[-1]), float((negative - positive)[:-1] @ woes[:-1])
