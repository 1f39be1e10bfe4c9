"""The tuned constants of boosting. docs/random-rules.md tells the algorithm that they belong to."""

import attrs

from rulewright_engine.boosting.kernels import KernelSettings

#: Beyond this, a pass over all classes for each rule would be most of a fit's time.
MANY_CLASSES = 32


@attrs.frozen(kw_only=True)
class BoostingSettings:
    """The defaults were chosen on generated data, and on the 27 sets of "Modeling Rule Precision"."""

    # --- A member's rows. It keeps a number, or cell, for each row and output.
    #: The most cells of its training rows.
    max_cells: int = 16_000_000
    #: The most cells of its held-out rows.
    max_held_out_cells: int = 1_000_000
    #: The most rows that it holds out.
    max_held_out_rows: int = 10_000

    # --- Growing a rule
    #: The share of rules whose first test is drawn blindly, which finds attributes that act only together.
    blind_share: float = 0.7
    #: The share of rules whose tests may be ranges.
    range_share: float = 0.25
    #: The share of rules whose bounds move from the coarse grid to the best bin.
    polished_share: float = 0.25

    # --- Its vote, which is a bounded Newton step times the learning rate
    #: What is added to the curvature in a Newton step.
    ridge: float = 0.2
    #: The longest Newton step.
    max_step: float = 3.0
    #: The first learning rate. It is low, so that noisy data, where boosting stops early, get only small steps.
    first_rate: float = 0.04
    #: The learning rate rises linearly to this.
    last_rate: float = 0.3
    #: That takes so many attempts, times the root of half the classes.
    attempts_to_last_rate: int = 1500

    # --- Feature relevance
    #: Columns are screened in each of so many first rounds, while the residuals are large.
    screened_rounds: int = 6
    #: After those, they are screened once in so many rounds.
    screening_period: int = 3
    #: A screening reads at most so many rows.
    max_screened_rows: int = 3000
    #: A screening reads at most so many outputs. The next screening goes on with the others.
    max_screened_outputs: int = 4
    #: The most pairs of columns, times rows, that a member screens.
    max_pair_cells: int = 80_000_000
    #: The prior share of the effects that show only in the product of two columns.
    pair_share: float = 0.25
    #: The relevance that is spread evenly over all columns, for effects that screening cannot see.
    unseen_relevance: float = 0.5
    #: A test with this squared z-score proves its column relevant. Noise does not reach it in millions of tests.
    proving_squared_z: float = 30.0

    # --- Rounds
    #: A batch is the attempts between two renewals of the derivatives. It has at least so many.
    min_batch_size: int = 32
    #: A batch has at least so many attempts for each output.
    batch_size_per_output: float = 4.0
    #: A round adds this share of the attempts so far, so that measuring the held-out loss stays cheap.
    round_growth: float = 0.25

    # --- The stop
    #: Boosting stops at this many times the attempts that it had made at its last progress.
    patience: float = 2.0
    #: It makes at least so many attempts, times half the classes.
    min_attempts: int = 300
    #: After any progress it makes at least so many, since weak attributes show only once the strong are fitted.
    min_attempts_with_signal: int = 1000
    #: It makes at most so many attempts, times the root of half the classes.
    max_attempts: int = 5000
    #: It makes at most so many, however many classes there are.
    ceiling_of_attempts: int = 50_000
    #: With a fixed number of rules, it gives up after so many attempts without a new one.
    max_barren_attempts: int = 2000
    #: Progress is a fall of the held-out loss by this share.
    min_progress: float = 0.005
    #: For that purpose this share of the first loss is added to the loss, so that a loss near 0 ends progress.
    progress_floor: float = 0.1
    #: The held-out log-likelihood that rules must gain over a constant. Folds share their training rows, and many
    #: rounds are looked at, so coin flips often gain 2, and now and then 6.
    significant_gain: float = 8.0
    #: So many rounds past the lowest loss are kept, as the members' average bears more fitting than each member.
    rounds_past_lowest: int = 2

    def for_kernels(self, rate: float) -> KernelSettings:
        """Give the constants that the kernels read, with this learning rate."""
        return KernelSettings(
            self.blind_share,
            self.range_share,
            self.polished_share,
            self.proving_squared_z,
            self.ridge,
            self.max_step,
            rate,
        )


#: A student of a dozen rules does not need the ensemble's last refinements, so its teacher takes larger steps.
TEACHER = BoostingSettings(
    max_attempts=1500, first_rate=0.08, attempts_to_last_rate=700, min_attempts_with_signal=400
)
