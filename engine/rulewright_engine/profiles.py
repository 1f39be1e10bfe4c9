"""Sums up the training rows for a model to keep, without keeping any one row's values."""

from __future__ import annotations

import base64
import decimal
import sys
from collections.abc import Collection
from typing import TYPE_CHECKING

import attrs
import numpy as np

from rulewright.conditions.expressions import IsMissing
from rulewright.data import Attribute, Floats, Table, Value
from rulewright.models import Model
from rulewright.models.matching import Bodies
from rulewright.models.schema import (
    ColumnProfile,
    bloom_positions,
    confusable,
    named_categories,
    sizes_of,
    tests_of,
    typical_sizes,
)
from rulewright.search import Examples
from rulewright_engine.rounding import short_between
from rulewright_engine.rows.observations import spread_counts
from rulewright_engine.screening import warn_of_transient_columns
from rulewright_engine.seeds import sample_rows

if TYPE_CHECKING:  # importing the estimators would load scikit-learn
    from rulewright.estimator import Fitting

#: Of a column with more categories than this, a model keeps those that its rules name, and those that more than so
#: many rows have and more than one row in so many. Of any other, it keeps all but those of a single row.
MANY_VALUES = 30
#: Stands for a usual value that no rule names, and that the model therefore does not keep.
ANOTHER = "(another value)"
# A fill lies this near to the median, as a share of the rows.
_FILL_MARGIN = 0.05
_PROFILED_ROWS = 20_000
# More rules than this are slow to apply, and a tenth of the rows tell their scores' deciles well enough.
_MANY_RULES = 100
_DECILES = np.linspace(0.1, 0.9, 9)
# An edge is rounded to a power of ten that fits this often into the bins on both sides.
_STEPS_A_BIN = 5
_WIDTH_OF_ONLY_BIN = 0.001
# A Bloom filter this small takes one new value in ten for an old one, so it cannot confirm that a value was seen.
_BITS_A_VALUE = 5


def describe_training(model: Model, examples: Examples, fitting: Fitting, fills_gaps: bool) -> Model:
    """Add the fit's notes and a profile of each tested column, and drop the categories that are not needed."""
    bodies = model.predictor.bodies
    warn_of_transient_columns(bodies.attribute_names, examples.table, fitting)
    reading = dict(fitting.reading)
    # Of new rows only the tested columns are read, which cannot show that their weights are counts.
    if spread_counts(examples) is not examples:
        reading["repeats"] = "counts"
    if fitting.class_factors is not None:
        factors = fitting.class_factors[examples.labels]
        examples = attrs.evolve(examples, weights=factors * examples.case_weights)
    named = named_categories(bodies.conditions)
    for name, fill in fitting.fills.items():
        named.setdefault(name, []).append(fill)
    tested_for_gaps = {test.name for test in tests_of(bodies.conditions) if isinstance(test, IsMissing)}
    attributes = {
        attribute.name: attrs.evolve(attribute, values=()) if attribute.is_nominal else attribute
        for attribute in model.attributes
    }
    schema = {}
    for name in bodies.attribute_names:
        attribute = examples.table.attribute(name)
        cells = np.ascontiguousarray(examples.table.column(name))
        if attribute.is_nominal:
            attribute, profile = _profile_categories(attribute, cells, examples.weights, named.get(name, ()))
        else:
            profile = profile_numbers(cells, examples.weights)
            profile.size_range = size_range(cells)
            if not profile.gaps:
                profile.fill = _round_median(cells, examples.weights, attribute.is_date)
        if not fills_gaps or profile.gaps or name in tested_for_gaps:
            profile.fill = None
        profile.fill = fitting.fills.get(name, profile.fill)
        attributes[name] = attribute
        schema[name] = profile
    n_scored = _PROFILED_ROWS // 10 if len(bodies) > _MANY_RULES else _PROFILED_ROWS
    scored = examples.take(sample_rows(len(examples), n_scored))
    return attrs.evolve(
        model,
        attributes=tuple(attributes.values()),
        notes=tuple(fitting.notes),
        reading=reading,
        rows=examples.total_weight,
        row_weight=fitting.row_weight,
        schema=schema,
        score=profile_numbers(model.predictor.scores(scored.table), scored.weights),
    )


def profile_numbers(cells: Floats, weights: Floats | None) -> ColumnProfile:
    """Give the profile of a numeric column, with bins at its deciles."""
    gaps = gap_share(cells, weights)
    cells, weights = _thinned(cells, weights)
    if weights is None:
        cells = np.sort(cells)  # all that follows is then quicker
    present = np.sort(cells[np.isfinite(cells)])
    edges = np.unique(present[(_DECILES * (len(present) - 1)).astype(np.intp)] if len(present) else present)
    # Each is rounded up within its bins, so that no one row's value is stored, and equal values stay in one bin.
    with np.errstate(all="ignore"):
        widths = np.diff(edges, prepend=np.nan, append=np.nan)
        narrower = np.nan_to_num(np.fmin(widths[:-1], widths[1:]), nan=_WIDTH_OF_ONLY_BIN)
        units = 10.0 ** np.floor(np.log10(narrower / _STEPS_A_BIN))
        steps = np.floor(np.round(edges / units, 6)) + 1
        edges = np.unique([float(f"{edge:.15g}") for edge in steps * units])
    profile = ColumnProfile(gaps=gaps, edges=edges[np.isfinite(edges)].tolist(), sizes=typical_sizes(present))
    return with_shares(profile, cells, weights, len(profile.edges))


def gap_share(cells: Floats, weights: Floats | None) -> float:
    """Give the weighted share of missing cells."""
    return min(1.0, float(np.average(np.isnan(cells), weights=weights)))


def with_shares(
    profile: ColumnProfile, cells: Floats, weights: Floats | None, n_listed: int
) -> ColumnProfile:
    """Give the profile with the shares of these cells. It has `n_listed` edges or categories."""
    shares = bin_shares(profile, cells, weights, n_listed + 2)
    return profile.model_copy(update={"shares": shares.round(6).tolist()})


def bin_shares(profile: ColumnProfile, cells: Floats, weights: Floats | None, n_bins: int) -> Floats:
    """Give the share of the cells in each of a profile's bins, of which the last holds the gaps."""
    bins = np.searchsorted(profile.edges, cells) if profile.novelty is None else np.fmin(cells, n_bins - 2)
    counts = np.bincount(np.where(np.isnan(cells), n_bins - 1, bins).astype(np.intp), weights, n_bins)
    return counts / (counts.sum() or 1)


def fill_rare_gaps(examples: Examples, fitting: Fitting, enough: float) -> Examples:
    """Put a typical value in the gaps of each column whose gaps weigh less than `enough`, and tell the `fitting`.

    The columns of pinned rules stay as they are.
    """
    table = examples.table
    kept = Bodies.of([rule.conditions for rule in fitting.pinned]).attribute_names
    weights = examples.case_weights
    values = table.values
    for position, attribute in enumerate(table.attributes):
        is_gap = np.isnan(values[:, position])
        if attribute.name in kept or not is_gap.any() or is_gap.all() or weights[is_gap].sum() >= enough:
            continue
        cells = values[~is_gap, position]
        if attribute.values:
            code = int(np.bincount(cells.astype(np.intp), weights[~is_gap]).argmax())
            fitting.fills[attribute.name] = attribute.values[code]
        else:
            fitting.fills[attribute.name] = _round_median(cells, weights[~is_gap], attribute.is_date)
        values = values.copy(order="K") if values is table.values else values
        values[is_gap, position] = code if attribute.values else fitting.fills[attribute.name]
    return attrs.evolve(examples, table=Table(table.attributes, values))


def _thinned(cells: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    rows = sample_rows(len(cells), _PROFILED_ROWS)
    return cells[rows], None if weights is None else weights[rows]


def _round_median(cells: Floats, weights: Floats | None, is_date: bool) -> float:
    """Give the roundest number near the median, or the median itself where many rows share it."""
    cells, weights = _thinned(cells, weights)
    margin = min(max(_FILL_MARGIN, 1 / len(cells)), 0.5)
    shares = [0.5 - margin, 0.5, 0.5 + margin]
    low, median, high = np.quantile(cells, shares, method="inverted_cdf", weights=weights).tolist()
    if np.mean(cells == median) > margin:
        return float(median)
    return short_between(low, high, is_date)


def size_range(cells: Floats) -> list[float]:
    """Give `ColumnProfile.size_range`, rounded outwards to one digit."""
    sizes = sizes_of(cells)
    if not len(sizes):
        return []
    low = decimal.Context(1, decimal.ROUND_FLOOR).create_decimal(str(sizes.min()))
    high = decimal.Context(1, decimal.ROUND_CEILING).create_decimal(str(sizes.max()))
    return [float(low), min(float(high), sys.float_info.max)]


def _profile_categories(
    attribute: Attribute, cells: Floats, weights: Floats | None, named: Collection[Value]
) -> tuple[Attribute, ColumnProfile]:
    """Give the attribute with only the categories to keep, and its profile."""
    values = attribute.values or ()
    present = ~np.isnan(cells)
    codes = cells[present].astype(np.intp)
    counts = np.bincount(codes, None if weights is None else weights[present], len(values))
    usual = values[int(counts.argmax())] if values else None
    n_rows = np.bincount(codes, minlength=len(values))
    is_single = n_rows == 1
    is_common = n_rows > max(MANY_VALUES, len(codes) / MANY_VALUES)
    novelty = float(is_single.sum()) / max(len(codes), 1)
    profile = ColumnProfile(gaps=gap_share(cells, weights), novelty=novelty, fill=usual)
    is_private = is_single | ((len(values) > MANY_VALUES) & ~is_common)
    if is_private.any() and not attribute.ordered:
        needed = {*named, *confusable(values, set(named))}
        kept = dict.fromkeys(
            value for code, value in enumerate(values) if value in needed or not is_private[code]
        )
        profile.sketch = _bloom_filter([value for value in values if value not in kept])
        if usual not in kept:
            profile.fill = ANOTHER
            kept[ANOTHER] = None
        attribute = attrs.evolve(attribute, values=tuple(kept))
        new_codes = np.array([*(attribute.codes.get(value, len(kept)) for value in values), np.nan])
        cells = new_codes[np.nan_to_num(cells, nan=-1).astype(np.intp)]
    return attribute, with_shares(profile, cells, weights, len(attribute.values or ()))


def _bloom_filter(values: list[Value]) -> str | None:
    if not values:
        return None
    n_bytes = -(-_BITS_A_VALUE * len(values) // 8)
    bits = np.zeros(8 * n_bytes, dtype=bool)
    bits[bloom_positions(values, len(bits))] = True
    return base64.b64encode(np.packbits(bits).tobytes()).decode()
