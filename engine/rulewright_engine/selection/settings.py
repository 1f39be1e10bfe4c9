"""The tuned constants that the list, the set and the scorecards share. Each of them also has settings of its own."""

import attrs


@attrs.frozen
class SelectionSettings:
    """They were chosen on the tuning data that docs/methods.md describes."""

    # --- Rows
    #: The search reads a sample of at most so many rows and cells.
    sample_rows: int = 40_000
    sample_cells: int = 2_000_000
    #: However wide the table, the sample may have `augmented_rows` rows, and so many for each class.
    sample_rows_per_class: int = 100
    #: This share of the sample is divided evenly among the classes, so that a rare class keeps its rows.
    balanced_share: float = 0.5
    #: Chance gains are taken as so many times those of a rare class's own rows. A rule on a few of them may by luck
    #: match no row of the thinned class, and so look pure.
    oversampling_margin: float = 2.0
    #: By default a learned rule matches so many real rows, or this share of the rows if that is fewer.
    min_support: float = 10
    max_support_share: float = 0.05
    #: With fewer rows than this, any learner's optimism is large enough to be measured by trials.
    few_rows: int = 250

    # --- Distillation
    #: The teacher is fitted on so many folds, which gives every row a held-out estimate.
    teacher_folds: int = 3
    #: The teacher weighs as much as the labels of so many rows.
    teacher_sample_size: int = 10_000
    #: Beyond so many rows the labels far outweigh the built-in teacher, and it is not fitted.
    max_teacher_rows: int = 20_000
    #: Synthetic rows bring a table to so many rows, or to so many cells if that is fewer.
    augmented_rows: int = 6000
    augmented_cells: int = 500_000
    #: A synthetic row is a real one, with each cell taken at this probability from one other row.
    swap_probability: float = 0.3
    #: A rule that gains up to so many times what chance would is charged its whole optimism, and a stronger one less.
    marginal_gain: float = 4.0
    #: Where the labels give no rule, the teacher must make held-out rows so many times as likely as the base rate.
    min_bayes_factor: float = 20

    # --- Searching
    #: So many wide conditions, chosen without the target, are tried at a time as the first of a rule.
    n_seeds: int = 32
    #: A condition must gain what chance would, and at least this share of what all rules gain.
    min_gain_share: float = 0.0013
    #: A rule costs so many conditions beyond those that it has.
    rule_overhead: float = 0.2


SETTINGS = SelectionSettings()
