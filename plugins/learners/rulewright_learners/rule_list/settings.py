"""The rule list's tuned constants."""

import attrs


@attrs.frozen(kw_only=True)
class Effort:
    #: The most rounds of a search, of a trial in a fold, and on all of large data after its trial.
    rounds: int
    trial_rounds: int
    last_rounds: int
    #: A new rule is grown from this many first conditions, up to this length, on this many rows at most.
    starts: int
    conditions: int
    rows: int


@attrs.frozen(kw_only=True)
class Settings:
    """Tuned on the 27 meta sets, on generated data, and on other splits of the tables than the one reported."""

    # --- A list of labels
    #: The cost of a rule, in rows. Beyond `rows_a_class` it grows as noise does, with their square root.
    label_cost: float = 0.65
    rows_a_class: int = 1500
    #: As shares of that cost: each condition, and the surcharge for predicting the plain class.
    condition_share: float = 0.5
    plain_share: float = 2.0
    #: With a teacher, that cost is multiplied by the square root of the errors a class over this, within bounds.
    errors_a_class: float = 14
    noise_factors: tuple[float, float] = (0.9, 2.5)

    # --- A list of risks
    #: The cost of a condition, in nats: a factor times the logarithm of the number of conditions to choose from,
    #: and at least a share of what the whole list explains. It rises while the list is longer than is read.
    #: The factor goes from the first figure to the second between the two numbers of rows.
    choice_cost: tuple[float, float] = (0.7, 0.85)
    choice_cost_rows: tuple[int, int] = (1000, 2500)
    explained_share: float = 0.001
    readable_conditions: int = 42
    #: This many rows, in the shares of the classes, are added to each rule's own.
    smoothing: float = 2.0

    # --- objective="auto"
    #: Risks are stated if labels leave more than this share of the errors of always guessing one class.
    #: It falls from the first figure to the second between the two numbers of rows.
    errors_left: tuple[float, float] = (0.8, 0.38)
    errors_left_rows: tuple[int, int] = (1000, 4000)
    #: Even then labels stay, if they clearly make less than this share of the errors of risks.
    errors_of_risks: float = 0.8

    # --- The search
    #: Without `max_rules`, a list has at most one rule a class, and this many more: the first figure for two
    #: classes, and the second from `classes_for_most_rules` on.
    max_rules: tuple[int, int] = (150, 400)
    classes_for_most_rules: int = 20
    #: Two classes are about even if the smaller has this share.
    even_share: float = 0.4
    max_bins: int = 64
    label_effort: Effort = Effort(
        rounds=3, trial_rounds=1, last_rounds=1, starts=2, conditions=6, rows=25_000
    )
    risk_effort: Effort = Effort(rounds=8, trial_rounds=2, last_rounds=4, starts=4, conditions=4, rows=50_000)
    #: Up to this many rules times rows, each round tries to exchange every rule.
    cells_for_exchange: int = 60_000
    #: So it does in a list of risks, and in a full list, unless it has more rules than this.
    rules_for_exchange: int = 60
    #: Vetting drops one rule at a time, and ten more for each time that the list is this long.
    long_list: int = 200
    #: Regrowing a rule adds up to this many conditions.
    extra_conditions: int = 2
    exponents: tuple[float, ...] = (0.35, 0.5, 0.7)
    #: New rules for a list of risks are sought among the rows that get this far down the list.
    depths: tuple[float, ...] = (1, 0.75, 0.5, 0.25)
    #: A rounder threshold, or a stronger rule ahead, may lose this share of a condition's cost.
    rounding_tolerance: float = 0.2
    order_tolerance: float = 1.0

    #: A list is built on a sample of at most this many rows and cells, in which a rare class keeps some more.
    max_rows: int = 200_000
    max_cells: int = 30_000_000
    min_rows: int = 10_000
    rows_of_rare_class: int = 2000

    # --- Trials
    #: Up to this many effective rows, trial lists are built from scratch in folds, until enough were held out.
    #: Beyond it, one of `holdout_parts` is held out.
    max_rows_for_folds: int = 4000
    folds: int = 3
    enough_held_out: int = 600
    holdout_parts: int = 6
    #: The cost is tried doubled, up to this many times, or until the list trails by this many standard errors.
    doublings: int = 4
    hopeless_lead: float = 1.0
    #: A trial must lead by this many standard errors to overrule the teacher, or the user's cost. Less will do
    #: if its lists are much shorter.
    clear_lead: float = 1.5
    lead_of_shorter: float = 0.7
    #: To be tried in more folds than the first, a list without the teacher must lead by this many there.
    first_lead: float = 0.25
    #: Trials this many standard errors above chance show signal: alone, and if some rule is beyond chance too.
    surely_signal: float = 3.1
    perhaps_signal: float = 1.65
    #: How far the estimates are expected to be off, in standard errors, where later rows are held out.
    trust_in_later_rows: float = 1.5

    # --- The teacher
    #: It makes this many rows, and fewer if they would have more cells. They have a share of all weight.
    made_rows: int = 4000
    made_cells: int = 400_000
    made_share: float = 0.75
    trees: int = 40
    #: A split is the best of this times the square root of the number of columns.
    tries: float = 1.0
    #: A trial's teacher has this share of the made rows and of the trees.
    teacher_of_trials: float = 0.4
    #: A condition is dropped if it excludes no real row, and its rule decides at least this many.
    rows_to_show_idleness: int = 5
    #: A row's neighbours are the nearest among a sample of the rows.
    neighbours: int = 20
    rows_for_neighbours: int = 500
    #: The chance that a made cell comes from a neighbour, and that it comes from any row at all.
    from_neighbour: float = 0.35
    from_anywhere: float = 0.05


SETTINGS = Settings()
