"""A rule that a person wrote means what it says: in a rule file, once saved or printed, pinned, and exported."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from rulewright import RuleListClassifier, RulewrightWarning, load_model
from rulewright.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")

ROWS = pd.DataFrame(
    {
        "job": ["none", "NA", "null", "-", None, "cook"],
        "gene": ["aabb", "AABB", "AaBb", "aabb", "Aabb", None],
        "other": ["AABB", "AABB", "aabb", "aabb", "x", "x"],
        "code": ["007", "7", "07", "7.0", "A", "007"],
        "rate": ["0.50", "0.5", "1", "2.0", "NA", "3"],
        "owner": [True, False, True, False, False, False],
        "day": pd.to_datetime(
            ["2024-01-02", "2024-01-03", "2024-01-03 09:30", "2024-01-04", None, None], format="ISO8601"
        ),
        "batch": ["2024-01-03", "beta", "rc", "2024-01-04", "beta", "rc"],
    }
)
CASES = [
    ("job IS NULL", [4]),
    ("job IS NOT NULL", [0, 1, 2, 3, 5]),
    ("job = 'NA'", [1]),
    ("job <> 'cook'", [0, 1, 2, 3]),
    ("job is missing OR job = cook", [4, 5]),
    ("gene = 'aabb'", [0, 3]),
    ("gene = aabb", [0, 3]),
    ("gene NOT IN ('aabb', 'AaBb')", [1, 4]),
    ("gene = column other", [1, 3]),
    ("code = '007'", [0, 5]),
    ("code = '7'", [1]),
    ("rate = 0.5", [0, 1]),
    ("owner = TRUE", [0, 2]),
    ("day = '2024-01-03'", [1]),
    ('day = "2024-01-03"', [1]),
    ("day = 2024-01-03T09:30", [2]),
    ("day <> DATE '2024-01-03'", [0, 2, 3]),
    ("day IN ('2024-01-02', '2024-01-03 09:30:00')", [0, 2]),
    ("day not in {2024-01-02, 2024-01-04}", [1, 2]),
    ("batch = '2024-01-03'", [0]),
]


def matched(rule_numbers):
    return np.flatnonzero(np.array(rule_numbers) == 0).tolist()


@pytest.mark.parametrize(("condition", "expected"), CASES)
def test_in_a_rule_file(condition, expected, cli, tmp_path):
    (tmp_path / "r.txt").write_text(f"IF {condition} THEN y = hit\nELSE y = miss\n")
    model = load_model("r.txt")
    assert matched(model.apply(ROWS)) == expected
    ROWS.to_csv("d.csv", index=False)
    assert matched([label != "hit" for label in cli("predict", "r.txt", "d.csv").out.split()[1:]]) == expected
    scored = model.recount(ROWS, ["hit", "miss"] * 3)
    scored.save("m.json")
    (tmp_path / "printed.txt").write_text(str(scored))
    for file in ("m.json", "printed.txt"):
        assert matched(load_model(file).apply(ROWS)) == expected
    with closing(sqlite3.connect(":memory:")) as database:
        ROWS.assign(rate=pd.to_numeric(ROWS["rate"], errors="coerce")).to_sql("t", database)
        found = database.execute(f"SELECT {scored.to_sql(output='rule')} FROM t").fetchall()
    assert matched(np.ravel(found)) == expected


def test_pinned():
    pinned = ["IF day = '2024-01-03' THEN hit", "IF job IS NULL THEN hit", "IF gene = 'aabb' THEN hit"]
    X = pd.concat([ROWS] * 3)
    model = RuleListClassifier(pinned=pinned, max_rules=3, teacher=None).fit(X, ["hit", "miss"] * 9)
    assert model.apply(ROWS).tolist() == [2, 0, -1, 2, 1, -1]


def test_a_rule_of_sql_in_a_printed_model_is_exact_and_the_learnt_ones_are_not(tmp_path):
    rules = "IF job IS NULL THEN y = a\nIF gene = aabb THEN y = b\nELSE y = c\nFILL gene = x\n"
    (tmp_path / "r.txt").write_text(rules)
    assert load_model(tmp_path / "r.txt").apply({"job": ["none", None], "gene": ["AABB", "x"]}).tolist() == [
        1,
        0,
    ]


def test_what_may_surprise_the_writer_is_said(tmp_path):
    def apply(condition):
        (tmp_path / "r.txt").write_text(f"R: {condition}\n")
        return matched(load_model(tmp_path / "r.txt").apply(ROWS))

    assert apply("rate IS NULL") == [4]
    with pytest.warns(RulewrightWarning, match=r"'other' holds 'AABB'.*not take for 'aabb'"):
        apply("other = 'aabb'")
    with pytest.raises(DataError, match=r"'day' holds dates.*'03/01/2024'"):
        apply("day = '03/01/2024'")
