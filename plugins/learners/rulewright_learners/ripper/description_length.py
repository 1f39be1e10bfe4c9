"""The bits needed to send a rule set and its errors (Quinlan, 1995)."""

from math import log2

import attrs


def subset_bits(size: float, chosen: float, probability: float) -> float:
    """To name `chosen` of `size` items, when each is chosen with this probability."""
    probability = min(max(probability, 1e-12), 1 - 1e-12)
    return -chosen * log2(probability) - (size - chosen) * log2(1 - probability)


@attrs.frozen
class Coder:
    """For one class with P positive and N negative examples, and `n_tests` possible conditions."""

    P: float
    N: float
    n_tests: int
    redundancy: float

    def rule_bits(self, length: int) -> float:
        length_bits = log2(length) + 2 * log2(log2(length)) if length > 1 else 0
        n_tests = max(self.n_tests, length + 1)
        return self.redundancy * (length_bits + subset_bits(n_tests, length, length / n_tests))

    def error_bits(self, p: float, n: float) -> float:
        """For a rule set that covers p and n. The larger side is coded with the errors expected there."""
        total = self.P + self.N
        sides = [(p + n, n, self.P / total), (total - p - n, self.P - p, self.N / total)]
        (large, large_errors, share), (small, small_errors, _) = sides if p + n > total / 2 else sides[::-1]
        bits = log2(total + 1) + subset_bits(
            large, large_errors, share * (large_errors + small_errors) / large
        )
        return bits + (subset_bits(small, small_errors, small_errors / small) if small > 0 else 0)
