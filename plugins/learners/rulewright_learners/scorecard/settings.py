"""The tuned constants of the scorecards."""

import attrs


@attrs.frozen
class ScorecardSettings:
    """They were chosen on the tuning data that docs/methods.md describes."""

    # --- Growing candidates
    #: One rule is grown for each of these exponents of its size. A low one favours wide rules.
    coverage_exponents: tuple[float, ...] = (0.3, 0.5, 0.7)
    #: A new rule's first condition is tried on so many columns.
    n_starts: int = 4
    #: With many classes, rules are grown for so many: those that are fitted worst.
    n_classes_grown: int = 3
    #: Candidates are grown anew for one rule in so many. Those of one rule mostly hold the next one too.
    growth_period: int = 2
    #: So many candidates are kept from step to step.
    pool_size: int = 100

    # --- Searching
    #: So many rules too many are added before pruning, since a later rule can make an earlier one needless.
    surplus_rules: int = 3
    #: Each rule's place is offered to other candidates at most so often.
    max_passes: int = 2
    #: So many of the rules' most common conditions are tried as rules of their own.
    n_common_conditions: int = 6
    #: So many of the candidates with the best estimated gains are tried by refitting the sum.
    n_refits: int = 2
    #: A candidate is refitted only if so many times its estimated gain would pay for it.
    gain_slack: float = 1.5
    #: A change must gain this share of the penalty of one condition.
    min_improvement: float = 0.01
    #: A rule that gains more than it costs by so many conditions is kept without trying the sum without it.
    safe_surplus: float = 2
    #: Where little is left unexplained, the penalty for length shrinks, but to no less than this share.
    min_penalty_share: float = 0.1
    #: The prior is weakened once the measured noise falls below this share of the noise that scaled it.
    noise_drop: float = 0.5

    # --- Fitting coefficients
    #: The weight, in nats, of the prior that keeps a coefficient finite: of a learned rule, and of a pinned one.
    prior_weight: float = 0.5
    pinned_prior_weight: float = 0.01
    #: No Newton step changes a coefficient by more than this.
    max_step: float = 4.0
    #: With many classes, steps are shortened to this share: those that suit each class alone overshoot together.
    multiclass_damping: float = 0.7
    #: A fit ends when a step would gain less than so many nats: during the search, and for the final model.
    search_tolerance: float = 0.02
    final_tolerance: float = 1e-4
    #: A loss that couples its rows, as Cox's does, is approximated anew so often: to compare rules, and at the end.
    search_rounds: int = 2
    final_rounds: int = 30
    #: A rule that barely pays its penalty loses about this share of its points.
    shrinkage: float = 0.6
    #: Amounts are rounded so finely that a typical error of the estimate is at least so many points.
    points_per_error: float = 15


SETTINGS = ScorecardSettings()
