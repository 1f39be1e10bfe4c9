import json
import pickle

import attrs
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator

from rulewright import RandomRulesClassifier, RulewrightError, RulewrightWarning, load_model
from rulewright.conditions import Threshold
from rulewright.data.frames import infer_table
from rulewright.search import Candidates, Refiner
from rulewright_datasets.generators import F1, F2, R1
from rulewright_engine.boosting.relevance import FeatureRelevance
from rulewright_learners.random_rules.settings import EnsembleSettings
from support import loans, predict_in_sqlite


def tune(monkeypatch, **constants):
    monkeypatch.setattr("rulewright_learners.random_rules.classifier.SETTINGS", EnsembleSettings(**constants))


@pytest.fixture(scope="module")
def model():
    return RandomRulesClassifier(n_rules=900).fit(*loans())


def fit_and_score(source, **settings):
    train, test = source.load(0), source.load(1)
    model = RandomRulesClassifier(**settings).fit(train.table, train.y)
    return model, model.score(test.table, test.y)


def covers(model, X):
    table = infer_table(X)
    return np.array([rule.covers(table) for rule in model.rules_])


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(RandomRulesClassifier(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_learns_three_classes_from_a_raw_frame(model):
    assert model.score(*loans(seed=1)) > 0.9
    assert RandomRulesClassifier().fit(*loans()).score(*loans(seed=1)) > 0.93


def test_finds_the_differences_of_f1():
    model, accuracy = fit_and_score(F1(examples=350, attributes=200))
    assert accuracy > 0.985
    assert any(text in str(model) for text in ("A2 - A1 <= 10 ", "A4 - A3 <= 10 "))


def test_finds_the_five_attributes_of_f2_among_many():
    model, accuracy = fit_and_score(F2(examples=1000, attributes=200))
    assert accuracy > 0.9
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert set(np.argsort(-model.feature_importances_)[:5]) == set(range(5))


def test_finds_an_interaction_without_a_marginal_signal():
    X = np.random.default_rng(0).random((2000, 20))
    y = (X[:, 3] > 0.5) ^ (X[:, 7] > 0.5)
    model = RandomRulesClassifier(refiners="numeric_threshold").fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.95


def test_stops_early_on_noise_and_returns_the_prior():
    source = R1(examples=1000)
    model, accuracy = fit_and_score(source)
    assert (model.rules_, accuracy) == ([], 0.7)
    assert model.learning_curve_["rules"].max() < 2400
    X = source.load(2).X
    assert model.predict_proba(X) == pytest.approx(np.tile([0.7, 0.3], (1000, 1)), abs=1e-6)
    assert "No rule did better" in str(model) and "No rule did better" in model._repr_html_()
    assert model.explain(X)["rule_1"].isna().all() and model.to_frame().empty
    assert set(predict_in_sqlite(model, X)) == {"1"}


def test_keeps_no_rules_on_coin_flips(monkeypatch):
    def fits_with_rules():
        generators = map(np.random.default_rng, range(12))
        return sum(
            bool(RandomRulesClassifier().fit(r.random((300, 10)), r.random(300) < 0.5).size()[0])
            for r in generators
        )

    assert fits_with_rules() == 0
    tune(monkeypatch, significant_gain=0.5)
    assert fits_with_rules() > 0


def test_finds_f1_without_differences_by_screening_columns_and_their_pairs(monkeypatch):
    def accuracy():
        return fit_and_score(F1(examples=350, attributes=300), refiners="numeric_threshold", n_rules=4000)[1]

    assert accuracy() > 0.82
    tune(monkeypatch, pair_share=0.0)
    assert accuracy() < 0.75


def test_feature_relevance_keeps_rules_off_the_noise(monkeypatch):
    def share_of_noise():
        return fit_and_score(F2(examples=500, attributes=200), n_rules=3000)[0].feature_importances_[5:].sum()

    assert share_of_noise() < 0.1
    monkeypatch.setattr(FeatureRelevance, "screen", lambda *_: None)
    assert share_of_noise() > 0.3


def test_polishing_finds_a_sharp_bound(monkeypatch):
    def share_of_exact_bounds():
        x = np.tile(np.arange(250.0), 2)[:, None] + [[0, 0]]
        x[:, 1] = np.arange(500) % 7
        rules = RandomRulesClassifier(300, refiners="numeric_threshold").fit(x, x[:, 0] > 100).rules_
        return np.mean([any(100 <= c.value < 101 for c in rule.conditions) for rule in rules])

    polished = share_of_exact_bounds()
    tune(monkeypatch, polished_share=0.0)
    assert polished > 1.5 * share_of_exact_bounds()


def test_finds_a_parity_that_no_screening_shows():
    X = np.random.default_rng(0).random((3000, 6))
    y = (X[:, :3] > 0.5).sum(axis=1) % 2
    model = RandomRulesClassifier(refiners="numeric_threshold").fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.9


@pytest.mark.parametrize("searcher", ["best_rule", "random_rule", {"use": "beam", "max_conditions": 2}])
def test_any_searcher_may_replace_the_compiled_search(searcher):
    X, y = loans()
    model = RandomRulesClassifier(150, searcher=searcher).fit(X, y)
    assert model.score(*loans(seed=1)) > 0.85
    assert [rule.support for rule in model.rules_] == covers(model, X).sum(axis=1).tolist()
    assert RandomRulesClassifier(150, searcher=searcher, n_jobs=2).fit(X, y).rules_ == model.rules_


def test_the_named_searcher_finds_the_rules():
    def first_column_only(start, space, heuristic, rng):
        return space.refine(start, Threshold("x0", ">", 0.5))

    X = pd.DataFrame(np.random.default_rng(0).random((300, 3))).add_prefix("x")
    model = RandomRulesClassifier(searcher=first_column_only).fit(X, X["x0"] + X["x1"] > 1)
    assert model.needed_attributes() == ["x0"]


def clusters(n_classes, rows_a_class, seed):
    y = np.arange(n_classes * rows_a_class) % n_classes
    centres = 2.5 * np.random.default_rng(0).normal(size=(n_classes, 10))
    return centres[y] + np.random.default_rng(seed).normal(size=(len(y), 10)), y


def test_many_small_classes_are_learned_as_well_as_by_naive_bayes(tmp_path):
    train, test = clusters(120, 5, seed=1), clusters(120, 8, seed=2)
    model = RandomRulesClassifier(8000).fit(*train)
    assert model.score(*test) > GaussianNB().fit(*train).score(*test)
    rule = model.rules_[0]
    covered = train[1][rule.covers(infer_table(train[0]))]
    assert rule.evidence.counts == (np.sum(covered == rule.label), np.sum(covered != rule.label))
    assert rule.training_precision == np.mean(covered == rule.label)
    model.save(tmp_path / "model.json")
    assert str(load_model(tmp_path / "model.json")) == str(model)


@pytest.mark.parametrize("kind", [float, str])
def test_one_column_tells_more_classes_apart_than_a_byte_has_bins(kind):
    y = np.arange(1600) % 400
    X = pd.DataFrame({"code": y.astype(kind), "noise": np.random.default_rng(0).random(1600)})
    model = RandomRulesClassifier(15_000, refiners=["numeric_threshold", "nominal_equality"]).fit(X, y)
    assert model.score(X.assign(noise=0.5), y) > 0.9


def test_warns_when_many_classes_exhaust_its_rules(monkeypatch):
    tune(monkeypatch, ceiling_of_attempts=100)
    with pytest.warns(RulewrightWarning, match="With 40 classes.*still improving.*n_rules"):
        RandomRulesClassifier().fit(*clusters(40, 10, seed=1))


@pytest.mark.parametrize(("rows", "cells"), [(500, 10**9), (10**9, 3000)])
def test_support_stands_for_all_rows_when_members_see_only_some(rows, cells, monkeypatch):
    tune(monkeypatch, ample_rows=rows, max_cells=cells)
    X, y = loans(3000)
    model = RandomRulesClassifier(60).fit(X, y)
    assert model.to_frame()["support"].sum() == pytest.approx(covers(model, X).sum(), rel=0.05)
    assert "shifted" not in set(model.check(X)["status"])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weights", [[1e100], [1e-300, 1e100], [1e-320, 1], [1] * 39 + [1e100], [2**53, 1]])
def test_extreme_weights_give_finite_probabilities(weights):
    X, y = np.arange(40.0)[:, None], np.arange(40) % 4 < 2
    assert np.isfinite(RandomRulesClassifier().fit(X, y, np.resize(weights, 40)).predict_proba(X)).all()


def test_weights_that_would_overflow_are_refused():
    with pytest.raises(RulewrightError, match="weight"):
        RandomRulesClassifier().fit(np.arange(40.0)[:, None], np.arange(40) % 2, np.full(40, 1e308))


def test_the_learning_curve_foretells_the_accuracy():
    model, accuracy = fit_and_score(F2(examples=2000, attributes=8))
    curve = model.learning_curve_
    assert curve.iloc[0].tolist() == pytest.approx([0, np.log(2), 0.5], abs=1e-3)
    assert curve["rules"].is_monotonic_increasing
    assert curve["accuracy"][curve["loss"].idxmin()] == pytest.approx(accuracy, abs=0.025)


@pytest.mark.parametrize("n_rules", [1, 7, 50_000])
def test_fixed_mode_gives_exactly_that_many_rules(n_rules):
    model, _ = fit_and_score(R1(examples=100, attributes=20), n_rules=n_rules)
    assert model.size()[0] == model.learning_curve_["rules"].max() == n_rules


def test_threads_and_the_order_of_rows_change_nothing_but_the_seed_does(model):
    X, y = loans()
    assert RandomRulesClassifier(900, n_jobs=2).fit(X[::-1], y[::-1]).to_frame().equals(model.to_frame())
    assert not RandomRulesClassifier(900, random_state=1).fit(X, y).to_frame().equals(model.to_frame())


def test_fractional_weights_move_the_probabilities():
    x, y = np.tile([0, 1], 300)[:, None], np.arange(600) // 2 % 2
    weights = np.where(x[:, 0] == y, 4.5, 0.5)
    model = RandomRulesClassifier().fit(x, y, weights)
    assert model.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.1, 0.9], abs=0.02)
    assert model.rules_[0].support == pytest.approx(750)


def test_probabilities_are_the_softmax_of_the_listed_votes(model):
    X, _ = loans(130, seed=2)
    frame = model.to_frame()
    votes = frame["vote"].to_numpy()[:, None] * (frame["label"].to_numpy()[:, None] == model.classes_)
    odds = np.exp(
        covers(model, X).T @ votes + np.array(json.loads(model.to_json())["default"]["points"]) / 1e6
    )
    assert model.predict_proba(X) == pytest.approx(odds / odds.sum(axis=1, keepdims=True))


def test_one_row_and_short_runs_give_what_a_whole_table_does(model, monkeypatch):
    X, _ = loans(150, seed=2)
    whole = model.predict_proba(X)
    assert np.array_equal(np.vstack([model.predict_proba(X[i : i + 1]) for i in range(30)]), whole[:30])
    monkeypatch.setattr("rulewright.models.totals._TOTALS_A_CHUNK", 1)
    assert np.array_equal(model.predict_proba(X), whole)
    assert model.predict_proba(X[:0]).shape == (0, 3)


def test_evidence_counts_what_the_conditions_cover(model):
    X, y = loans()
    counts = covers(model, X).astype(int) @ (y.to_numpy()[:, None] == model.classes_)
    assert [list(rule.evidence.counts) for rule in model.rules_] == counts.tolist()
    assert model.size() == (900, sum(len(rule.conditions) for rule in model.rules_))


def test_expected_precision_beats_training_precision_on_new_rows():
    train, test = F2(examples=150, attributes=8).load(2), F2(examples=5000, attributes=8).load(1)
    model = RandomRulesClassifier(1500).fit(train.X, train.y)
    frame, covered = model.to_frame(), covers(model, test.X)
    true = (covered & (frame["label"].to_numpy()[:, None] == test.y.to_numpy())).sum(axis=1) / covered.sum(
        axis=1
    )
    errors = frame[["expected_precision", "training_precision"]].sub(true, axis=0)
    assert errors["expected_precision"].abs().mean() < errors["training_precision"].abs().mean()
    assert abs(errors["expected_precision"].mean()) < 0.04


def test_explain_names_the_largest_matching_votes_for_the_prediction(model):
    X = loans(70, seed=3)[0].set_axis(range(100, 170))
    explained, frame, covered = model.explain(X, top=2), model.to_frame(), covers(model, X)
    assert explained.index.equals(X.index)
    assert explained["prediction"].tolist() == model.predict(X).tolist()
    for row, found in enumerate(explained.itertuples()):
        best = frame[covered[:, row] & (frame["label"] == found.prediction)].nlargest(2, "vote")
        assert [found.rule_1, found.rule_2] == best["rule"].tolist()
        assert found.conditions_1 == best["conditions"].iloc[0]
    with pytest.raises(RulewrightError, match="top should be"):
        model.explain(X, top=0)


def test_sql_predicts_as_the_model_does(model):
    X, _ = loans(seed=4)
    assert predict_in_sqlite(model, X) == model.predict(X).tolist()
    dataset = F2(examples=200, attributes=5).load(0)
    larger = RandomRulesClassifier(2500).fit(dataset.X, dataset.y)
    assert predict_in_sqlite(larger, dataset.X) == larger.predict(dataset.X).tolist()


def test_text_is_short_and_html_is_escaped(model, tmp_path):
    assert "900 rule(s)" in str(model) and len(str(model).splitlines()) < 30
    (tmp_path / "printed.txt").write_text(str(model))
    with pytest.raises(RulewrightError):
        load_model(tmp_path / "printed.txt")
    X = pd.DataFrame({"<i>": ["<b>", "plain"] * 20})
    for marked in (X, X.assign(**{"<i>": "same"})):
        html = RandomRulesClassifier().fit(marked, ["<u>", "<s>"] * 20)._repr_html_()
        assert "&lt;s&gt;" in html and not any(tag in html for tag in ("<i>", "<b>", "<u>", "<s>"))


def test_files_and_pickles_keep_everything(model, tmp_path):
    X, _ = loans(seed=5)
    model.save(tmp_path / "model.json")
    for copy in (load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert copy.to_json() == model.to_json() and copy.rules_ == model.rules_
        assert copy.learning_curve_.equals(model.learning_curve_)


def test_the_stored_sample_still_loads(root):
    model = load_model(root / "tests/samples/random_rules.v1.json")
    X = pd.DataFrame({"start": [1, 1, 50, None], "end": [11, 30, 55, None], "kind": ["a", "b", "a", "b"]})
    assert model.predict(X).tolist() == ["short", "long", "short", "long"]
    assert model.size()[0] == 12 and "end - start" in str(model)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("base",), [0]),
        (("importances",), [1.0]),
        (
            ("conditions", 0),
            {"kind": "difference", "left": "end", "right": "kind", "operator": ">", "value": 1},
        ),
        (("conditions", 0), {"kind": "unheard of"}),
        (("rules", 0, "conditions"), [999]),
        (("rules", 0, "conditions"), [-1]),
        (("rules", 0, "conditions"), []),
        (("rules", 0, "label"), "other"),
        (("rules", 0, "vote"), 10**30),
        (("rules", 0, "counts"), [1]),
        (("rules", 0, "counts"), [1, -1]),
        (("rules", 0, "counts"), [1, "2"]),
        (("rules", 0, "counts"), [1, None]),
        (("rules", 0, "expected_precision"), 2),
        (("learning_curve", 0), None),
    ],
)
def test_a_damaged_file_is_refused(place, value, root, tmp_path):
    document = json.loads((root / "tests/samples/random_rules.v1.json").read_text())
    part = document["model"]
    for key in place[:-1]:
        part = part[key]
    part[place[-1]] = value
    (tmp_path / "damaged.json").write_text(json.dumps(document))
    with pytest.raises(RulewrightError, match=r"damaged\.json"):
        load_model(tmp_path / "damaged.json")


@pytest.mark.filterwarnings("ignore:The data gave only")
@pytest.mark.parametrize("n_rules", [None, 20])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0]], ["a"]),
        ([[1.0], [2.0]], ["a", "a"]),
        ([[1.0], [2.0]], ["a", "b"]),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]),
        ([[-1e308, 1e308], [1e308, -1e308], [0, np.nan]], [0, 1, 2]),
    ],
)
def test_tiny_data_is_learned_and_saved(X, y, n_rules, tmp_path):
    RandomRulesClassifier(n_rules).fit(X, y).save(tmp_path / "model.json")
    predicted = load_model(tmp_path / "model.json").predict(X).tolist()
    assert predicted == y or (n_rules and set(predicted) <= set(y))


@pytest.mark.parametrize("rare_weight", [1, 1e-60, 1e60])
def test_a_class_of_one_row_leaves_one_member_without_it(rare_weight):
    X, y = np.arange(40.0)[:, None], np.arange(40) == 39
    model = RandomRulesClassifier().fit(X, y, np.where(y, rare_weight, 1))
    assert np.isfinite(model.predict_proba(X)).all()
    assert model.predict(X[-1:] if rare_weight > 1 else X[:1]).tolist() == [rare_weight > 1]


def test_data_without_any_test_gives_the_prior():
    X = pd.DataFrame({"same": [1.0] * 30, "empty": np.nan})
    for settings in ({}, {"refiners": "nominal_equality"}):
        assert RandomRulesClassifier(**settings).fit(X, [0] * 10 + [1] * 20).predict(X[:1]).tolist() == [1]
    with pytest.warns(RulewrightWarning, match="only 0 of the 5 rules"):
        RandomRulesClassifier(5).fit(X, [0] * 10 + [1] * 20)


def test_a_column_of_many_categories_keeps_its_frequent_ones():
    y = np.arange(900) % 3 == 0
    X = pd.DataFrame({"id": np.where(y, "often", [f"n{row}" for row in range(900)])})
    model = RandomRulesClassifier(60).fit(X, y)
    assert model.score(X, y) == 1
    assert [rule.support for rule in model.rules_] == covers(model, X).sum(axis=1).tolist()


@attrs.frozen
class Halves(Refiner):
    def candidates(self, examples, cover):
        conditions = [Threshold(a.name, ">", 0.5) for a in examples.table.attributes]
        covered = np.array([condition.covers(examples.table) for condition in conditions])
        p, n = covered[:, cover.positives].sum(axis=1), covered[:, cover.negatives].sum(axis=1)
        return Candidates(p, n, conditions.__getitem__)


def test_a_strangers_refiner_and_heuristic_drive_it():
    X = np.random.default_rng(0).random((200, 4))
    y = (X[:, 1] > 0.5) & (X[:, 2] > 0.5)
    model = RandomRulesClassifier(refiners=Halves(), heuristic=lambda p, n, P, N, length: p - n - length).fit(
        X, y
    )
    assert model.score(X, y) == 1
    assert {condition.value for rule in model.rules_ for condition in rule.conditions} == {0.5}


@pytest.mark.parametrize("heuristic", ["precision", "wra", "entropy", "foil_gain"])
def test_other_heuristics_work(heuristic):
    assert RandomRulesClassifier(900, heuristic=heuristic).fit(*loans()).score(*loans(seed=1)) > 0.9


@pytest.mark.parametrize("settings", [{"n_rules": 0}, {"refiners": "diference"}, {"heuristic": "none"}])
def test_wrong_parameters_are_refused(settings):
    with pytest.raises(RulewrightError):
        RandomRulesClassifier(**settings).check_parameters()


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        RandomRulesClassifier().to_frame()
