"""The tuned constants of the list, the set and the scorecards. docs/methods.md tells what they belong to."""

import attrs


@attrs.define(kw_only=True)
class Settings:
    """Chosen on the paper's 27 sets, on generated data, and on other splits of the tables than those reported."""

    # --- Rows
    #: The search reads a sample of at most so many rows and cells.
    sample_rows: int = 40_000
    sample_cells: int = 2_000_000
    #: By default, a learned rule matches so many real rows, or a twentieth of few.
    min_support: float = 10
    #: Under so many rows, even a scorecard's optimism is large enough to need trials.
    few_rows: int = 250

    # --- Distillation
    members: int = 3
    #: Made-up rows bring a table to this size. Each takes this share of its cells from one other row.
    taught_rows: int = 6000
    swapped: float = 0.3
    #: The teacher weighs as much as the labels of so many rows, and is not asked where those have over twice that.
    teachers_worth: int = 10_000
    #: Against the teacher, a rule of the labels is marginal up to so many times the gain of chance.
    optimism: float = 4.0

    # --- Penalties
    #: A condition must gain what chance would, and this share of what all rules gain. A rule costs so many more.
    min_gain_share: float = 0.0013
    rule_share: float = 0.2
    #: A list says less with a condition than a sum does, and would grow too long. Its share is so many times that.
    list_brevity: float = 2.55
    #: Beyond so many rows, which support a longer list, the share falls with their fourth root.
    short_list_rows: int = 3000
    #: In a list of labels, a condition must get so many more rows right, and more beyond so many errors a class.
    label_cost: float = 0.6
    errors_a_class: float = 14
    #: In conditions: what a list's rule pays if it would mean the opposite when read alone.
    contrary: float = 4.0
    #: In conditions: what a rounder threshold may lose.
    rounding: float = 0.1
    #: The share of its points that a scorecard's rule loses if it barely pays its penalty.
    shrinkage: float = 0.6
    #: A set's rule pays so many standard errors of its value for each condition.
    caution: float = 0.35
    #: A set keeps this many standard errors above its floor. A change to a given rule must gain so many.
    margin: float = 1.0
    proof: float = 2.0

    # --- Effort
    exponents: tuple[float, ...] = (0.3, 0.5, 0.7)
    #: New rules start on so many columns, and on so many wide conditions that are chosen without the target.
    starts: int = 4
    seeds: int = 32
    #: So many candidates are kept from step to step, and a sum takes so many rules too many before it is pruned.
    pool: int = 100
    spare: int = 3
    #: How often each rule may be replaced.
    passes: int = 2


SETTINGS = Settings()
