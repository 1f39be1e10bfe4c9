"""A WHERE clause selects the rows that SQL selects, or is refused; and its print means the same."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from rulewright import RuleSetClassifier, RulewrightError
from rulewright.conditions import conjunction_text
from rulewright.data import Attribute
from rulewright.data.frames import infer_table
from rulewright.models import Rule
from rulewright_engine.parsing.models import parse_model
from rulewright_engine.parsing.statements import StatementReader

N_ROWS = 120
NUMBERS = ["a", "b", "score", '"net pay"', "[a]", "`b`", '"x-"']
WORDS = ["'red'", "'it''s'", "'a--b'", "'/*'", "'and'"]


def make_rows():
    rng = np.random.default_rng(0)
    numbers = [-2, -1, 0, 0.1, 0.3, 0.4, 1, 2, 3, np.nan]
    words = ["red", "it's", "a--b", "/*", "and", None]
    columns = {name: rng.choice(numbers, N_ROWS) for name in ("a", "b", "score", "net pay", "x-", "1")}
    columns |= {name: rng.choice(words, N_ROWS) for name in ("kind", "other")}
    for name in ("day", "due"):
        columns[name] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, N_ROWS), "D")
    return pd.DataFrame(columns)


X = make_rows()
TABLE = infer_table(X)
COLUMNS = {attribute.name: attribute for attribute in TABLE.attributes}


@pytest.fixture(scope="module")
def in_sql():
    with closing(sqlite3.connect(":memory:")) as database:
        X.to_sql("t", database, index=False)
        query = "SELECT CASE WHEN {}\nTHEN 1 ELSE 0 END FROM t"
        yield lambda clause: [bool(holds) for (holds,) in database.execute(query.format(clause))]


def read(text):
    (statement,) = StatementReader(text, "text", COLUMNS).printed.statements
    return statement.conditions


def selected(conditions):
    return Rule(conditions, True).covers(TABLE).tolist()


class Clauses(random.Random):
    """Writes random clauses, with random spaces and comments."""

    def gap(self):
        return self.choice([" "] * 6 + ["  ", "/* OR 'x */", " /* -- \n */ "])

    def sign(self, signs):
        space = self.choice([" ", " ", ""])
        return space + self.choice(signs) + space

    def number(self, depth):
        if depth == 0 or self.random() < 0.3:
            return self.choice([*NUMBERS, "0.0", "1.0", "2.", "0.1", "1e0"])
        first = self.number(depth - 1)
        second = self.number(depth - 1)
        forms = [f"({first})", f"abs({first})", f"(-({first}))", f"{first} / NULLIF({second}, 0)"]
        return self.choice([*forms, f"{first} - -({second})", *[first + self.sign("+-*/") + second] * 5])

    def test(self):
        column = self.choice(NUMBERS)
        left = self.choice([column, f"-{column}", column + self.sign("+-*/") + self.number(2)])
        negation = self.choice([" ", " NOT "])
        comparison = self.sign(["<", "<=", ">", ">=", "=", "==", "!=", "<>"])
        equality = self.sign(["=", "!=", "<>"])
        return self.choice(
            [
                left + comparison + self.number(2),
                self.number(1) + comparison + left,
                f"a - b{comparison}0.1",
                f"{left}{negation}BETWEEN {self.number(1)} AND {self.number(1)}",
                f"{left}{negation}IN ({self.choice(['0', '-1', '0.10'])}, {self.number(1)})",
                f"kind{negation}IN({','.join(self.sample(WORDS, 2))})",
                f"kind{equality}{self.choice([*WORDS, 'other'])}",
                f"{self.choice(WORDS)}{equality}kind",
                f"{self.choice([column, 'kind'])} IS{negation}NULL",
                f"day{comparison}due",
                column,
            ]
        )

    def clause(self, depth=3):
        if depth == 0 or self.random() < 0.3:
            return self.test()
        first = self.clause(depth - 1)
        joined = first + self.gap() + self.choice(["AND", "or"]) + self.gap() + self.clause(depth - 1)
        return self.choice([joined, joined, f"({joined})", f"NOT{self.gap()}{first}", f"not({joined})"])


@pytest.mark.parametrize("seed", range(3))
def test_random_clauses_select_what_sql_selects_and_read_back(in_sql, seed):
    clauses = Clauses(seed)
    for _ in range(100):
        clause = clauses.clause() + clauses.choice(["", " --b", " -- it's", "/**/"])
        expected = in_sql(clause)
        conditions = read(clause)
        assert selected(conditions) == expected, clause
        assert selected(read(f"IF {conjunction_text(conditions)}")) == expected, clause


@pytest.mark.parametrize(
    "clause",
    [
        "a > 1--b",
        "a IN (1,2)--b",
        "kind = 'red'--b",
        "a /* one\ntwo */ > 1",
        "abs(a - b) > 1",
        "abs(a) - b > 1",
        "a - 1 > 0",
        "1 - a > 0",
        "a/b - score > 0",
        "1 < a",
        "a = -b",
        "a = 2-1",
        "a = 1e0",
        "a = +1",
        "a NOT IN (b, 1)",
        "score BETWEEN 1 AND 2",
        "score - a > 0",
        "day < due AND day > '2024-01-03 12:00'",
    ],
)
@pytest.mark.parametrize("form", ["{}", "WHERE {}", "IF {}"])
def test_a_clause_means_the_same_with_data_and_in_a_file(in_sql, clause, form):
    text = form.format(clause)
    assert selected(read(text)) == in_sql(clause)
    assert (parse_model(text, "text").for_data(X).predict(X) == 1).tolist() == in_sql(clause)


def test_a_pinned_clause_flags_the_rows_of_sql_and_so_does_its_print(in_sql):
    clause = "NOT (abs(a - b) > 1 OR score IN (0, 2)) AND kind <> 'red'"
    y = np.arange(N_ROWS) % 3 == 0
    fitted = RuleSetClassifier(pinned=clause, positive=True, max_rules=1, teacher=None).fit(X, y)
    assert fitted.predict(X).tolist() == in_sql(clause)
    assert parse_model(str(fitted), "text").for_data(X).predict(X).tolist() == in_sql(clause)


@pytest.mark.parametrize(
    ("clause", "cause"),
    [
        ("NULLIF(a, 0) < 2", "NULLIF is read only as a divisor"),
        ("a / NULLIF(b, 1) < 2", "NULLIF is read only as a divisor"),
        ("a / (NULLIF(b, 0) + 1) < 2", "NULLIF is read only as a divisor"),
        ("COALESCE(a, 0) > 1", "no function COALESCE"),
        ("kind != LOWER(other)", "no function LOWER"),
        ("a != b%2", "the %"),
        ("kind != kind||other", r"the \|"),
        ("kind != null", "nothing equals NULL"),
        ("kind NOT IN ('red', null)", "nothing equals NULL"),
        ("a > 0 AND 1 <= 2", "needs a column"),
        ("'kind' = 'red'", "needs a column"),
        ("1 IS NULL", "cannot read"),
        ("a > b--score", "space before"),
        ("a > 1 /* b", r"no \*/ ends it"),
        ("a > 1 /* /* */ OR b > 1 /* */", "holds another"),
        ("due - day > 3", "only with a date"),
        ("due > day + 3", "only with a date"),
        ("score LIKE '1%'", "cannot read"),
    ],
)
def test_what_rules_cannot_state_is_refused_with_its_cause(clause, cause):
    with pytest.raises(RulewrightError, match=f"line 1: .*{cause}"):
        read(clause)
    with pytest.raises(RulewrightError, match=f"line 1: .*{cause}"):
        parse_model(clause, "text").for_data(X)


def test_a_word_that_is_a_column_and_a_category_is_asked_about():
    columns = {name: Attribute(name, ("cash", "card")) for name in ("paid_by", "cash")}
    with pytest.raises(RulewrightError, match="both a column and a category"):
        StatementReader("paid_by = cash", "text", columns)


def test_two_nots_keep_the_gaps():
    assert selected(read("IF NOT NOT (a <= 1 or missing)")) == (~(X["a"] > 1)).tolist()


def test_printed_words_and_differences_keep_their_meaning():
    assert selected(read("IF kind = a--b")) == (X["kind"] == "a--b").tolist()
    assert selected(read("IF a - b > 0.1")) == ((X["a"] - X["b"]).round(9) > 0.1).tolist()


@pytest.mark.parametrize("text", ["a - b <= 1", "IF a - b <= 1"])
def test_a_difference_has_a_trend_in_either_reading(text):
    (condition,) = read(text)
    assert [condition.trend(name) for name in ("a", "b", "score")] == [-1, 1, 0]
