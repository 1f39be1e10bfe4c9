"""The tuned constants of the rule list. docs/methods.md describes the method that they belong to."""

# A `Growth` is frozen, so it is safe as a default.
# ruff: noqa: RUF009

import attrs

from rulewright_learners.growing import ANY_LENGTH, Growth


@attrs.frozen(kw_only=True)
class ListSettings:
    """The constants of the list's search. "The penalty" is what one condition must gain to be kept."""

    # --- The penalty in a list of risks
    #: A condition must gain a share of what all rules gain. For a list, that share is multiplied by this factor,
    #: because a list says less with a condition than a scorecard does, and would grow too long.
    gain_share_factor: float = 2.55
    #: More rows than this support a longer list, so the share then falls with this power of their number.
    short_list_rows: int = 3000
    gain_share_decay: float = 0.25
    #: A rule pays this many penalties more if it would mean the opposite when read alone.
    contrary_penalty: float = 4.0
    #: This many imagined rows, in the shares of the classes, are added to each rule's rows, as in the m-estimate.
    prior_rows: float = 2.0

    # --- The penalty in a list of labels
    #: A condition must get this many more rows right.
    label_penalty: float = 0.6
    #: Where a class has more errors than this on average, the penalty rises with their square root.
    errors_per_class: float = 14
    #: The penalty is multiplied by this where there are no soft targets.
    hard_label_factor: float = 1.5
    #: The default `min_support`. A class of three rows may well have a rule, but one row is no evidence.
    min_label_support: float = 2

    # --- Candidate rules
    #: How new rules grow. The exponents give wide, middling and narrow rules. For speed, they are short at first.
    new_rules: Growth = Growth(max_conditions=4, exponents=(0.3, 0.5, 0.7), starts=2)
    #: How the variants of a rule grow: to any length, and for their gain alone.
    variants: Growth = Growth(max_conditions=ANY_LENGTH, exponents=(0,), starts=1, tidy=False)
    #: This many candidates are kept from step to step.
    pool_size: int = 100
    #: The pool is rated again for each class, so with many classes it shrinks to this many divided by their number.
    max_pool_ratings: int = 3000
    #: For speed, a row with soft targets keeps only this many of its likeliest classes: for labels, and for risks.
    classes_per_row: int = 2
    classes_per_row_for_risks: int = 4

    # --- The search
    #: The list is extended, and its rules are replaced, at most this many times.
    max_passes: int = 3
    #: After this many insertions, new candidates are grown.
    insertions_per_growth: int = 2
    #: For speed, a long list takes as many insertions as this share of its length.
    insertion_share: float = 0.125
    #: The list may exceed `max_rules` by this many before it is pruned, as a later rule can make an earlier needless.
    surplus_rules: int = 3
    #: Only this many of the smallest rules are tried for pruning, since trying all of a long list is slow.
    pruning_candidates: int = 25
    #: Without `max_rules`, a list has at most one rule a class and this many more.
    max_extra_rules: int = 400
    #: A rounder threshold may lose this share of the penalty.
    rounding_tolerance: float = 0.1


SETTINGS = ListSettings()
