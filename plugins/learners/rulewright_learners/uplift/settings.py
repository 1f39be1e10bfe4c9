"""The constants of the uplift list. docs/methods.md describes the method that they belong to."""

import attrs


@attrs.frozen(kw_only=True)
class UpliftSettings:
    """They were chosen on planted experiments, with other seeds than those of the benchmarks."""

    #: Effects are far fainter than outcomes, so the search reads so many times as many rows as that of other lists.
    sample_factor: int = 5
    #: By default a segment is so large that its smaller arm has about so many rows.
    min_arm_rows: float = 25

    # --- The tests
    #: The chance that segments are sought although the effect is the same for all.
    significance: float = 0.05
    #: The chance that the teacher is asked although the rules from the scores are the whole truth.
    rest_significance: float = 0.3
    #: The chance that a randomised experiment is refused.
    refusal_risk: float = 1e-4
    #: What chance gives is simulated by so many flips of the rows' signs.
    n_flips: int = 400
    #: The test of randomisation crosses every term with those of at most so many columns.
    max_crossed_columns: int = 25

    # --- The terms
    #: A column of numbers is cut into at most so many bins, and a step may lie between any two.
    n_bins: int = 12
    #: A term sets at least this share of the rows apart.
    min_term_share: float = 0.01
    #: The prior probability that an effect goes with the outcome to expect, rather than with a column.
    baseline_prior: float = 0.15

    # --- The teacher
    #: It is a sum of so many effects, each of one term. They are refitted in turn, so many times.
    n_effects: int = 10
    n_sweeps: int = 4
    #: The prior standard deviations of an effect, in standard errors. Each is as likely.
    effect_sizes: tuple[float, ...] = (1.5, 3.0, 6.0)
    #: The prior odds that an effect is absent.
    absent_odds: float = 0.25
    #: Any term may be multiplied by one of so many of the likeliest, or by its complement.
    n_multipliers: int = 4
    #: The outcome's variance is measured in so many bins of its expectation, and gets this share of its mean added.
    n_variance_bins: int = 10
    variance_floor: float = 0.2

    # --- The list
    #: The teacher has allowed for chance. On its estimates, a condition must gain only this share of what the luckiest
    #: would gain on the scores, and at least this share of what all rules gain.
    chance_share: float = 0.015
    min_gain_share: float = 0.002
    #: The teacher saw the same luck as the search, so a learned segment's standard error is widened by this factor.
    widening: float = 1.2


SETTINGS = UpliftSettings()
