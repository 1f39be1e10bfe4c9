"""How well a tariff's rates meet the truth."""

import math

import numpy as np
from sklearn.metrics import d2_tweedie_score

from rulewright_engine.reporting.words import amount, three_decimals
from rulewright_outcomes.numbers.evaluation import NumberEvaluation
from rulewright_outcomes.rates.tariff import Tariff


class RateEvaluation(NumberEvaluation):
    """The measures of a number, led by the deviance of the tariff's own loss."""

    @property
    def deviance_explained(self) -> float:
        """The share of the deviance around the mean rate that is explained. NaN if that is undefined."""
        assert self.model and isinstance(self.model.predictor, Tariff)
        power = self.model.predictor.power
        lowest = self.truths.min()
        predicted, rates, weights = self.exposed_rows
        if lowest < 0 or (lowest == 0 and power >= 2) or len(np.unique(rates)) < 2:
            return math.nan
        return float(d2_tweedie_score(rates, predicted, sample_weight=weights, power=power))

    def explained(self) -> tuple[float, str]:
        return self.deviance_explained, "deviance"

    def segment_figures(self) -> dict[str, str]:
        return super().segment_figures() | {"Deviance explained": three_decimals(self.deviance_explained)}

    def figures(self, how: str = "") -> list[str]:
        mae = amount(self.mae(self.estimates))
        return [f"Deviance explained {self.deviance_explained:.3f}{how}; {self.r2_text()}; MAE {mae}."]
