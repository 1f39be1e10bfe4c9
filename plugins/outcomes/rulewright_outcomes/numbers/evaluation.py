"""How well estimates of a number meet the truth, and what a report says of that."""

import math
from functools import cached_property

import numpy as np
from sklearn import metrics

from rulewright.data import Floats
from rulewright.models.printing import figure
from rulewright.outcomes import Evaluation, Fit, exposure_of, row_inputs
from rulewright.report import Block, Plot, Text
from rulewright_engine.evaluation.ranking import gains_curve
from rulewright_engine.reporting.words import amount, introduce


class NumberEvaluation(Evaluation):
    """The measures of a regressor. Its predictions are for one unit of any exposure."""

    @cached_property
    def truths(self) -> Floats:
        """Each row's true number."""
        return np.asarray(self.counted.labels, dtype=np.float64)

    @cached_property
    def exposure(self) -> Floats:
        """Each row's exposure, or 1."""
        exposure = exposure_of(self.counted.inputs)
        return np.ones(len(self.truths)) if exposure is None else exposure

    @property
    def estimates(self) -> Floats:
        """Each row's prediction for its whole exposure."""
        return self.counted.estimates

    @property
    def exposed_rows(self) -> tuple[Floats, Floats, Floats]:
        """Of the rows that have any exposure: the predicted and the true rates, and their weights."""
        exposed = self.exposure > 0
        rates = self.truths[exposed] / self.exposure[exposed]
        return self.counted.predicted[exposed], rates, (self.weights * self.exposure)[exposed]

    @property
    def mean(self) -> float:
        """The target for one unit of exposure, over all rows."""
        return float(self.weights @ self.truths / (self.weights @ self.exposure))

    @property
    def r2(self) -> float:
        """The share of the variance that is explained, or NaN if there is none."""
        return self._r2_score() if np.ptp(self.truths) else math.nan

    def _r2_score(self) -> float:
        """Give R² as scikit-learn does, which for a constant target is 1 or 0."""
        return float(metrics.r2_score(self.truths, self.estimates, sample_weight=self.weights))

    def mae(self, estimates: Floats) -> float:
        """Give the mean absolute error of these estimates."""
        return float(metrics.mean_absolute_error(self.truths, estimates, sample_weight=self.weights))

    def rmse(self, estimates: Floats) -> float:
        """Give the root mean squared error of these estimates."""
        return float(metrics.root_mean_squared_error(self.truths, estimates, sample_weight=self.weights))

    def explained(self) -> tuple[float, str]:
        """Give the share that the estimates account for, and what it is a share of."""
        return self._r2_score(), "variation"

    def r2_text(self) -> str:
        """Write R²."""
        return "R² undefined" if math.isnan(self.r2) else f"R² {self.r2:.3f}"

    def figures(self, how: str = "") -> list[str]:
        rmse = amount(self.rmse(self.estimates))
        rmse_of_mean = amount(self.rmse(self.mean * self.exposure))
        mae = amount(self.mae(self.estimates))
        return [f"{self.r2_text()}{how}; RMSE {rmse}, against {rmse_of_mean} for the mean; MAE {mae}."]

    def segment_figures(self) -> dict[str, str]:
        stated = float(self.weights @ self.estimates / (self.weights @ self.exposure))
        return {
            "Observed": figure(self.mean, 4),
            "Stated": figure(stated, 4),
            "MAE": amount(self.mae(self.estimates)),
            "RMSE": amount(self.rmse(self.estimates)),
        }

    def report(self, fit: Fit) -> tuple[list[Block], list[Block]]:
        from rulewright_engine.reporting.plots import calibration_plot, gains_plot

        target = fit.dataset.target
        delivered = self.delivered
        average = amount(delivered.mean)
        for name, row_input in row_inputs().items():
            if row_input.divides_target and name in fit.dataset.inputs:
                average += f" for each unit of {fit.dataset.reading.get(row_input.option, name)}"
        summary: list[Block] = [
            Text(f"{introduce(fit, target)} Their average {target} is {average}."),
            Text(
                f"On these past cases, this model's {delivered._errors_text()} With no rules at all, always giving "
                f"the average would be off by {amount(delivered.mae(delivered.mean * delivered.exposure))}."
            ),
        ]
        if self.training:
            summary.append(Text(f"On cases that they did not see, the refits' {self._errors_text()}"))

        ranked = self.exposed_rows
        detail: list[Block] = [
            Plot("Do the estimates come true?", calibration_plot(*ranked, target, shares=False))
        ]
        if self.truths.min() >= 0 and self.mean > 0:
            plot = gains_plot(gains_curve(*ranked), f"Share of all {target}")
            detail.append(Plot("What the highest estimates hold", plot))
        return summary, detail

    def _errors_text(self) -> str:
        text = f"estimates are off by {amount(self.mae(self.estimates))} on average"
        share, measure = self.explained()
        if self.rmse(self.mean * self.exposure) > 0 and not math.isnan(share):
            text += f", and account for {f'{share:.0%}' if share > 0 else 'none'} of the {measure}"
        return f"{text}."
