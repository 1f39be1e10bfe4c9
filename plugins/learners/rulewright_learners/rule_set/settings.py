"""The rule set's constants, tuned on generated data and on splits of real tables."""

import attrs


@attrs.frozen
class Settings:
    #: The search sees at most so many rows, of which the positives may take half.
    max_rows: int = 60_000
    #: Folds of the trials; no more are used once so many flagged rows were held out.
    folds: int = 4
    enough_flagged: int = 2000

    #: A rule is charged this many standard errors of its hits for each condition,
    caution: float = 0.45
    #: and this share of the positives for itself and for each condition.
    cost: float = 0.0005
    #: It must beat chance by this many times the logarithm of the number of tests, for itself and each condition.
    proof: float = 0.5

    #: The luck to expect before any trial, in the units of `caution`, and how far off that may be.
    usual_luck: float = 0.75
    spread_of_luck: float = 0.35
    #: The expected precision must clear the floor by this many standard errors, in which this share of the luck counts.
    margin: float = 1.0
    doubt_of_luck: float = 0.25

    #: The bar that a rule's precision must pass moves by this much log-odds at first, for so many rounds.
    first_step: float = 1.0
    rounds: int = 5
    trial_rounds: int = 3
    #: Where the bar is put to show the trade-off.
    other_bars: tuple[tuple[float, ...], ...] = ((0.4, 0.9, 1.5, 2.2, 3.0), (-0.5, -1.1, -1.8))


SETTINGS = Settings()
