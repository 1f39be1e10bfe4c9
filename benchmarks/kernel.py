"""The counting kernel, and the cost of a heuristic that comes from a plugin."""

from functools import partial

import numpy as np

import sets
from rulewright import CoveringClassifier, heuristic, read_dataset
from rulewright.components import build_all
from rulewright.search import DEFAULT_REFINERS, Examples, SearchSpace
from timing import Setup, seconds, table


@heuristic(monotone=True)
def strangers_laplace(p, n, P, N):
    return (p + 1) / (p + n + 2)


def step_seconds(space: SearchSpace) -> float:
    rows = space.examples.rows()
    # The counter subtracts from its last large step if that had all these rows, so take a step with fewer first.
    space.candidates(space.examples.against_rest(1, rows[:-1]))
    root = space.examples.against_rest(1, rows)
    return seconds(partial(space.candidates, root, skip_dominated=True), repeats=1)


def counting(_: Setup) -> str:
    rows = []
    for size, max_bins in [(10_000, None), (1_000_000, None), (1_000_000, 255)]:
        data = sets.generated("f2", size, 35)
        examples = Examples(data.table, data.labels, 2)
        space = SearchSpace(examples, build_all("refiner", DEFAULT_REFINERS), max_bins=max_bins)
        codes = space.encoding.codes
        ours = codes.size / min(step_seconds(space) for _ in range(9)) / 1e6
        plain = codes.size / seconds(partial(np.add.reduce, codes, axis=None, dtype=np.uint64), 9) / 1e6
        rows.append(
            [
                f"{size:,} x 35",
                max_bins or "exact",
                codes.dtype,
                f"{ours:,.0f}",
                f"{plain:,.0f}",
                f"{ours / plain:.2f}",
            ]
        )
    return (
        "One refinement step on F2 from scratch, candidates included, beside NumPy's sum over the same codes. "
        "Millions of cells a second.\n\n"
        + table(["Data", "Bins", "Codes", "Kernel", "Plain pass", "Ratio"], rows)
    )


def plugin_cost(setup: Setup) -> str:
    letter = read_dataset(setup.data_dir / "large/letter.arff")
    X, y = letter.X, letter.y
    models = [CoveringClassifier(formula) for formula in ("laplace", strangers_laplace)]
    built_in, outside = np.min(
        [[seconds(partial(model.fit, X, y), 1) for model in models] for _ in range(7)], axis=0
    )
    return (
        f"Covering on letter takes {built_in:.2f} s with the built-in `laplace`, and {outside:.2f} s with the same "
        f"formula defined outside: **{outside / built_in:.2f}** times as long. Both declare `monotone`."
    )
