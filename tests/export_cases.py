"""Seeded tables of awkward columns, models of every kind on them, and what an export must give."""

import datetime
import decimal
from functools import cache, partial
from typing import ClassVar

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rulewright import ScorecardClassifier, ScorecardRegressor, ScorecardSurvival
from rulewright.conditions import (
    OPERATORS,
    Condition,
    Equals,
    InSet,
    Missing,
    OrderedThreshold,
    Threshold,
    ThresholdOrMissing,
)
from rulewright.conditions.expressions import Arithmetic, Cell, Compare
from rulewright.data import Attribute
from rulewright.data.frames import infer_table
from rulewright.literals import sql_name
from rulewright.models import FirstMatch, Model, Rule, RuleList
from rulewright.models.matching import Bodies
from rulewright_outcomes.classes.evidence import held_out_evidence
from rulewright_outcomes.classes.multiclass import MulticlassScorecard
from rulewright_outcomes.classes.scorecards import OddsScorecard, ScaledScorecard
from rulewright_outcomes.flags.rule_set import RuleSet
from rulewright_outcomes.numbers.mean_list import MeanList
from rulewright_outcomes.numbers.scorecard import AmountScorecard
from rulewright_outcomes.rates.tariff import Tariff
from rulewright_outcomes.survival.scorecard import SurvivalScorecard
from rulewright_outcomes.uplift.effect_list import EffectList
from rulewright_outcomes.votes.ensemble import Ensemble
from rulewright_outcomes.votes.packed import VOTE_UNIT, PackedRules
from rulewright_searchers.difference import DifferenceThreshold

TEXTS = [
    "o'brien",
    'a "b"',
    "back\\slash\\",
    "two\nlines",
    "",
    " ",
    "A",
    "a",
    "NaN",
    "${java.home}",
    "%s ? :x",
    "é😀",
]
TEXTS += ["'; DROP TABLE cases; --", '"""', "{{ 1 }}"]
LABELS = [(False, True), (-1, 7), (0.0, 1.0), ("it's", "b\\"), ('"""\n', "${a}")]
KINDS = [
    "list",
    "set",
    "scorecard",
    "classes",
    "number",
    "ensemble",
    "scaled",
    "tariff",
    "survival",
    "means",
    "effects",
]
NUMBERS = ["rw_total0", 'it\'s "x"', "select", "a.b `c`", "vote_sum", "tiny", "größe\n%s", "price"]
DATES = ["day", "naive", "zoned"]


@attrs.frozen
class OnlySql(Condition):
    """A plugin's condition that gives no tree."""

    kind: ClassVar[str] = "only_sql"

    name: str
    form: str

    def attributes(self):
        return (Attribute(self.name, is_date=self.form == "late"),)

    def covers(self, table):
        cells = table.column(self.name)
        with np.errstate(invalid="ignore"):
            tests = {"even": cells % 2 == 0, "whole": cells == np.round(cells), "late": cells > 1615680000.5}
        return tests.get(self.form, (cells < -1) | (cells > 1))

    def to_sql(self):
        return {
            "even": "{0} % 2 = 0",
            "whole": "{0} = ROUND({0})",
            "outside": "{0} < -1 OR {0} > 1",
            "late": "julianday({0}) > julianday('2021-03-14 00:00:00.500')",
        }[self.form].format(sql_name(self.name))

    def __str__(self):
        return f"{self.name} is {self.form}"


@attrs.frozen
class SecondsApart(Condition):
    """A plugin's condition with a tree, on two dates."""

    kind: ClassVar[str] = "seconds_apart"

    left: str
    right: str
    seconds: float

    def attributes(self):
        return Attribute(self.left, is_date=True), Attribute(self.right, is_date=True)

    def expression(self):
        return Compare(Arithmetic(Cell(self.left, True), "-", Cell(self.right, True)), ">", self.seconds)

    def __str__(self):
        return f"{self.left} - {self.right} > {self.seconds}"


def awkward_table(rng, rows=120):
    """With NULL in every column, and NaN too where the type has one."""
    nan, change = float("nan"), datetime.datetime(2021, 3, 14)  # of the clocks, in America
    moments = [
        change + datetime.timedelta(hours=h, milliseconds=ms) for h in range(-9, 12, 2) for ms in (0, 1)
    ]
    moments += [change + datetime.timedelta(microseconds=400), datetime.datetime(1969, 12, 31, 23, 59, 59)]
    pools = {
        "rw_total0": (pa.float64(), [*rng.normal(size=9), nan, -0.0, 0.1, 0.3, 2.0, 2.5, 1e22]),
        'it\'s "x"': (pa.float32(), [*(np.arange(-12, 13, 3) / 10), nan, 1.0, 16777216.0]),
        "select": (pa.int64(), [-(2**63), -3, 0, 2, *range(2**53 - 1, 2**53 + 4), 2**63 - 1]),
        "a.b `c`": (pa.uint64(), [0, 1, 2**63, 2**64 - 1]),
        "vote_sum": (pa.uint8(), [0, 1, 2, 3, 255]),
        "tiny": (pa.float64(), [*(rng.normal(size=8) * 1e-9), np.inf, -np.inf, nan]),
        "größe\n%s": (pa.int32(), [-(2**31), -1, 0, 5, 2**31 - 1]),
        "price": (
            pa.decimal128(9, 2),
            [decimal.Decimal(text) for text in ("0.10", "0.30", "16.01", "-2.50")],
        ),
        "day": (pa.date32(), [change.date() + datetime.timedelta(days) for days in range(-2, 3)]),
        "naive": (pa.timestamp("us"), moments),
        "zoned": (pa.timestamp("us", "Asia/Kolkata"), moments),
        "text": (pa.string(), TEXTS),
        "owner": (pa.bool_(), [False, True]),
        "code": (pa.float64(), [1.0, 2.0, 3.0, nan]),
        "account": (pa.int64(), [2**60, 2**60 + 1, 2**60 + 2]),
        "size": (pa.string(), ["S", "M", "L", "XL"]),
    }
    return pa.table(
        {
            name: pa.array([[*pool, None][place] for place in rng.integers(len(pool) + 1, size=rows)], kind)
            for name, (kind, pool) in pools.items()
        }
    )


def as_frame(table):
    return table.to_pandas(integer_object_nulls=True)


def conditions_on(table, rng):
    """The attributes, and conditions whose bounds are values of the table. The last categories stay unseen."""
    X = as_frame(table)
    measures = infer_table(X[NUMBERS].astype(float).clip(-1e30, 1e30).join(X[DATES]))
    categories = {
        "text": tuple(TEXTS[:-1]),
        "owner": (False, True),
        "code": (1, 2),
        "account": (2**60, 2**60 + 1),
        "size": ("S", "M", "L"),
    }
    conditions = [Missing(name, negated) for name in table.column_names for negated in (False, True)]
    for attribute in measures.attributes:
        cells = measures.column(attribute.name)
        for operator in OPERATORS:
            for kind in (Threshold, Threshold, ThresholdOrMissing):
                conditions.append(
                    kind(
                        attribute.name,
                        operator,
                        float(rng.choice(cells[~np.isnan(cells)])),
                        attribute.is_date,
                    )
                )
    for negated in (False, True):
        conditions += [
            Equals(name, value, negated) for name, values in categories.items() for value in values
        ]
        conditions += [InSet(name, values[:4], negated) for name, values in categories.items()]
        conditions += [Equals("vote_sum", 1, negated), Equals("rw_total0", 2, negated)]
    for operator in OPERATORS:
        conditions.append(OrderedThreshold("size", operator, "M", categories["size"]))
        conditions.append(DifferenceThreshold(*rng.choice(NUMBERS, 2, replace=False).tolist(), operator, 0.0))
        conditions.append(DifferenceThreshold("price", "rw_total0", operator, 0.2))
    conditions += [OnlySql("vote_sum", "even"), OnlySql("rw_total0", "whole"), OnlySql("zoned", "late")]
    conditions += [
        OnlySql("rw_total0", "outside"),
        SecondsApart("naive", "zoned", 0),
        SecondsApart("zoned", "day", 3600),
    ]
    nominal = [Attribute(name, values, ordered=name == "size") for name, values in categories.items()]
    return (*measures.attributes, *nominal), conditions


def summed(bodies, points, start, link, classes=(), positive=None):
    rules = (Rule(body, *classes[:1], points=tuple(row)) for body, row in zip(bodies, points, strict=False))
    return link(tuple(rules), Rule((), points=tuple(start)), classes, positive)


def random_model(kind, attributes, conditions, rng, rules=8):
    bodies = [
        tuple(conditions[place] for place in rng.choice(len(conditions), rng.integers(2, 4), replace=False))
        for _ in range(rules)
    ]
    two, three = LABELS[rng.integers(len(LABELS))], ("a", "it's", "z\\")
    points, counts = rng.integers(-9, 10, (rules + 1, 3)).tolist(), rng.integers(1, 30, (rules + 1, 3)) * 1.0
    if kind == "list":
        evidence = held_out_evidence(counts[:, :2], counts[np.arange(rules + 1), np.arange(rules + 1) % 2], 1)
        *listed, default = map(Rule, [*bodies, ()], two * (rules + 1), evidence)
        predictor = RuleList(tuple(listed), default, two)
    elif kind == "means":
        *listed, default = map(Rule, [*bodies, ()], [row[0] / 4 for row in points])
        predictor = MeanList(tuple(listed), default)
    elif kind == "effects":
        *listed, default = map(Rule, [*bodies, ()], [row[0] / 400 for row in points])
        predictor = EffectList(
            tuple(listed), default, treated=TEXTS[0], positive_class=two[0], negative_class=two[1]
        )
    elif kind == "set":
        link = partial(RuleSet, probabilities=[[risk, 1 - risk] for risk in rng.random(rules + 1).tolist()])
        predictor = link(tuple(Rule(body, two[0]) for body in bodies), Rule((), two[1]), two, two[0])
    elif kind in ("scorecard", "scaled"):
        link = partial(OddsScorecard, doubling=3, even=float(rng.choice([2, 3.5])))
        link = (
            partial(ScaledScorecard, doubling=20, base_points=60, base_odds=7.5) if kind == "scaled" else link
        )
        predictor = summed(bodies, [row[:1] for row in points], [2], link, two, two[rng.integers(2)])
    elif kind == "classes":
        predictor = summed(bodies, points, [0, 1, 1], partial(MulticlassScorecard, doubling=2), three)
    elif kind == "number":
        link = partial(AmountScorecard, exponent=int(rng.integers(-2, 3)), limits=[2**30, 3 * 2**30])
        predictor = summed(bodies, [[row[0] * 10**8 + 3] for row in points], [2**31 - 1], link)
    elif kind == "tariff":
        predictor = summed(bodies, [[(row[0] + 11) / 10] for row in points], [0.083], Tariff)
    elif kind == "survival":
        link = partial(SurvivalScorecard, doubling=10, times=[1, 5], baseline=[0.1, 0.4])
        predictor = summed(bodies, [row[:1] for row in points], [0], link)
    else:
        votes = rng.choice(
            [VOTE_UNIT, 12_345, 900 * VOTE_UNIT], rules
        )  # ties, and odds past a double's range
        parts = rng.integers(3, size=rules), votes, counts[:-1], np.full(rules, 0.5)
        packed = PackedRules(Bodies.of(bodies), *parts, three)
        predictor = Ensemble(packed, Rule((), points=(-5, 0, 0)), three)
    return Model(predictor, 'the """target\\', tuple(attributes), "named")


def one_bit_each(attributes, conditions):
    """Models whose predictions tell the outcome of every condition."""
    for start in range(0, len(conditions), 30):
        bodies, bits = (
            [(condition,) for condition in conditions[start : start + 30]],
            [[2**bit] for bit in range(30)],
        )
        yield Model(summed(bodies, bits, [0], AmountScorecard), "bits", tuple(attributes), "named")


def card_of_bits(attributes, conditions):
    """A scorecard whose total tells the outcome of every condition, and whose risk rises with it."""
    bodies = [(condition,) for condition in conditions]
    bits = [[2**bit] for bit in range(len(conditions))]
    card = summed(bodies, bits, [0], partial(OddsScorecard, doubling=4, even=5.0), ("a", "b"), "b")
    return Model(card, "y", tuple(attributes), "named")


def categories(known, others=()):
    """A card with a bit for each known category and for a gap, and rows of those, of the others and of a gap."""
    card = card_of_bits([Attribute("x", known)], [*(Equals("x", value) for value in known), Missing("x")])
    return card, column(*known, *others, None)


def thresholds(limits, cells, **form):
    """A card with a bit for each limit and for a gap, and rows of the cells and of a gap."""
    conditions = [Threshold("x", ">", limit, form.get("is_date", False)) for limit in limits]
    return card_of_bits([Attribute("x", **form)], [*conditions, Missing("x")]), column(*cells, None)


def column(*cells):
    return pd.DataFrame({"x": pd.Series(cells, dtype=object)})


@cache
def arithmetic():
    """A card with a bit for each of some expressions, and rows with gaps and zeros. Only x has a fill."""
    tests = ["x / z > 2.2", "x / 2 > 2.2", "x - z < 0", "x > 1 / 3 * 10", "x != z", "x / (x / z) > 1"]
    tests += ["x * 100000 > 100000 * 100000 / 30000", "x NOT IN (1, 7)"]
    pinned = [f"IF {test} THEN +{2**bit}" for bit, test in enumerate(tests)]
    X = pd.DataFrame({"x": [5, 1, 7, 3, 5, 0, 9] * 4, "z": [2, 3, 2, 0, 2, 4, None] * 4})
    card = ScorecardClassifier(len(tests), pinned=pinned, teacher=None, positive="b").fit(X, ["a", "b"] * 14)
    rows = {"x": [5, 1, None, 3, 0, None, 7], "z": [2, 3, None, 0, 4, 2, None]}
    return card.model_, pd.DataFrame(rows, dtype=object)


def totals(model, X):
    return model.predictor.totals(model.table(X))[:, 0].tolist()


def expected_outputs(model, X):
    """By (output, label), what the SQL must give."""
    predictor, table = model.predictor, model.table(X)
    expected = {("prediction", None): model.predict(table)}
    if predictor.kind not in ("tariff", "survival_scorecard"):
        expected = {key: values.tolist() for key, values in expected.items()}
    if isinstance(predictor, FirstMatch) and not predictor.has_probabilities:
        scores = {} if model.classes else {("score", None): model.predict(table)}
        return expected | scores | {("rule", None): predictor.apply(table).tolist()}
    if model.classes:
        chances = predictor.predict_proba(table)
        expected |= {("probability", None): chances[:, -1], ("probability", model.classes[0]): chances[:, 0]}
    if isinstance(predictor, FirstMatch):
        return expected | {("rule", None): predictor.apply(table).tolist(), ("score", None): chances[:, -1]}
    covers = np.array([Rule(rule.conditions, 0).covers(table) for rule in predictor.rules])
    numbers = [",".join(map(str, np.flatnonzero(row))) for row in covers.reshape(-1, len(table)).T]
    score = predictor.totals(table)[:, -1] / (VOTE_UNIT if isinstance(predictor, Ensemble) else 1)
    return expected | {
        ("rule", None): numbers,
        ("score", None): score if model.classes or "score" in predictor.details else model.predict(table),
    }


def assert_agrees(engine, dialect, model, X, outputs=None, as_select=False):
    """Lists must be equal, and arrays of probabilities close."""
    expected = {
        key: values for key, values in expected_outputs(model, X).items() if not outputs or key[0] in outputs
    }
    table = "cases" if as_select else None
    queries = [
        model.export("sql", dialect=dialect, output=output, label=label, table=table)
        for output, label in expected
    ]
    results = map(engine.last_column, queries) if as_select else engine.evaluate(queries)
    for (key, wanted), found in zip(expected.items(), results, strict=True):
        if isinstance(wanted, list):
            assert found == wanted, key
            assert dialect in (None, "sqlite", "mysql") or type(found[0]) is type(wanted[0]), key
        else:
            assert isinstance(found[0], int | float), key
            np.testing.assert_allclose(found, wanted, rtol=1e-10, atol=1e-15, err_msg=str(key))


def as_module(model):
    names = {}
    exec(model.export("python"), names)
    return names


def assert_module_agrees(model, X, rows=None):
    module, rows = as_module(model), rows or pd.DataFrame(X).to_dict("records")
    expected = model.predict(X, force=True).tolist()
    assert list(map(module["predict"], rows)) == (
        expected if model.classes else pytest.approx(expected, rel=1e-10)
    )
    if model.predictor.has_probabilities:
        np.testing.assert_allclose(
            list(map(module["predict_proba"], rows)), model.predict_proba(X, force=True), atol=1e-15
        )


@cache
def cards_with_slopes():
    """A fitted card of each kind with one total, and rows with gaps and with values at the ends of steps."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "share": rng.integers(100, size=2000) / 100,
            "age": np.where(rng.random(2000) < 0.1, 999, rng.integers(18, 80, 2000)),
            "debt": np.where(rng.random(2000) < 0.1, np.nan, rng.normal(0, 10, 2000).round(1)),
            "job": rng.choice(["clerk", "cook", "none"], 2000),
        }
    )
    scores = 2 * X["share"] - X["age"].mask(X["age"] == 999, 0) / 40 + X["debt"].fillna(9) / 20
    scores += 3 * (X["job"] == "none") * (X["share"] - 0.5)
    estimators = [
        ScorecardClassifier(positive=True, cutoff=490).fit(X, rng.logistic(size=2000) < 2 * scores),
        ScorecardRegressor().fit(X, scores + rng.normal(0, 0.3, 2000)),
        ScorecardRegressor(loss="poisson").fit(X, rng.poisson(np.exp(scores))),
        ScorecardSurvival().fit(X, rng.exponential(np.exp(-scores)), events=rng.random(2000) < 0.9),
    ]
    for estimator in estimators:
        assert any(rule.slope and rule.slope.step % 1 for rule in estimator.rules_)
    rows = X[:150].assign(share=np.arange(-25, 125) / 100)
    rows = rows.mask(rng.random(rows.shape) < 0.05)
    return [(estimator.model_, rows) for estimator in estimators]
