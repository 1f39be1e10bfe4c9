"""The rule list's tuned constants."""

import attrs


@attrs.frozen(kw_only=True)
class Settings:
    """Tuned on the 27 meta sets and on generated data."""

    #: The cost of a rule, in rows. Beyond `rows_a_class` it grows as noise does, with their square root.
    base_cost: float = 0.65
    rows_a_class: int = 500
    #: The share of a rule's cost that each condition adds.
    cost_of_condition: float = 0.5
    max_bins: int = 64
    #: A shorter decimal may lose this share of a rule's cost.
    rounding_tolerance: float = 0.1

    #: A list is built on a sample of `max_rows` at most, in which a rare class keeps up to the second number.
    max_rows: int = 200_000
    rows_of_rare_class: int = 2000

    #: Covering proposes this many rules for a class from scratch, and for a list's errors.
    rules_a_class: int = 6
    rules_for_errors: int = 3
    max_rows_to_cover: int = 30_000
    #: With more classes than this, each is mended with one heuristic.
    few_classes: int = 4

    #: Up to this size, trial lists are built from scratch in folds, until enough rows were held out.
    max_rows_for_folds: int = 4000
    folds: int = 3
    enough_held_out: int = 600
    cost_factors: tuple[float, ...] = (1, 2, 4, 8, 16)
    #: A trial must lead by this many standard errors to overrule the teacher, or the user's cost.
    clear_lead: float = 1.5
    #: Trials this unlikely on noise show signal: by themselves, and if some rule is beyond chance too.
    surely_signal: float = 0.001
    perhaps_signal: float = 0.05

    max_cells_for_teacher: int = 300_000
    made_rows: int = 4000
    #: The made rows' share of all weight.
    made_share: float = 0.8
    trees: int = 60
    #: A trial's teacher has this share of the made rows and of the trees.
    effort_of_trials: float = 0.5
    neighbours: int = 20
    #: The chance that a made cell comes from a neighbour, and that it comes from any row at all.
    from_neighbour: float = 0.5
    from_anywhere: float = 0.05


SETTINGS = Settings()
