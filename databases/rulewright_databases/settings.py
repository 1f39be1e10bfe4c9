"""How many rows are fetched from an engine."""

import attrs


@attrs.define(kw_only=True)
class SampleSettings:
    """The sizes of samples, and with them the size from which a table stays in its engine."""

    #: A sample has about so many rows, which is the most that any learner's search reads, and at most so many cells.
    rows: int = 200_000
    cells: int = 40_000_000
    #: A table is read whole if it has no more rows than so many samples.
    samples_in_memory: int = 5
    #: So large a part of a sample is shared equally among the classes, so that a rare one has enough rows.
    balanced_share: float = 0.25
    #: With groups or times, this share of the rows is held out.
    held_out_share: float = 0.2
    #: The held-out groups take in each arm that has this share of the rows.
    common_share: float = 0.02
    #: To see whether a rule differs between groups, they are dealt into so many bundles. The test has this level.
    group_bundles: int = 10
    group_risk: float = 0.01
    #: So many rows show the types of the columns, where to cut groups or times, and whether SQL reads cells rightly.
    trial_rows: int = 5_000
    #: The engine may sum the rows up in at most so many groups.
    max_groups: int = 1_000_000

    def sample_rows(self, n_columns: int) -> int:
        """Give the size of a sample of a table of this width."""
        return min(self.rows, self.cells // n_columns)

    def rows_in_memory(self, n_columns: int) -> int:
        """Give the most rows of a table of this width that are read whole."""
        return self.samples_in_memory * self.sample_rows(n_columns)


SETTINGS = SampleSettings()
