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
