"""Files of model formats 2 and later, which every later release must open."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from rulewright import load_model
from support import loans

SAMPLES = Path(__file__).parents[2] / "samples"


@pytest.mark.parametrize("file", sorted(SAMPLES.glob("models.v*/*.*.*")), ids=lambda file: file.name)
def test_it_predicts_as_it_did(file):
    model = pickle.loads(file.read_bytes()) if file.suffix == ".pickle" else load_model(file)
    X = loans(25, seed=1)[0]
    expected = json.loads(file.with_name("expected.json").read_text())[file.name.partition(".")[0]]
    wanted = expected["predictions"]
    assert model.predict(X).tolist() == (wanted if model.model_.classes else pytest.approx(wanted, rel=1e-12))
    assert [str(rule) for rule in model.rules_] == expected["rules"]
    if file.suffix != ".txt" and "probabilities" in expected:
        np.testing.assert_allclose(model.predict_proba(X), expected["probabilities"], atol=1e-8)


@pytest.mark.parametrize("name", ["scorecard", "scaled_scorecard", "survival"])
def test_a_card_of_overlapping_rules_has_bins_and_one_reason_for_each_column(name):
    card = load_model(SAMPLES / f"models.v3/{name}.v3.json")
    assert card.bins()["points"].tolist() == [rule.points[0] for rule in card.rules_]
    reasons = card.reasons(loans(200)[0])
    assert len(reasons) > 50 and not reasons.duplicated(["row", "column"]).any()
    assert not reasons["reason"].str.contains("another value").any()
