"""RIPPER's tuned constants."""

import attrs


@attrs.frozen(kw_only=True)
class RipperSettings:
    """The first two constants are Cohen's. The others are for large data, and for groups of rows."""

    #: Building stops once the description is this many bits longer than the shortest so far.
    max_surplus_bits: float = 64
    #: Attributes are redundant, so a rule is charged only this share of its bits.
    redundancy: float = 0.5
    #: On more rows than this, a condition is chosen on as many of its rule's rows as a table of this size would give.
    ample_rows: int = 65_536
    #: That sample has at most so many negatives for each positive, or the reverse.
    max_imbalance: int = 4
    #: Neither the positives nor the negatives are sampled down to fewer rows than this.
    min_sampled_rows: int = 4096
    #: With groups, the growing and pruning sets are drawn from so many partitions into three folds.
    n_partitions: int = 4


SETTINGS = RipperSettings()
