"""Sums up the training rows for a model to keep, without keeping any one row's values."""

from __future__ import annotations

import base64
from collections.abc import Collection
from typing import TYPE_CHECKING

import attrs
import numpy as np

from rulewright.conditions.expressions import IsMissing
from rulewright.data import Attribute, Floats, Value
from rulewright.models import Model
from rulewright.models.schema import (
    ColumnProfile,
    bloom_positions,
    confusable,
    named_categories,
    tests_of,
    typical_sizes,
)
from rulewright.search import Examples
from rulewright_engine.screening import warn_of_transient_columns

if TYPE_CHECKING:  # importing the estimators would load scikit-learn
    from rulewright.estimator import Fitting

#: Of a column with more categories than this, a model keeps only those that its rules name.
MANY_VALUES = 30
#: Stands for a usual value that no rule names, and that the model therefore does not keep.
ANOTHER = "(another value)"
_PROFILED_ROWS = 20_000
# More rules than this are slow to apply, and a tenth of the rows tell their scores' deciles well enough.
_MANY_RULES = 100
_DECILES = np.linspace(0.1, 0.9, 9)
# A Bloom filter this small takes one new value in ten for an old one, so it cannot confirm that a value was seen.
_BITS_A_VALUE = 5


def describe_training(model: Model, examples: Examples, fitting: Fitting, fills_gaps: bool) -> Model:
    """Add the fit's notes and a profile of each tested column, and drop the categories that are not needed."""
    bodies = model.predictor.bodies
    warn_of_transient_columns(bodies.attribute_names, examples.table, fitting)
    named = named_categories(bodies.conditions)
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
            profile.fill = _median(cells, examples.weights)
        if not fills_gaps or profile.gaps or name in tested_for_gaps:
            profile.fill = None
        attributes[name] = attribute
        schema[name] = profile
    n_scored = _PROFILED_ROWS // 10 if len(bodies) > _MANY_RULES else _PROFILED_ROWS
    scored = examples.take(slice(None, None, len(examples) // n_scored + 1))
    return attrs.evolve(
        model,
        attributes=tuple(attributes.values()),
        notes=tuple(fitting.notes),
        reading=fitting.reading,
        rows=examples.total_weight,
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
    # Rounded up, so that no one row's value is stored, and equal values stay in one bin.
    unit = 10.0 ** (np.floor(np.log10(np.ptp(edges) if len(edges) > 1 else 1)) - 4)
    with np.errstate(over="ignore"):
        edges = np.unique([float(f"{edge:.15g}") for edge in (np.floor(edges / unit) + 1) * unit])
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
    return np.asarray(counts / (counts.sum() or 1))


def _thinned(cells: Floats, weights: Floats | None) -> tuple[Floats, Floats | None]:
    step = len(cells) // _PROFILED_ROWS + 1
    return cells[::step], None if weights is None else weights[::step]


def _median(cells: Floats, weights: Floats | None) -> float:
    cells, weights = _thinned(cells, weights)
    return float(np.quantile(cells, 0.5, method="inverted_cdf", weights=weights))


def _profile_categories(
    attribute: Attribute, cells: Floats, weights: Floats | None, named: Collection[Value]
) -> tuple[Attribute, ColumnProfile]:
    """Give the attribute with only the categories to keep, and its profile."""
    values = attribute.values or ()
    present = ~np.isnan(cells)
    codes = cells[present].astype(np.intp)
    counts = np.bincount(codes, None if weights is None else weights[present], len(values))
    usual = values[int(counts.argmax())] if values else None
    novelty = float(np.sum(np.bincount(codes) == 1)) / max(len(codes), 1)
    profile = ColumnProfile(gaps=gap_share(cells, weights), novelty=novelty, fill=usual)
    if len(values) > MANY_VALUES and not attribute.ordered:
        named = set(named)
        kept = dict.fromkeys([*(value for value in values if value in named), *confusable(values, named)])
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
