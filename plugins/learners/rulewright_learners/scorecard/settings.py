"""The scorecards' tuned constants. docs/scorecards.md tells the method that they belong to."""

import attrs


@attrs.frozen(kw_only=True)
class Settings:
    """Chosen on generated data and on other splits than those reported."""

    #: A rule, and each of its conditions, must gain these many nats for each nat of log(rows).
    rule_cost: float = 0.15
    condition_cost: float = 0.42
    #: This multiple of log(possible conditions) takes the place of log(rows), if it is more.
    tests_as_rows: float = 1.3
    #: A condition must also gain this share of what all rules gain, or large data would fill every rule.
    condition_share: float = 0.0007
    #: What a rule must gain for each class beyond the second.
    total_cost: float = 0.1
    #: By how many nats the rules must beat chance.
    proof: float = 0.5
    #: By how many standard errors the rows of a rule that barely pays its cost were lucky.
    luck: float = 2.0
    #: The share of its points that such a rule loses.
    doubt: float = 0.4

    max_bins: int = 64
    exponents: tuple[float, ...] = (0.25, 0.4, 0.5, 0.7)
    #: New rules start on this many columns; rules that are regrown, on `restarts`.
    starts: int = 8
    restarts: int = 4
    #: The first step, and any that finds nothing, also grows rules from so many of the grower's seeds.
    seeds: int = 48
    #: With many classes, rules are grown for the few that are fitted worst.
    classes_a_step: int = 3
    #: How many candidates are kept from step to step, and how many of the best are tried by refitting.
    pool: int = 100
    tries: int = 3
    #: How often each rule may be replaced.
    passes: int = 3
    #: Before pruning, a sum gets so many rules too many, or so many of its conditions as rules of their own.
    spare: int = 6
    singles: int = 6

    #: The search reads a sample of about so many cells, with a number of rows in this range.
    sample_cells: int = 3_000_000
    sample_rows: tuple[int, int] = (5000, 60_000)

    def for_target(self, n_classes: int) -> "Settings":
        """The defaults are for two classes. Noise fits a number more easily, and small classes need cheap rules.

        Both get a shorter search, which keeps their time near that of two classes.
        """
        if n_classes in (1, 2):
            return self
        shorter = attrs.evolve(self, spare=3)
        if n_classes:
            return attrs.evolve(shorter, tests_as_rows=0.8, luck=1.0)
        return attrs.evolve(shorter, tests_as_rows=1.8, restarts=2)


SETTINGS = Settings()
