"""Heuristics that are plain formulas.

All have the same first four parameters. `p` and `n` are arrays: the weights of the positive and of the negative
examples that each rule covers. `P` and `N` are the weights of all positive and all negative examples. The result
is an array with a score for each rule, and higher is better. Any further parameter is a setting.
"""

import numpy as np

from rulewright import heuristic
from rulewright.data import Floats
from rulewright.hooks.parameters import NonNegative, OpenShare, Share
from rulewright_heuristics import presets

# Added to a denominator, it makes 0/0 give 0 and changes nothing else.
TINY = 1e-300


@heuristic(monotone=True)
def precision(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """The share of the covered examples that are positive: p / (p + n)."""
    return p / (p + n + TINY)


@heuristic(monotone=True)
def laplace(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """Precision with one more example of each class: (p + 1) / (p + n + 2)."""
    return (p + 1) / (p + n + 2)


@heuristic(monotone=True)
def accuracy(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """The share of all examples that the rule alone gets right: (p + N - n) / (P + N)."""
    return (p + (N - n)) / (P + N)


@heuristic(monotone=True)
def wra(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """Weighted relative accuracy: coverage times the gain in precision."""
    return (p * N - n * P) / (P + N) ** 2


@heuristic(monotone=True)
def correlation(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """The correlation between being covered and being positive."""
    covered = p + n
    product = 1.0 * P * N  # in floats: the spread overflows int64 at 200,000 rows
    spread = product * covered * (P + N - covered)
    # Where all or nothing is covered, this floor makes 0/0 give 0, and keeps rounding errors near 0.
    floor = (1e-9 * product) ** 2 + TINY
    return np.asarray((p * N - n * P) / np.sqrt(np.maximum(spread, floor)))


@heuristic(monotone=True)
def m_estimate(p: Floats, n: Floats, P: float, N: float, m: NonNegative = presets.TUNED_M) -> Floats:
    """Precision with m more examples at the prior: precision at m = 0, and like wra as m grows."""
    return (p + m * P / (P + N)) / (p + n + (m + TINY))


@heuristic(monotone=True)
def m_estimate_paper(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """The m-estimate with the m of "Modeling Rule Precision"."""
    return m_estimate(p, n, P, N, presets.PAPER_M)


@heuristic(monotone=True)
def generalized_m(
    p: Floats,
    n: Floats,
    P: float,
    N: float,
    m: NonNegative = presets.PAPER_GENERALIZED_M,
    c: Share = presets.PAPER_GENERALIZED_C,
) -> Floats:
    """The m-estimate with a constant c in place of the prior: (p + m c) / (p + n + m)."""
    return (p + m * c) / (p + n + (m + TINY))


@heuristic(monotone=True, relative=True)
def foil_gain(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """The information that a rule gains over its parent, which covers P and N."""
    nonzero_p = p + TINY
    return np.asarray(p * np.log2(nonzero_p / (nonzero_p + n) / (P / (P + N))))


@heuristic(monotone=True)
def cost(p: Floats, n: Floats, P: float, N: float, c: OpenShare = presets.TUNED_COST) -> Floats:
    """A positive earns c and a negative costs 1 - c: like accuracy at c = 0.5."""
    return c * p - (1 - c) * n


@heuristic(monotone=True)
def relative_cost(
    p: Floats, n: Floats, P: float, N: float, c: OpenShare = presets.TUNED_RELATIVE_COST
) -> Floats:
    """The cost measure on rates, c p/P - (1 - c) n/N: like wra at c = 0.5."""
    return c * p / (P + TINY) - (1 - c) * n / (N + TINY)


@heuristic(monotone=True)
def f_measure(p: Floats, n: Floats, P: float, N: float, beta: NonNegative = presets.TUNED_BETA) -> Floats:
    """The weighted harmonic mean of precision and recall: precision at beta = 0."""
    return (1 + beta**2) * p / (p + n + (beta**2 * P + TINY))


def kloesgen(p: Floats, n: Floats, P: float, N: float, omega: NonNegative = presets.TUNED_OMEGA) -> Floats:
    """Coverage to the power omega, times the gain in precision: wra at omega = 1."""
    return ((p + n) / (P + N)) ** omega * (precision(p, n, P, N) - P / (P + N))


def entropy(p: Floats, n: Floats, P: float, N: float) -> Floats:
    """Minus the entropy of the covered examples, mirrored below p = n so that negative rules score low."""
    share = precision(p, n, P, N)
    bits = -share * np.log2(share + TINY) - (1 - share) * np.log2(1 - share + TINY)
    return np.where(p >= n, -bits, bits - 2)
