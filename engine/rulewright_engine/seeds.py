"""Derives the seeds of an experiment's parts from its one seed, and draws samples that need none."""

import functools
import hashlib
import json

import numpy as np

from rulewright.data import Integers


def derive_seed(*parts: str | int) -> int:
    """Give a 32-bit seed that depends on `parts` alone, and is the same in every process."""
    digest = hashlib.sha256(json.dumps(parts).encode()).digest()
    return int.from_bytes(digest[:4])


def group_seed(seed: int, member: int | None) -> int:
    """Give the seed of training set number `member` in a group of generated sets, or of its test set for None."""
    position = 0 if member is None else member + 1
    return int(np.random.SeedSequence([seed, position]).generate_state(1)[0])


@functools.lru_cache(maxsize=2)
def sample_rows(n_rows: int, size: int) -> Integers | slice:
    """Give all rows, or a fixed random sample of this size. Every n-th row would be blind to a cycle in them."""
    if n_rows <= size:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
