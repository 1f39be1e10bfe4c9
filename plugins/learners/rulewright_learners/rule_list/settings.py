"""The tuned constants of the rule list. docs/methods.md describes the method that they belong to."""

# A `Growth` is frozen, so it is safe as a default.
# ruff: noqa: RUF009

import attrs

from rulewright_learners.growing import ANY_LENGTH, Growth


@attrs.frozen(kw_only=True)
class ListSettings:
    """The constants of the list's search. "The penalty" is what one condition must gain to be kept."""

    # --- The objective of a list of risks or means
    #: A condition must gain a share of what all rules gain. For a list, that share is multiplied by this factor.
    gain_share_factor: float = 0.6
    #: The share rises with the square of the list's cost in conditions, and has doubled at this cost.
    short_list_cost: float = 13
    #: More rows than this support a longer list, so that cost then rises in proportion to their number.
    short_list_rows: int = 3000
    #: On soft targets, a falling list of risks also earns its Gini coefficient times so many nats a row.
    ranking_weight: float = 0.5
    #: In a free list, a rule pays this many penalties more if it would mean the opposite when read alone.
    contrary_penalty: float = 4.0
    #: This many imagined rows, in the shares of the classes, are added to each rule's rows, as in the m-estimate.
    prior_rows: float = 2.0

    # --- The objective of a list of labels
    #: A condition must get this many more rows right.
    label_penalty: float = 0.28
    #: A rule costs so many conditions beyond those that it has.
    label_rule_overhead: float = 4.0
    #: Where a class has more errors than this on average, the penalty rises with their square root.
    errors_per_class: float = 14
    #: Where there are no soft targets, it rises by at least this factor.
    hard_label_factor: float = 1.5
    #: The default `min_support`. A class of three rows may well have a rule, but one row is no evidence.
    min_label_support: float = 2

    # --- The teacher
    #: For risks and means, these replace the shared settings of the same names.
    teacher_sample_size: int = 30_000
    marginal_gain: float = 1.5
    #: For labels, the teacher weighs so many times as much as the real rows. It knows little of a rare class.
    teacher_weight_for_labels: float = 1.5
    #: From so many rows on, a list of labels does as well without the built-in teacher, in a third of the time.
    max_teacher_rows_for_labels: int = 6000

    # --- Candidate rules
    #: How new rules grow, for risks or means and for labels. The exponents give wide, middling and narrow rules.
    new_rules: Growth = Growth(max_conditions=3, exponents=(0.3, 0.5, 0.7), starts=3)
    new_label_rules: Growth = Growth(max_conditions=6, exponents=(0.3, 0.5, 0.7), starts=2)
    #: For speed, a list of more rules than this grows its new ones from one start.
    long_list: int = 50
    #: New rules are grown for the top (0) and the end (1) of a list, and for a falling one at these depths.
    falling_depths: tuple[float, ...] = (0, 0.5, 1)
    #: A rule that starts from a seed grows to this many conditions.
    max_seeded_conditions: int = 4
    #: How the variants of a rule grow: to any length, and for their gain alone.
    variants: Growth = Growth(max_conditions=ANY_LENGTH, exponents=(0,), starts=1, tidy=False)
    #: This many candidates are kept from step to step.
    pool_size: int = 60
    #: The pool is rated again for each class, so with many classes it shrinks to this many divided by their number.
    max_pool_ratings: int = 3000
    #: For speed, a row with soft targets keeps only this many of its likeliest classes: for labels, and for risks.
    classes_per_row: int = 2
    classes_per_row_for_risks: int = 4

    # --- The search
    #: The list is extended, and its rules are replaced, at most this many times.
    max_passes: int = 3
    #: A pass that adds less than this share to what the rules gain is the last.
    min_pass_gain: float = 0.02
    #: New candidates are grown after each insertion. For speed, a long list first grows by this share of its length.
    insertion_share: float = 0.125
    #: The list may exceed `max_rules` by this many before it is pruned, as a later rule can make an earlier needless.
    surplus_rules: int = 3
    #: Only this many of the smallest rules are tried for pruning, since trying all of a long list is slow.
    pruning_candidates: int = 25
    #: Without `max_rules`, a list has at most one rule a class and this many more.
    max_extra_rules: int = 400

    # --- Plain conditions
    #: A rounder threshold may lose this share of the penalty.
    rounding_tolerance: float = 0.15
    #: A rule keeps nearly the same rows if no more than this share of them change.
    near_share: float = 0.05
    #: How the conditions grow that may stand in for another: the most alike on each of a few columns.
    substitutes: Growth = Growth(max_conditions=1, signs=(1,), exponents=(0,), starts=8)
    #: A negation is as hard to read as so many more named values. So is a column that the list has nowhere else.
    negation_effort: float = 1.25
    new_column_effort: float = 0.5
    #: Gaps are like a range if their means differ by at most so many standard deviations, which is a small effect.
    like_effect_size: float = 0.2
    #: A difference of up to so many standard errors may be chance.
    standard_errors: float = 2.0


SETTINGS = ListSettings()
