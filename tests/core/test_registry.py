from functools import partial

import numpy as np
import pandas as pd
import pytest

from rulewright import (
    CoveringClassifier,
    RuleListClassifier,
    RulewrightError,
    RulewrightWarning,
    load_model,
)
from rulewright.components import build, describe
from rulewright.hooks import registry
from support import predict_in_sqlite

HEURISTIC = """
@hookimpl
def rulewright_heuristics():
    return {%r: lambda weight=1.0: lambda p, n, P, N: p - weight * n}
"""

EVEN_REFINER = """
import attrs
import numpy as np
from rulewright.conditions import Condition
from rulewright.data import Attribute
from rulewright.search import Candidates, Refiner

@attrs.frozen
class IsEven(Condition):
    kind = "is_even"
    name: str
    def attributes(self): return (Attribute(self.name),)
    def covers(self, table): return table.column(self.name) % 2 == 0
    def __str__(self): return f"{self.name} is even"
    def to_sql(self): return f"{self.name} % 2 = 0"
    @classmethod
    def parse(cls, tokens):
        return cls(tokens[0].text) if [token.text for token in tokens[1:]] == ["is", "even"] else None

class Even(Refiner):
    condition_types = (IsEven,)
    def candidates(self, examples, cover):
        offers = [IsEven(attribute.name) for attribute in examples.table.attributes]
        p, n = (
            [examples.weight(rows[offer.covers(examples.table)[rows]]) for offer in offers]
            for rows in (cover.positives, cover.negatives)
        )
        return Candidates(np.array(p), np.array(n), offers.__getitem__)

@hookimpl
def rulewright_refiners():
    return {"even": Even}
"""


@pytest.mark.parametrize(
    "source",
    [
        "import no_such_module",
        "raise SystemExit",
        "def rulewright_heuristics(): return {}",
        "@hookimpl\ndef rulewright_heuristics(): raise RuntimeError('oops')",
        "@hookimpl\ndef rulewright_heuristics(): return ['not a mapping']",
        "@hookimpl\ndef rulewright_heuristics(surplus): return {}",
        "@hookimpl\ndef rulewright_heuristic(): return {}",
    ],
)
def test_a_broken_plugin_is_named_and_the_rest_work(install_plugin, source):
    install_plugin("a_broken", source)
    install_plugin("z_sound", HEURISTIC % "sound")
    with pytest.warns(RulewrightWarning, match="a_broken"):
        names = registry.installed().components("heuristic")
    assert {"sound", "laplace"} <= set(names)
    assert build("heuristic", {"use": "sound", "weight": 2})(np.array([5.0]), np.array([1.0]), 9, 9) == [3]


def test_a_duplicate_name_names_both_owners(install_plugin):
    install_plugin("copycat", HEURISTIC % "laplace")
    with pytest.raises(RulewrightError, match=r"'laplace'.*copycat.*rulewright"):
        build("heuristic", "wra")


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("heuristic", "laplase", "Did you mean 'laplace'"),
        ("heuristic", {"use": "f_measure", "betta": 1}, "Did you mean 'beta'"),
        ("heuristic", {"use": "m_estimate", "m": -1}, "m should be greater than or equal to 0"),
        ("heuristic", {"m": 1}, "needs the key 'use'"),
        ("searcher", {"use": "beam", "width": True}, "width should be an integer"),
        ("searcher", 3, "expected the name of a searcher"),
        ("learner", {"use": "covering", "refiners": ["numeric"]}, "Did you mean 'numeric_threshold'"),
        ("learner", {"use": "ripper", "prune": "no"}, "prune should be true or false"),
        ("dataset", "file", "needs the parameter 'path'"),
    ],
)
def test_wrong_settings(kind, spec, message):
    with pytest.raises(RulewrightError, match=message):
        build(kind, spec)


@pytest.mark.parametrize("learner", [CoveringClassifier, RuleListClassifier])
def test_a_plugins_own_condition_prints_saves_loads_and_predicts(install_plugin, tmp_path, learner):
    install_plugin("evenness", EVEN_REFINER)
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 1000, (5000, 2)), columns=["a", "b"])
    y = ((X["a"] % 2 == 0) & (X["b"] > 499)).astype(int)
    model = learner(refiners=["even", "numeric_threshold"]).fit(X, y)
    model.save(tmp_path / "model.json")
    (tmp_path / "rules.txt").write_text(str(model))
    assert "a is even" in str(model)
    assert model.score(X, y) > 0.99
    for file in ("model.json", "rules.txt"):
        assert (
            list(load_model(tmp_path / file).predict(X))
            == list(model.predict(X))
            == predict_in_sqlite(model, X)
        )


def test_components_may_be_plain_functions_or_instances(install_plugin, cli):
    install_plugin(
        "plain",
        """
        from dataclasses import dataclass
        @dataclass
        class Margin:
            def __call__(self, p, n, P, N): return p - n
        def lazy(start, space, heuristic, rng, answer=None): return answer or start
        @hookimpl
        def rulewright_heuristics(): return {"margin": Margin()}
        @hookimpl
        def rulewright_searchers(): return {"lazy": lazy}
        """,
    )
    assert "margin" in cli("plugins").out
    assert CoveringClassifier("margin", "lazy").fit([[0], [1], [2]], [0, 1, 1]).rules_ == []
    with pytest.raises(RulewrightError, match=r"searcher lazy.*not a Cover"):
        CoveringClassifier(searcher={"use": "lazy", "answer": 3}).fit([[0], [1], [2]], [0, 1, 1])


def test_a_component_is_described_without_its_address():
    class Pinball:
        def __init__(self):
            self.level = 0.9

    assert describe(Pinball()) == "Pinball(level=0.9)"
    assert describe(partial(round, ndigits=2)) == "round(ndigits=2)"
