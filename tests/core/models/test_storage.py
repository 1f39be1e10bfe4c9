import json

import numpy as np
import pytest

from rulewright import CoveringClassifier, RuleListClassifier, RulewrightError, load_model
from support import loans

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")


@pytest.mark.parametrize("learner", ["covering", "ripper", "rule_list"])
def test_released_models_open_whole(root, learner):
    samples = root / "tests/samples"
    model, printed = load_model(samples / f"{learner}.v1.json"), samples / f"{learner}.v1.txt"
    X, y = loans(seed=1)
    assert str(model).startswith(printed.read_text().rstrip())
    assert list(model.predict(X)) == list(load_model(printed).predict(X))
    assert model.score(X, y) > 0.8


def test_parameters_survive(tmp_path):
    X, y = np.arange(40.0)[:, None], np.arange(40) // 30
    RuleListClassifier(class_weight={0: 1, 1: 2.5}, max_rules=np.int64(3)).fit(X, y).save(tmp_path / "m.json")
    assert load_model(tmp_path / "m.json").get_params()["class_weight"] == {0: 1, 1: 2.5}
    CoveringClassifier(lambda p, n, P, N: p - n).fit(X, y).save(tmp_path / "m.json")
    assert load_model(tmp_path / "m.json").score(X, y) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 5', "newer"),
        ('"rulewright-model"', '"other"', "not a rulewright-model"),
        ('"classes":', '"classes"', "line"),
        ('"kind": "threshold"', '"kind": "mystery"', "no installed plugin.*mystery"),
        ('"name": "region"', '"name": "area"', "does not fit"),
        ('"expected_precision": 0.', '"expected_precision": 7.', "not between 0 and 1"),
        ("{", "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_model_gets_a_clear_error(root, tmp_path, old, new, message):
    (tmp_path / "m.json").write_text(
        (root / "tests/samples/covering.v1.json").read_text().replace(old, new, 1)
    )
    with pytest.raises(RulewrightError, match=f"m.json.*{message}"):
        load_model(tmp_path / "m.json")


def test_a_huge_model_file_is_refused_unread(tmp_path):
    with (tmp_path / "m.json").open("wb") as stream:
        stream.truncate(2**29)
    with pytest.raises(RulewrightError, match="limit of 256 MiB"):
        load_model(tmp_path / "m.json")


def mutated_json(text, rng):
    holder = document = json.loads(text)
    while True:
        key = (
            list(holder)[rng.integers(len(holder))]
            if isinstance(holder, dict)
            else int(rng.integers(len(holder)))
        )
        if not (isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85):
            break
        holder = holder[key]
    oddities = [None, -1, 1e308, 10**400, True, "", "x", [], {}, [[]], float("nan")]
    holder[key] = oddities[rng.integers(len(oddities))]
    return json.dumps(document)


def mutated_text(text, rng):
    start = rng.integers(len(text))
    return (
        text[:start]
        + rng.choice(["", '"', "<", " AND ", "\n", "1e999", "\\", "="])
        + text[start + rng.integers(6) :]
    )


@pytest.mark.parametrize(("suffix", "mutate"), [("json", mutated_json), ("txt", mutated_text)])
def test_no_mutation_gives_anything_but_a_model_or_an_error(root, tmp_path, suffix, mutate):
    text, path = (root / f"tests/samples/rule_list.v1.{suffix}").read_text(), tmp_path / f"m.{suffix}"
    rng, (X, _), refused = np.random.default_rng(0), loans(10), 0
    for _ in range(300):
        path.write_text(mutate(text, rng))
        try:
            model = load_model(path)
            assert len(model.explain(X)) == len(model.predict(X)) == 10
            assert "ELSE" in str(model)
        except RulewrightError:
            refused += 1
    assert 30 < refused < 300
