"""Has the engine draw samples of a large relation: with enough of a rare class, and true to any groups and times."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from rulewright.data import Floats
from rulewright.data.columns import FEW_VALUES
from rulewright.errors import DataError
from rulewright_databases.relation import WEIGHT, Relation
from rulewright_databases.settings import SETTINGS
from rulewright_formats.parts import holds_text

_CHANCE = "rulewright_chance"
_HELD_OUT = "rulewright_held_out"
# At least half of every class is held out.
_MAX_CHANCE = 0.5
_MAX_STRATA = 1000
_NUMBER_TYPES = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal


@attrs.frozen
class Holdout:
    """The SQL for which rows are held out, and for which may be searched. A row may be neither."""

    is_held_out: str
    may_be_searched: str
    held_out_share: float
    searched_share: float


@attrs.frozen
class Strata:
    """The classes of rows that are drawn alike.

    Attributes
    ----------
    keys : list of str
        The SQL of what tells them apart.
    values : list of tuple
        Each one's values of that. There is one more stratum, for the rows in which a key is NULL or empty.
    sizes : ndarray
        Each one's number of rows.
    """

    keys: list[str]
    values: list[tuple[Any, ...]]
    sizes: Floats

    @classmethod
    def count(cls, relation: Relation, target: str | None, flags: Sequence[str]) -> "Strata":
        """Count the rows of each class of the target, or where that is a number, those that are and are not 0.

        They are parted further by the columns of any `flags`, such as the arm of an experiment.
        """
        dialect = relation.connection.dialect
        attempts: list[list[str]] = [[]]
        if target:
            head = relation.first_values(target)
            flag_keys = [relation.exact(name, relation.first_values(name).schema) for name in flags]
            is_text = holds_text(head[target].type)
            if is_text or len(head[target].unique()) <= FEW_VALUES:
                attempts.append([relation.exact(target, head.schema), *flag_keys])
            if any(has_type(head[target].type) for has_type in _NUMBER_TYPES):
                attempts.insert(1, [f"ABS(SIGN({dialect.number(dialect.column(target))}))", *flag_keys])
        for keys in reversed(attempts):
            columns = "".join(f"{key} AS key{index}, " for index, key in enumerate(keys))
            grouping = f"GROUP BY {', '.join(str(index + 1) for index in range(len(keys)))}" if keys else ""
            query = (
                f"SELECT {columns}COUNT(*) AS size FROM {relation.source} {grouping} LIMIT {_MAX_STRATA + 1}"
            )
            counted = relation.connection.fetch(query, "Counting the rows", in_order=False).to_pylist()
            if len(counted) <= _MAX_STRATA:
                break
        sizes = {tuple(row.values())[:-1]: row["size"] for row in counted}
        values = sorted(
            (value for value in sizes if not pd.isna(list(value)).any() and "" not in value), key=str
        )
        known = [sizes[value] for value in values]
        return cls(keys, values, np.array([*known, sum(sizes.values()) - sum(known)], np.float64))

    def chance(self, relation: Relation, labelled_only: bool) -> str:
        """Write each row's chance of being drawn. With `labelled_only`, rows without a target are not counted."""
        size = SETTINGS.sample_rows(len(relation.columns))
        literal = relation.connection.dialect.literal
        usual = min(_MAX_CHANCE, size / max(1, self.sizes[: -1 if labelled_only else None].sum()))
        whens = []
        for value, n_rows in zip(self.values, self.sizes, strict=False):
            chance = min(_MAX_CHANCE, SETTINGS.balanced_share * size / len(self.values) / n_rows)
            if chance > usual:
                cells = [cell if isinstance(cell, int | float) else str(cell) for cell in value]
                tests = map("{} = {}".format, self.keys, map(literal, cells))
                whens.append(f"WHEN {' AND '.join(tests)} THEN {chance:.6e}")
        return f"CASE {' '.join(whens)} ELSE {usual:.6e} END" if whens else f"{usual:.6e}"


def draw(
    relation: Relation, columns: Sequence[str], chance: str, further: Mapping[str, str] = {}
) -> pa.Table:
    """Fetch these columns of the rows that are drawn with this chance, and in `WEIGHT` how many each stands for."""
    connection = relation.connection
    computed = [f"{sql} AS {name}" for name, sql in {_CHANCE: chance, **further}.items()]
    selected = ", ".join([*map(connection.dialect.column, columns), *computed])
    keeping = connection.random_filter.format(f"({chance})")
    query = f"SELECT {selected} FROM {relation.source} {keeping}"
    rows = connection.fetch(query, "Drawing a sample")
    chances = np.asarray(rows[_CHANCE].cast(pa.float64()))
    return rows.drop_columns(_CHANCE).append_column(WEIGHT, [1 / np.minimum(chances, 1)])


def draw_for_fit(
    relation: Relation, columns: Sequence[str], target: str, strata: Strata, holdout: Holdout | None
) -> tuple[pa.Table, pa.Table]:
    """Draw the rows to search, and as many held-out ones for the figures that an engine cannot sum up."""
    factor = "2"
    further = {}
    if holdout:
        factor = (
            f"CASE WHEN {holdout.is_held_out} THEN {1 / holdout.held_out_share:e} "
            f"WHEN {holdout.may_be_searched} THEN {1 / holdout.searched_share:e} ELSE 0 END"
        )
        further[_HELD_OUT] = f"CASE WHEN {holdout.is_held_out} THEN 1 ELSE 0 END"
    chance = _if_labelled(relation, target, f"{factor} * {strata.chance(relation, labelled_only=True)}")
    rows = draw(relation, columns, chance, further)
    if holdout:
        is_held_out = np.asarray(rows[_HELD_OUT]) == 1
        rows = rows.drop_columns(_HELD_OUT)
    else:
        is_held_out = np.random.default_rng(0).permutation(len(rows)) % 2 == 1
        rows = rows.set_column(rows.num_columns - 1, WEIGHT, [2 * np.asarray(rows[WEIGHT])])
    if is_held_out.all() or not is_held_out.any():
        raise DataError(f"{relation.name}: too few rows have a value of {target!r} to hold some out.")
    return rows.filter(~is_held_out), rows.filter(is_held_out)


def find_holdout(
    relation: Relation, target: str, strata: Strata, group: str | None, time: str | None, flags: Sequence[str]
) -> Holdout | None:
    """Of the rows that have a target, hold out some of the groups, or the latest, or the latest of some groups.

    The held-out groups have each common value of the `flags`, such as both arms where whole groups are treated.
    """
    connection = relation.connection
    dialect = connection.dialect
    keys = {}
    if group:
        keys["groups"] = connection.hashed.format(dialect.column(group))
    if time:
        head = relation.first_values(time)
        schema = head.schema
        cells = head[time].to_pandas().dropna()
        is_date = not pa.types.is_duration(schema.field(time).type) and (
            pa.types.is_temporal(schema.field(time).type)
            or pd.to_numeric(cells, errors="coerce").isna().any()
        )
        keys["times"] = (dialect.seconds if is_date else dialect.number)(
            relation.measure(time, is_date, schema)
        )
    if not keys:
        return None
    chance = min(1, SETTINGS.trial_rows / max(1, strata.sizes[:-1].sum()))
    further = {f"trial_{name}": key for name, key in keys.items()}
    trial = draw(relation, flags, _if_labelled(relation, target, f"{chance:e}"), further)
    tests = []
    is_beyond = []
    for name, key in keys.items():
        values = np.asarray(trial[f"trial_{name}"].cast(pa.float64()))
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) < 2:
            raise DataError(
                f"{relation.name}: there are too few different {name} to hold some out"
                + (". Each must be a number, a date, or text like 2024-01-31." if name == "times" else ".")
            )
        # With both, a row must be beyond both cuts.
        share = SETTINGS.held_out_share ** (1 / len(keys))
        cut = min(np.nanquantile(values, 1 - share, method="lower"), distinct[-2])
        added = _last_of_each(trial.select(flags), values) if name == "groups" else []
        alternatives = [f"{key} > {dialect.literal(float(cut))}"]
        alternatives += [f"{key} = {last:.0f}" for last in added if last <= cut]
        tests.append(f"({' OR '.join(alternatives)})")
        is_beyond.append((values > cut) | np.isin(values, added))
    shares = np.maximum(
        [np.all(is_beyond, axis=0).mean(), 1 - np.any(is_beyond, axis=0).mean()], 1 / len(trial)
    )
    may_be_searched = f"CASE WHEN {' OR '.join(tests)} THEN 1 ELSE 0 END = 0"
    return Holdout(" AND ".join(tests), may_be_searched, *shares.tolist())


def _last_of_each(flags: pa.Table, keys: Floats) -> list[float]:
    """Give the largest key of the rows with each common value of each of these columns."""
    largest: list[float] = []
    for column in flags.columns:
        by_value = pd.Series(keys).groupby(column.to_pandas(), observed=True)
        is_common = by_value.size() >= SETTINGS.common_share * len(keys)
        largest += by_value.max()[is_common].dropna().tolist()
    return largest


def _if_labelled(relation: Relation, target: str, chance: str) -> str:
    """Write a chance that is 0 where the target is NULL or empty."""
    dialect = relation.connection.dialect
    column = dialect.column(target)
    is_text = holds_text(relation.first_values(target)[target].type) or not relation.connection.has_types
    is_labelled = f"{dialect.text(column)} <> ''" if is_text else f"{column} IS NOT NULL"
    return f"CASE WHEN {is_labelled} THEN {chance} ELSE 0 END"
