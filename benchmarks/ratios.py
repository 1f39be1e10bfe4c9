"""How often the 90% intervals of survival scorecards and tariffs hold the true hazard ratio or rate.

Alone: python benchmarks/ratios.py WIDE_TABLES_DIR --seed 1
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rulewright import ScorecardRegressor, ScorecardSurvival
from timing import Setup, table

SIZES = (500, 1500)
GENERATED_ROWS = 40_000
SURVIVAL_TABLES = {
    "serum": ("futime", "death"),
    "breast_surgery": ("dtime", "death"),
    "jobless": ("spell", "censor1=1"),
    "wilms": ("edrel", "rel"),
}
COUNT_TABLES = {"arrests": "narr86", "office_visits": "visits", "doctor_contacts": "mdu"}


class Population(NamedTuple):
    """All the rows that samples are drawn from. `inputs` names the column of the events or of the exposure."""

    learner: Any
    X: pd.DataFrame
    y: np.ndarray
    inputs: dict[str, str]


def real(folder: Path, _: np.random.Generator) -> Iterator[Population]:
    for name, (target, event) in SURVIVAL_TABLES.items():
        X = pd.read_csv(folder / f"{name}.csv.gz")
        yield Population(ScorecardSurvival(), X, X.pop(target).to_numpy(), {"events": event})
    for name, target in COUNT_TABLES.items():
        X = pd.read_csv(folder / f"{name}.csv.gz")
        yield Population(ScorecardRegressor(loss="poisson"), X, X.pop(target).to_numpy(), {})


def generated(_: Path, rng: np.random.Generator) -> Iterator[Population]:
    """Rates that follow a few rules or a smooth sum, as exact times, as whole years and as counts."""
    X = pd.DataFrame(rng.random((GENERATED_ROWS, 8)).round(3)).add_prefix("x")
    by_rules = 0.9 * (X.x0 > 0.7) + 0.6 * ((X.x1 > 0.5) & (X.x2 < 0.6)) - 0.5 * (X.x3 > 0.5)
    smooth = (X.to_numpy() - 0.5) @ [1.6, -1.2, 0.9, 0.6, -0.4, 0, 0, 0]
    for log_rates in (by_rules.to_numpy(), smooth):
        rates = 0.3 * np.exp(log_rates)
        years = rng.uniform(0.2, 6, len(X))
        lasted = rng.exponential(1 / rates)
        for times, ends in ((lasted, years), (np.ceil(lasted), np.ceil(years))):
            yield Population(
                ScorecardSurvival(),
                X.assign(event=times <= ends),
                np.minimum(times, ends),
                {"events": "event"},
            )
        for frailty in (1, rng.gamma(2, 0.5, len(X))):
            counts = rng.poisson(rates * years * frailty)
            yield Population(
                ScorecardRegressor(loss="poisson"), X.assign(years=years), counts, {"exposure": "years"}
            )


def checked_rules(population: Population, size: int, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
    """Fit a sample that is drawn with replacement, so that the figures of the whole population are the truth."""
    learner, X, y, inputs = population
    sample = rng.integers(len(X), size=size)
    model = learner.fit(X.iloc[sample], y[sample], **inputs)
    for rule, true in zip(model.rules_, model.recount(X, y, force=True).rules_, strict=True):
        low, high = rule.interval
        if low == high:  # a base level
            continue
        yield {
            "learner": type(learner).__name__,
            "holds": low <= true.expected <= high,
            "high_over_low": high / low,
        }


def measure(folder: Path, seed: int, repeats: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    rules = pd.DataFrame(
        {"data": source.__name__, **rule}
        for source in (real, generated)
        for population in source(folder, rng)
        for size in SIZES * repeats
        for rule in checked_rules(population, size, rng)
    )
    return rules.groupby(["learner", "data"]).agg(
        rules=("holds", "size"), holds=("holds", "mean"), high_over_low=("high_over_low", "median")
    )


def on_samples(setup: Setup) -> str:
    results = measure(setup.data_dir.parent / "wide-tables", seed=0, repeats=8)
    names = {"ScorecardRegressor": "Rates of a tariff", "ScorecardSurvival": "Hazard ratios"}
    rows = [
        [names[learner], data, f"{row.rules:.0f}", f"**{row.holds:.1%}**", f"{row.high_over_low:.2f}"]
        for (learner, data), row in results.iterrows()
    ]
    return (
        "Default cards are fitted on samples of 500 and 1,500 rows, from the wide tables of counts and times, and from "
        "generated rates that follow a few rules or a smooth sum. A rule's true figure is that of the whole table.\n\n"
    ) + table(["Figure", "Data", "Rules", "90% interval holds", "Median of high over low"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1, help="0 is for reporting")
    parser.add_argument(
        "--repeats", type=int, default=6, help="the samples of each size from each population"
    )
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print(measure(given.folder, given.seed, given.repeats).round(3).to_string())
