"""The SQL gives what the model does, whatever the type and collation of a column and the settings of the session."""

from datetime import timedelta

import pytest

import export_cases as cases

pytestmark = pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")

CASES = {
    "towns": lambda: cases.categories(("Münster", "Munster", "AA", "aa"), ["MÜNSTER", "aa ", ""]),
    "flags": lambda: cases.categories((False, True)),
    "codes": lambda: cases.categories((1, 2, 10)),
    "numbers": lambda: cases.thresholds([0.5], [0, 1]),
    "durations": lambda: cases.thresholds(
        [4000.0, 6000.0], [timedelta(hours=1), timedelta(minutes=90)], is_duration=True
    ),
    "arithmetic": cases.arithmetic,
}
# For each database: the case, and the type of its columns.
TYPES = {
    "sqlite": [("towns", "TEXT COLLATE NOCASE"), ("arithmetic", "INT")],
    "duckdb": [("towns", "TEXT COLLATE NOCASE.NOACCENT"), ("arithmetic", "UTINYINT")],
    "postgres": [("towns", "CHAR(9)"), ("towns", "TEXT COLLATE loose"), ("arithmetic", "INT")],
    "mysql": [
        ("towns", "VARCHAR(9)"),
        ("towns", "CHAR(9) CHARACTER SET latin1"),
        ("flags", "BIT(1)"),
        ("numbers", "BIT(1)"),
        ("codes", "BIT(8)"),
        ("codes", "INT(4) ZEROFILL"),
        ("durations", "TIME"),
        ("arithmetic", "INT UNSIGNED"),
    ],
}
SETTINGS = {
    "duckdb": [("default_collation", "nocase.noaccent")],
    "mysql": [
        ("sql_mode", "ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH"),
        ("sql_mode", "ORACLE"),
    ],
}


def literal(value):
    if value is None:
        return "NULL"
    return f"'{value}'" if isinstance(value, str | timedelta) else str(int(value))


def load(engine, X, column_type):
    columns = ", ".join(f"{name} {column_type}" for name in X)
    rows = ", ".join(f"({', '.join(map(literal, row))})" for row in X.itertuples())
    engine.execute("DROP TABLE IF EXISTS cases")
    engine.execute(f"CREATE TABLE cases (row_place INT, {columns})")
    engine.execute(f"INSERT INTO cases VALUES {rows}")


def test_types_and_collations(engine, dialect):
    if dialect == "postgres":
        engine.execute(
            "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    for case, column_type in TYPES.get(dialect, []):
        model, X = CASES[case]()
        load(engine, X, column_type)
        cases.assert_agrees(engine, dialect, model, X, ["score", "probability"])


def test_settings_of_the_session(engine, dialect):
    for name, value in SETTINGS.get(dialect, []):
        model, X = CASES["towns"]()
        load(engine, X, "CHAR(9)")
        engine.execute(f"SET {name} = '{value}'")
        try:
            cases.assert_agrees(engine, dialect, model, X, ["score", "probability"])
        finally:
            engine.execute(f"SET {name} = DEFAULT")
