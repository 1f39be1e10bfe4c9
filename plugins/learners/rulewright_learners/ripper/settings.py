"""RIPPER's constants."""

import attrs


@attrs.frozen
class Settings:
    """The first two are Cohen's."""

    #: Building stops once the description is this many bits longer than the shortest so far.
    max_surplus_bits: float = 64
    #: Attributes are redundant, so a rule is charged only this share of its bits.
    redundancy: float = 0.5
    #: On more rows, a condition is chosen on as many of its rule's rows as a table of this size would give,
    ample_rows: int = 65_536
    #: and on at most so many negatives for each positive, or the reverse,
    max_imbalance: int = 4
    #: but on no fewer positives, and no fewer negatives, than this.
    min_sampled_rows: int = 4096
    #: With groups, the growing and pruning sets are drawn from this many 3-fold partitions.
    partitions: int = 4
