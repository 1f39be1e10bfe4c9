"""What some rows say of a survival scorecard: of its hazard ratios, its baseline and its bands."""

from functools import cached_property

import attrs
import numpy as np
import pandas as pd
from scipy import special

from rulewright.data import Floats, Table
from rulewright.models.coverage import Coverage
from rulewright.models.printing import figure, percent
from rulewright.outcomes import Observed, RuleComparison
from rulewright.precision import Estimates
from rulewright_engine.calibration import list_evidence
from rulewright_engine.monitoring.effects import measure_effects
from rulewright_engine.monitoring.significance import stated_errors, tail_risks
from rulewright_outcomes.survival.cox import Curve, RiskSets
from rulewright_outcomes.survival.scorecard import SurvivalScorecard

# A change in the logarithm of a hazard ratio is not worth an alarm below this, which is less than a point.
_NEGLIGIBLE_CHANGE = 0.05
# The baseline is compared at this quantile of the durations, where enough rows are still at risk.
_HORIZON_QUANTILE = 0.75


@attrs.frozen(eq=False, slots=False)
class SurvivalRows:
    """A card, and rows whose fate is known.

    Parameters
    ----------
    card : SurvivalScorecard
        The model.
    table : Table
        The rows, as the rules see them.
    risk_sets : RiskSets
        What became of them.
    row_weight : float
        The weight that is worth one independent row.
    grouped : tuple or None
        If the rows are a sample, `Observed.grouped`. Only the rules' rows and events are counted on that.
    """

    card: SurvivalScorecard
    table: Table
    risk_sets: RiskSets
    row_weight: float = 1.0
    grouped: tuple[Coverage, Table, Observed] | None = None

    @cached_property
    def totals(self) -> Floats:
        """The weight of each rule's rows, and that of their events."""
        if self.grouped:
            coverage, table, observed = self.grouped
            weights = observed.weights * ~np.isnan(observed.y)
            return coverage.sums(table, weights, weights * observed.inputs["events"])
        weights = self.risk_sets.weights
        return self.card.coverage.sums(self.table, weights, weights * self.risk_sets.events)

    @cached_property
    def log_ratios(self) -> Estimates:
        """The logarithm of each rule's hazard ratio, with the other rules held equal and a baseline of these rows."""
        independent = attrs.evolve(self.risk_sets, weights=self.risk_sets.weights / self.row_weight)
        return measure_effects(self.card, self.table, independent.derivatives, has_start=False)

    def counted_card(
        self, log_ratios: list[Floats], scale: float = 1, held_out: bool = False
    ) -> SurvivalScorecard:
        """Give the card with the evidence and the figures of these rows.

        Parameters
        ----------
        log_ratios : list of three ndarray
            The logarithms of the hazard ratios to state, and of the lower and the upper ends of their intervals.
        scale : float, default=1
            What a weight of 1 is in the user's rows or weights.
        held_out : bool, default=False
            Whether the rows are others than those of the fit.
        """
        rows, events = (scale * self.totals).round(6)
        evidence = list_evidence(rows[:, None], np.exp(log_ratios), events=events, held_out=held_out)
        return self.card.with_evidence(evidence).with_figures(self.table, self.risk_sets.weights)

    def comparison(self, stated: pd.DataFrame) -> RuleComparison:
        """Test on both sides whether each rule's hazard ratio has moved."""
        ratios = stated[self.card.statistic].to_numpy(np.float64)
        changes = self.log_ratios.expected - np.log(ratios)
        errors_before = stated_errors(np.log(stated[["interval_low", "interval_high"]]))
        limits = -special.ndtri(tail_risks(stated, two_sided=True))
        by_chance = limits * np.hypot(errors_before, self.log_ratios.error)
        return RuleComparison(
            stated=ratios,
            observed=np.exp(self.log_ratios.expected),
            # Rows that cannot tell a rule's hazard ratio are too few, however many they are.
            rows=np.where(np.isnan(changes), 0, self.totals[0] / self.row_weight),
            decayed=np.abs(changes) - _NEGLIGIBLE_CHANGE > by_chance,
            reasons=np.where(changes < 0, "hazard ratio fell", "hazard ratio rose"),
            labelled=len(self.table),
            summary=self.baseline_text(),
        )

    def baseline_text(self) -> str:
        """Compare the card's baseline with the one that these rows have under the same points."""
        card = self.card
        rows = self.risk_sets
        horizon = min(np.quantile(rows.durations, _HORIZON_QUANTILE, method="higher"), card.times[-1])
        hazards = card.predict(self.table)
        stated = float(card.cumulative_hazard(horizon))
        observed = rows.steps(hazards)[rows.times <= horizon].sum()
        stated_share, observed_share = (
            percent(np.average(np.exp(-baseline * hazards), weights=rows.weights))
            for baseline in (stated, observed)
        )
        return (
            f"Up to the time {card.time_text(horizon)}, the baseline hazard of these rows is "
            f"{figure(observed / stated) if stated else '-'} times the stated one: {observed_share} of them survive, "
            f"where the model states {stated_share}."
        )

    @cached_property
    def curves(self) -> list[Curve]:
        """The Kaplan-Meier curve of each band. The card's bands must have been counted on these rows."""
        bands = self.card.band_indices(self.table)
        return [self.risk_sets.take(bands == band).kaplan_meier() for band in range(len(self.card.bands))]

    def band_table(self) -> pd.DataFrame:
        """Give each band's survival as stated, and as observed if any of its rows was followed for so long."""
        card = self.card
        rows = []
        for band, stated, (times, shares) in zip(
            card.bands, card.band_survival or (), self.curves, strict=True
        ):
            row = {"Score": str(band)}
            for time, stated_share in zip(card.shown, stated, strict=True):
                is_known = time <= times[-1] or shares[-1] == 0
                observed = percent(shares[times <= time][-1]) if is_known else "-"
                row[f"at {card.time_text(time)}"] = f"{percent(stated_share)} / {observed}"
            rows.append(row)
        return pd.DataFrame(rows)
