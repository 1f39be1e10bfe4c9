"""The tuned constants of the rule set. docs/methods.md describes the method that they belong to."""

# A `Growth` is frozen, so it is safe as a default.
# ruff: noqa: RUF009

import attrs

from rulewright_learners.growing import ANY_LENGTH, Growth


@attrs.frozen(kw_only=True)
class SetSettings:
    """The constants of the set's search and revision. A price of 1 is the value of an average positive row."""

    # --- The floor on precision
    #: The floor of a user who gives neither a floor nor a budget.
    default_floor: float = 0.5
    #: The expected precision must clear the floor by this many standard errors.
    floor_margin: float = 1.0
    #: The floor on the training rows is corrected at most this many times for that.
    max_floor_corrections: int = 6
    #: It is also corrected if the floor is cleared by more than this, which wastes recall.
    floor_tolerance: float = 0.01

    # --- The price of an alert
    #: Under a floor, the first price is this much below it in log-odds, as strong rules make up for weak ones.
    floor_discount: float = 1.0
    #: Under a budget alone, this is the first price.
    first_price: float = 0.5
    #: With a teacher, it is the value that this many budgets' worth of rows reach, as rules are coarser than a ranking.
    teacher_budget_factor: float = 1.5
    #: That is a close guess, so it moves by only this much in log-odds.
    teacher_price_step: float = 0.25
    #: The search for a new set tries this many prices.
    price_rounds: int = 7
    #: The sets that are shown as "flagging fewer" and "flagging more" are found at these shifts of the log-odds.
    trade_off_shifts: tuple[tuple[float, ...], ...] = (0.4, 0.9, 1.5, 2.2), (-0.5, -1.1)
    #: The shares of rows that two of those sets flag differ by at least this factor.
    trade_off_spacing: float = 1.1

    # --- Penalties
    #: Each condition of a rule costs this many standard errors of the rule's value, and this share of the set's.
    standard_errors_per_condition: float = 0.35
    min_gain_share: float = 0.0013
    #: By the labels, a rule must be at least this surprising for each condition, in nats.
    min_surprise: float = 0.5
    #: Each unit of the shortfall from the goal costs this many times the highest price.
    shortfall_penalty: float = 20
    #: Under a floor, a catch counts as what is left after the price of its alerts, but at least as this share.
    min_net_share: float = 0.25

    # --- The search for a new set
    #: How new rules grow. The exponents give wide, middling and narrow rules.
    new_rules: Growth = Growth(max_conditions=ANY_LENGTH, signs=(1,), exponents=(0.3, 0.5, 0.7), starts=4)
    #: How the variants of a rule grow. With an exponent of 0, a rule grows for its profit alone.
    variants: Growth = Growth(max_conditions=ANY_LENGTH, signs=(1,), exponents=(0, 0.3), starts=2)
    #: Rules are grown at only one in this many prices, since those of one price also serve the next.
    growth_period: int = 2
    #: Rules are swapped in at most this many sweeps.
    max_sweeps: int = 3
    #: To fill a budget, this many of the best candidates that are too large for it are cut to size.
    oversized_candidates: int = 12
    #: A threshold that is moved to fill a budget uses at least this share of the room. The rest lets it be round.
    min_budget_use: float = 0.95

    # --- The revision of given rules
    #: A change must gain this many standard errors on the held-out rows.
    min_z_score: float = 2.0
    #: How the proposals for one more condition grow.
    added_conditions: Growth = Growth(signs=(1,), exponents=(0,), starts=2, tidy=False)
    #: At one price, all rules are revised at most this many times.
    revision_passes: int = 10
    #: The price rises by this factor a step, in at most this many steps, until the rules meet the goal.
    price_factor: float = 1.5
    max_price_steps: int = 12
    #: It is then refined to this share of a step.
    price_resolution: float = 0.125


SETTINGS = SetSettings()
