import json

import numpy as np
import pytest

import rulewright_heuristics as h
from rulewright import CoveringClassifier, RulewrightError
from rulewright.components import build
from rulewright.hooks import registry
from support import loans

NAMES = [name for name in registry.installed().components("heuristic") if name != "fitted"]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("precision", 0.75),
        ("laplace", 0.7),
        ("accuracy", 0.85),
        ("wra", 0.2 * (0.75 - 0.25)),
        ("correlation", np.corrcoef([1] * 8 + [0] * 32, [1] * 6 + [0] * 2 + [1] * 4 + [0] * 28)[0, 1]),
        ({"use": "m_estimate", "m": 4}, 7 / 12),
        ("m_estimate_paper", (6 + 1.6065 / 4) / 9.6065),
        ("generalized_m", 6.785 / 10.7153),
        ("foil_gain", 6 * np.log2(3)),
        ({"use": "cost", "c": 0.25}, 0),
        ({"use": "relative_cost", "c": 0.5}, 0.3 - 1 / 30),
        ({"use": "f_measure", "beta": 1}, 2 * 0.75 * 0.6 / 1.35),
        ({"use": "kloesgen", "omega": 2}, 0.04 * 0.5),
        ("entropy", 0.75 * np.log2(0.75) + 0.25 * np.log2(0.25)),
    ],
)
def test_value_at_6_of_10_and_2_of_30(spec, expected):
    assert build("heuristic", spec)(np.array([6.0]), np.array([2.0]), 10, 30)[0] == pytest.approx(expected)


@pytest.mark.parametrize("name", NAMES)
def test_finite_everywhere_and_monotone_where_declared(name):
    heuristic = build("heuristic", name)
    p, n = np.mgrid[0:13, 0:31].astype(float)
    with np.errstate(all="raise", under="ignore"):
        scores = heuristic(p, n, 12, 30)
    assert np.isfinite(scores).all()
    if heuristic.monotone and not heuristic.relative:
        assert (np.diff(scores[1:-1], axis=1) < 0).all()
        assert (np.diff(scores[:, 1:-1], axis=0) > 0).all()
        assert (np.diff(scores[1:, 0]) >= 0).all()


def test_correlation_does_not_overflow_on_integers():
    assert h.correlation(np.array([400_000]), np.array([0]), 400_000, 600_000)[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda p, n, P, N: np.where(n > 3, np.nan, p), "NaN for p="),
        (lambda p, n, P, N: p.sum(), "shape"),
        (lambda p, n, P, N: p.no_such_method(), "AttributeError"),
    ],
)
def test_a_faulty_heuristic_is_named(formula, message):
    formula.__name__ = "mine"
    with pytest.raises(RulewrightError, match=f"'mine'.*{message}"):
        CoveringClassifier(formula).fit(*loans())


def test_a_table_is_interpolated_inside_and_is_precision_beyond():
    table = build(
        "heuristic", {"use": "fitted", "heuristic": {"kind": "table", "values": [[0, 0.1], [0.6, 0.3]]}}
    )
    scores = table(np.array([1, 1, 0.5, 3]), np.array([0, 1, 0, 1.0]), 9, 9)
    assert scores == pytest.approx([0.6, 0.3, 0.3, 0.75])


@pytest.mark.parametrize("kind", ["m_estimate", "generalized_m", "table", "network"])
def test_released_heuristic_files_still_score_the_same(root, kind):
    expected = json.loads((root / "tests/samples/heuristic_scores.json").read_text())[kind]
    heuristic = build("heuristic", root / f"tests/samples/heuristic_{kind}.v1.json")
    assert heuristic(np.array([1.0, 20]), np.array([0.0, 5]), 40, 60, 2, 100) == pytest.approx(expected)
    assert CoveringClassifier(heuristic).fit(*loans()).score(*loans()) > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "newer"), ({"heuristic": {"kind": "m_estimate", "m": -1}}, "damaged at heuristic")],
)
def test_a_damaged_heuristic_file_is_named(tmp_path, change, message):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps({"format": "rulewright-heuristic", "version": 1} | change))
    with pytest.raises(RulewrightError, match=f"mine.json.*{message}"):
        build("heuristic", str(path))


def test_a_network_scores_many_candidates_as_it_scores_few(root):
    network = build("heuristic", root / "tests/samples/heuristic_network.v1.json")
    p, n = np.random.default_rng(0).integers(1, 20, (2, 600)).astype(float)
    assert network(p, n, 40, 60)[:300] == pytest.approx(network(p[:300], n[:300], 40, 60), abs=1e-5)


def test_the_built_in_network_doubts_small_rules():
    small, large = build("heuristic", "neural_net")(np.array([1.0, 40]), np.zeros(2), 99, 99)
    assert small < 0.55 < 0.9 < large < 1
