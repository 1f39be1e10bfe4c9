"""The ensemble's tuned constants. docs/random-rules.md tells the algorithm that they belong to."""

from typing import NamedTuple


class Settings(NamedTuple):
    """Chosen on generated data and on the 27 sets of "Modeling Rule Precision". Kernels read it too.

    An attempt is one try at a rule by each member.
    """

    # The committee
    members: int = 6
    #: With fewer rows, none can be spared: the members judge themselves on their training rows.
    min_rows_to_hold_out: int = 20
    #: A member takes no further fold once it has this many training rows.
    ample_rows: int = 30_000
    max_held_out_rows: int = 10_000

    # A rule
    #: The share of rules whose first test is drawn blindly, which finds attributes that act only together.
    blind: float = 0.7
    #: The share of rules whose tests may be ranges.
    two_sided: float = 0.25
    #: The share of rules whose bounds move from the coarse grid to the best bin.
    polished: float = 0.25
    #: Outside the ensemble, the searcher `seeded_rule` returns the best of this many rules.
    tries: int = 100

    # Its vote: a bounded Newton step, times a rate that rises, so that noisy data get only small steps
    ridge: float = 0.2
    max_step: float = 3.0
    first_rate: float = 0.04
    last_rate: float = 0.3
    attempts_to_last_rate: int = 1500

    # Trust in columns
    #: Columns are screened in the first rounds, while the residuals are large, and then now and again.
    screened_rounds: int = 6
    screening_period: int = 3
    max_screened_rows: int = 3000
    max_screened_classes: int = 4
    #: The variance that a real effect adds to a standard normal statistic.
    effect: float = 12.0
    #: The prior share of the effects that show only in the product of two columns.
    pair_share: float = 0.25
    #: Pairs of columns times rows that a member may screen.
    pair_effort: int = 80_000_000
    #: The trust that is spread over all columns, for effects that screening cannot see.
    goodwill: float = 0.5
    #: A squared z-score that noise does not reach in the millions of tests of a fit.
    proof: float = 30.0

    # Rounds, and the stop
    min_round: int = 24
    round_growth: float = 0.25
    min_attempts: int = 300
    #: Among many attributes, the weaker ones show only once the strongest is fitted.
    min_attempts_with_signal: int = 1000
    max_attempts: int = 5000
    #: With a fixed number of rules, growth gives up after this many attempts without one.
    max_barren_attempts: int = 2000
    #: Progress is a fall of the loss by this share, and by this much.
    relative_progress: float = 0.005
    absolute_progress: float = 0.0003
    #: The held-out log-likelihood that rules must gain over the prior. Folds share their training rows, and
    #: many rounds are looked at, so coin flips often gain 2, and now and then 6.
    significant: float = 8.0
    #: Removing this share of the prior's loss is enough too.
    decisive_share: float = 0.5
    #: The members' average bears more fitting than each one, whose loss the curve shows.
    rounds_past_lowest: int = 2
    #: The bounds of the factor on all votes.
    min_scale: float = 0.001
    max_scale: float = 4.0
