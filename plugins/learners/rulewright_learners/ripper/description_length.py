"""The bits needed to send a rule set and its errors (Quinlan, 1995). RIPPER prefers the set that needs fewest."""

from math import log2

from rulewright_learners.ripper.settings import SETTINGS


def rule_bits(length: int, n_tests: int) -> float:
    """Give the bits that name a rule's length, and which of the `n_tests` possible conditions it has."""
    length_bits = log2(length) + 2 * log2(log2(length)) if length > 1 else 0
    n_tests = max(n_tests, length + 1)
    return SETTINGS.redundancy * (length_bits + _subset_bits(n_tests, length, length / n_tests))


def error_bits(p: float, n: float, P: float, N: float) -> float:
    """Give the bits that name the errors of a rule set, which covers p of P positives and n of N negatives.

    The errors among the covered rows and among the others are sent apart. The larger side is coded with the number
    of errors expected there, and the smaller with its true number.
    """
    total = P + N
    # Each side has its weight, its errors, and its expected share of all errors.
    sides = [(p + n, n, P / total), (total - p - n, P - p, N / total)]
    if p + n <= total / 2:
        sides.reverse()
    (large, large_errors, share), (small, small_errors, _) = sides
    bits = log2(total + 1) + _subset_bits(large, large_errors, share * (large_errors + small_errors) / large)
    if small > 0:
        bits += _subset_bits(small, small_errors, small_errors / small)
    return bits


def _subset_bits(n_items: float, n_chosen: float, probability: float) -> float:
    """Give the bits that name the chosen items, when each is chosen with this probability."""
    probability = min(max(probability, 1e-12), 1 - 1e-12)
    return -n_chosen * log2(probability) - (n_items - n_chosen) * log2(1 - probability)
