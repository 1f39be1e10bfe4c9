"""How figures are written."""

import pytest

from rulewright.models import Evidence, Rule
from rulewright.models.printing import estimate_with_interval, figure, percent


@pytest.mark.parametrize(
    ("figures", "write", "usual_digits", "text"),
    [
        ((0.3, 0.21, 0.4), percent, 0, "30% (21% to 40%)"),
        ((0.3, 0.298, 0.302), percent, 0, "30.0% (29.8% to 30.2%)"),
        ((0.3, 0.2998, 0.3002), percent, 0, "30.00% (29.98% to 30.02%)"),
        ((0.00012, 0.00011, 0.00014), percent, 0, "0.012% (0.011% to 0.014%)"),
        ((0.0003, 0.00005, 0.0012), percent, 0, "0.03% (0.005% to 0.1%)"),
        ((2.4e-6, 1e-7, 2e-5), percent, 0, "<0.001% (<0.001% to 0.002%)"),
        ((2.4e-6, 1.2e-6, 6e-6), percent, 0, "0.0002% (0.0001% to 0.0006%)"),
        ((0.3, 0.3, 0.3), percent, 0, "30% (30% to 30%)"),
        ((12.31, 12.29, 12.33), figure, 3, "12.31 (12.29 to 12.33)"),
    ],
)
def test_an_interval_has_enough_digits_to_show_its_width(figures, write, usual_digits, text):
    expected, *interval = figures
    rule = Rule((), None, Evidence((1.0,), None, expected, tuple(interval)))
    assert estimate_with_interval(rule, write, usual_digits) == text


@pytest.mark.parametrize("decimals", range(4))
def test_rounding_claims_no_certainty(decimals):
    assert 0 < float(percent(1e-9, decimals).strip("<%")) < float(percent(1 - 1e-9, decimals)[:-1]) < 100
