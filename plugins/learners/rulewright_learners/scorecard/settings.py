"""The tuned constants of the scorecards."""

import attrs


@attrs.frozen
class ScorecardSettings:
    """They were chosen on the tuning data that docs/methods.md describes."""

    # --- Columns
    #: A column's cuts are parted at these shares of their number. The roundest of each part may end a slope.
    knot_windows: tuple[float, ...] = (0.04, 0.1, 0.2, 0.32, 0.44, 0.56, 0.68, 0.8, 0.9, 0.96)
    #: A code is further from the nearest value than so many times the span of the nearest few values, and than this
    #: share of the column's interquartile range. At least this share of the rows have it. Zero is often a true
    #: value, and so is one with others beyond it: these must be further off.
    code_distance: float = 2.0
    code_neighbours: int = 4
    code_share_of_range: float = 0.05
    doubtful_code_share_of_range: float = 0.5
    code_share_of_rows: float = 0.002
    #: Of many columns, a round of the search reads those on the card and so many of the others.
    shortlist_size: int = 16

    # --- Prices. The size of a card is counted in steps, that is in cuts between two bins.
    #: A step must gain what chance would, and at least this share of what the whole card gains.
    min_gain_share: float = 0.0005
    #: What is left unexplained takes the place of that gain once so many times it is less, down to this share of it.
    unexplained_factor: float = 2.0
    min_share_left: float = 0.1
    #: What a column costs beyond its terms.
    column_size: float = 0.5
    #: A teacher picks up idle columns too. So on any targets, a column pays this share of its price on the labels.
    min_column_chance: float = 0.05
    #: What a slope costs, and what each pair of slopes in one column costs more.
    slope_size: float = 1.2
    later_slope_size: float = 0.6
    #: What a cut costs more if it is not the roundest of its neighbours.
    odd_cut_size: float = 0.2
    #: In a column of at most so many categories that has two terms, a further one costs this share.
    few_levels: int = 6
    dense_factor_share: float = 0.3
    #: What sets of categories cost more for each further bin that they make by overlapping.
    piece_size: float = 1.5
    #: What an interaction costs beyond its conditions.
    interaction_size: float = 2.0
    #: A teacher's wiggles may be chance too. So these must gain so many nats more, under the labels' own noise: an
    #: interaction, a column's first turn, and each later one. A fragment of a slope costs as much as the last.
    interaction_nats: float = 3.0
    first_turn_nats: float = 2.0
    later_turn_nats: float = 8.0

    # --- Searching
    #: The loss is approximated anew after so many moves, round by round. Interactions are sought from the given round.
    moves_by_round: tuple[int, ...] = (6, 20, 30, 30, 30, 30, 30, 30)
    first_interaction_round: int = 2
    #: A round that gains less than the price of so many steps is the last.
    min_round_gain: float = 5.0
    #: So many of the moves with the best estimates are priced exactly, until one pays.
    n_tries: int = 6
    #: A bin's best partners are sought on so many columns.
    n_partners: int = 1
    #: So many of the interactions that were grown in a round take part in it.
    n_interactions: int = 10
    #: With many classes, interactions are grown for so many: those that are fitted worst.
    n_classes_grown: int = 3

    # --- Fitting coefficients
    #: The weight, in nats, of the prior that keeps a coefficient finite: of a learned term, and of a pinned rule.
    prior_weight: float = 0.5
    pinned_prior_weight: float = 0.01
    #: No Newton step changes a coefficient by more than this.
    max_step: float = 4.0
    #: With many classes, steps are shortened to this share: those that suit each class alone overshoot together.
    multiclass_damping: float = 0.7
    #: With many classes, the final fit reads only the search's sample if the rows times the classes are more than this.
    max_scores: int = 4_000_000
    #: A fit ends when a step would gain less than so many nats: during the search, and for the final model.
    search_tolerance: float = 0.1
    final_tolerance: float = 1e-3
    #: A loss that couples its rows, as Cox's does, is approximated anew so often: to compare rules, and at the end.
    search_rounds: int = 2
    final_rounds: int = 30
    #: A term that barely pays for what chance can gain loses about this share of its points.
    shrinkage: float = 0.6
    #: Its pull toward the coefficient that a teacher gives it is so strong, in the same units.
    distilled_shrinkage: float = 5.0
    #: The interval of a bin's factor allows for the luck of so many conditions. A bin is chosen among few.
    luck_of_bin: float = 0.3

    # --- Rounding
    #: Amounts are rounded so finely that a typical error of the estimate is at least so many points.
    points_per_error: float = 15
    #: The flat stretch beyond a slope is a bin of its own if it has this share of the rows.
    min_tail_share: float = 0.1
    #: A slope has at most so many steps.
    max_steps: int = 100
    #: Its errors are counted in points, or in this share of its rise if that is more.
    slope_tolerance: float = 0.04
    #: In squares of that unit: what it is worth that a step is 1, 2 or 5 times a power of ten, that it divides
    #: the slope evenly, and to have one step fewer.
    round_step_worth: float = 0.12
    even_step_worth: float = 0.04
    fewer_steps_worth: float = 0.002


SETTINGS = ScorecardSettings()
