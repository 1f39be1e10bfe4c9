"""Generated experiments whose effects are known."""

import numpy as np
import pandas as pd
from scipy.special import expit


def columns(rows, rng):
    X = pd.DataFrame(rng.integers(0, 100, (rows, 4)), columns=["age", "visits", "spend", "noise"])
    return X.assign(region=rng.choice(["north", "south", "west"], rows))


def two_segments(X):
    """The treatment helps the young of the north, and harms the old who seldom visit."""
    helped = (X["age"] <= 50) & (X["region"] == "north")
    harmed = (X["age"] > 50) & (X["visits"] <= 40)
    return np.select([helped, harmed], [0.3, -0.2], 0.0)


def experiment(rows=6000, seed=0, effect=two_segments, chance=0.5):
    """Give the columns with the arm, whether each row bought, and its true effect."""
    rng = np.random.default_rng(seed)
    X = columns(rows, rng)
    effects = np.broadcast_to(effect(X) if callable(effect) else effect, rows)
    is_treated = rng.random(rows) < (chance(X) if callable(chance) else chance)
    bought = rng.random(rows) < 0.25 + 0.4 * expit((X["spend"] - 50) / 10) + is_treated * effects
    X["arm"] = np.where(is_treated, "offer", "control")
    return X, pd.Series(np.where(bought, "yes", "no"), name="bought"), effects


def schools(seed, n_schools=60, pupils=30):
    """Whole schools are assigned, and differ much. The effect is 2 everywhere."""
    rng = np.random.default_rng(seed)
    school = np.arange(n_schools).repeat(pupils)
    X = columns(len(school), rng).assign(school=school, size=rng.integers(100, 999, n_schools)[school])
    X["arm"] = rng.permutation(np.arange(n_schools) % 2)[school]
    y = 2 * X["arm"] + 3 * rng.normal(size=n_schools)[school] + 5 * rng.normal(size=len(school))
    return X, y.rename("grade")
