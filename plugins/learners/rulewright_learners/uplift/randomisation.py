"""Refuses rows whose treatment was not drawn by chance."""

import numpy as np
from scipy import special

from rulewright.data import Table
from rulewright.errors import DataError, first_few
from rulewright_learners.uplift.settings import SETTINGS
from rulewright_learners.uplift.terms import Terms, with_numbers
from rulewright_outcomes.uplift.effects import Experiment

# There are four tests: of terms, of their products, of single values, and of all values of a column together.
_RISK_OF_TEST = SETTINGS.refusal_risk / 4
_MIN_ROWS_OF_VALUE = 5


def check_randomisation(table: Table, experiment: Experiment, has_propensity: bool, seed: int) -> None:
    """Raise a `DataError` if a column, or a pair of them, tells more about the arms than their chances do."""
    if has_propensity:  # if it is wrong, it tells which way
        table = with_numbers(table, {"(the propensity)": experiment.chances})
    names = predicting_columns(table, experiment, seed)
    if not names and experiment.groups is None:
        names = [name for name in table.positions if _has_telling_values(table, name, experiment)]
    if not names:
        return
    listed = first_few(names)
    subject = f"The columns {listed} predict" if names[1:] else f"The column {listed} predicts"
    advice = ["Leave out any column that was recorded after the treatment."]
    if experiment.groups is None:
        advice.append(
            "If whole groups were assigned, such as schools, name them with --group (groups= in Python)."
        )
    if not has_propensity:
        advice.append(
            "If the chances of treatment differed and are known, give them with --propensity (propensity=)."
        )
    beyond = " beyond its propensity" if has_propensity else ""
    raise DataError(
        f"{subject} the treatment{beyond}, so this is not a randomised experiment: "
        f"the arms would differ even without the treatment. {' '.join(advice)}"
    )


def predicting_columns(table: Table, experiment: Experiment, seed: int) -> list[str]:
    """Name the columns on which the arms differ beyond chance, the most telling first, or else such a pair."""
    terms = Terms(table)
    if not len(terms):
        return []
    weights = experiment.weights
    residuals = weights * experiment.treatment_residuals
    by_design = weights**2 * experiment.arm_variances

    # Beside the constant, the multipliers are the term of each column that splits the rows most evenly.
    shares = terms.means(weights, np.ones((len(table), 1)))
    by_evenness = np.argsort(np.abs(shares[:, 0] - 0.5), kind="stable")
    _, firsts = np.unique(terms.columns[by_evenness], return_index=True)
    crossed = by_evenness[firsts[: SETTINGS.max_crossed_columns]]
    multipliers = np.column_stack([np.ones(len(table)), terms.values(crossed)])
    means = terms.means(weights, multipliers)

    # The variance that the rows show is too low where a small arm is absent, and that of the design where it abounds.
    observed_variances = terms.centred_squares(residuals**2, multipliers, means)
    variances = np.maximum(observed_variances, terms.centred_squares(by_design, multipliers, means))
    if experiment.groups is not None:
        flipped = terms.flipped_sums(residuals, shares, experiment.groups, seed)
        inflation = np.maximum(np.mean(flipped**2, axis=1) / variances[:, 0], 1)
        variances *= np.maximum.outer(inflation, np.append(1, inflation[crossed]))
    z_scores = np.abs(terms.sums(residuals[:, None] * multipliers)) / np.sqrt(variances)

    risk = _RISK_OF_TEST / 2  # for each sign
    by_strength = np.argsort(-z_scores[:, 0], kind="stable")
    telling = by_strength[z_scores[by_strength, 0] > -special.ndtri(risk / len(terms))].tolist()
    if not telling and z_scores[:, 1:].max() > -special.ndtri(risk / z_scores.size):
        term, multiplier = divmod(int(z_scores[:, 1:].argmax()), len(crossed))
        telling = [term, crossed[multiplier]]
    return list(dict.fromkeys(table.attributes[column].name for column in terms.columns[telling]))


def _has_telling_values(table: Table, name: str, experiment: Experiment) -> bool:
    """Tell whether the arms differ in a column's values one by one. That finds those too rare to be terms."""
    _, values, sizes = np.unique(table.column(name), return_inverse=True, return_counts=True)
    weights = experiment.weights
    is_tested = sizes >= _MIN_ROWS_OF_VALUE
    if not is_tested.any():
        return False
    totals, squares, treated, expected = (
        np.bincount(values, weights * factors)[is_tested]
        for factors in (1, weights, experiment.is_treated, experiment.chances)
    )
    # Pearson's statistic is too high for a rare arm, and the deviance for many small values, so the lower counts.
    pearson = (treated - expected) ** 2 / (expected * (totals - expected) / totals)
    deviance = 2 * (
        special.kl_div(treated, expected) + special.kl_div((totals - treated).clip(0), totals - expected)
    )
    statistics = np.array([pearson, deviance]) * totals / squares
    risk = _RISK_OF_TEST / len(table.attributes)
    has_one = statistics.min(axis=0).max() > special.chdtri(1, risk / len(totals))
    return bool(has_one or statistics.sum(axis=1).min() > special.chdtri(len(totals), risk))
