"""The tuned constants of the grower and of the splitting of categories into sets."""

import attrs


@attrs.frozen
class SearchSettings:
    """The constants that decide which conditions a search sees, and what they cost.

    Attributes
    ----------
    max_set_size
        A set names at most this many categories.
    min_category_weight
        No set names a category that has less weight than this among the rule's rows.
    max_bins
        A numeric column is cut into at most this many bins, for the grower or for a searcher in its place.
    min_bins, rows_per_bin, ample_bins
        A wide table of few rows gets fewer bins: one for each `rows_per_bin` rows, but at least `min_bins`,
        and at least the column's share of `ample_bins` for the whole table.
    tail_cuts
        Beyond the even quantiles, both tails are cut at these shares of the outermost bin.
    max_listed_conditions
        A refiner that has no columns contributes at most this many conditions.
    many_columns
        On a table with more columns, only a rule's first new condition is sought in all of them.
    shortlist_size
        Its later conditions are sought in this many of the columns that told most at the first step, and in
        as many of those that served earlier rules most often.
    nats_per_condition
        In a rule's complexity, this much choice among sets of categories counts as one more condition.
    or_missing_complexity
        What `or missing` adds to a condition's complexity of 1.
    min_seed_share
        A category is a seed only if this share of the rows have it.
    """

    max_set_size: int = 20
    min_category_weight: float = 5.0
    max_bins: int = 64
    min_bins: int = 8
    rows_per_bin: int = 8
    ample_bins: int = 32_768
    tail_cuts: tuple[float, ...] = (0.06, 0.16, 0.4)
    max_listed_conditions: int = 256
    many_columns: int = 256
    shortlist_size: int = 32
    nats_per_condition: float = 4.0
    or_missing_complexity: float = 0.25
    min_seed_share: float = 0.08


SETTINGS = SearchSettings()
