"""The exported SQL beside the same rules written plainly, in DuckDB and PostgreSQL."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
import numpy as np

import large
from rulewright.components import build
from rulewright.conditions import expressions as tree
from rulewright.literals import number_text, sql_name
from timing import Setup, table

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import engines

N_FILES = 10
REPEATS = 3


def plain_test(node) -> str:
    """As a person would write it for a clean table: with no cast, no fill and no other spelling."""
    match node:
        case tree.Compare(tree.Cell(name), operator, value):
            return f"{sql_name(name)} {operator} {number_text(value)}"
        case tree.OneOf(name, values, negated):
            return f"{sql_name(name)} {'NOT ' * negated}IN ({', '.join(map(repr, values))})"
        case tree.IsMissing(name, negated):
            return f"{sql_name(name)} IS {'NOT ' * negated}NULL"
    return "(" + f" {node.operator} ".join(map(plain_test, node.arguments)) + ")"


def plain_sql(model) -> str:
    """A list's deciding rule, or a scorecard's total."""
    tests = [" AND ".join(plain_test(each.expression()) for each in rule.conditions) for rule in model.rules_]
    if hasattr(model, "apply"):
        return f"CASE {' '.join(f'WHEN {test} THEN {index}' for index, test in enumerate(tests))} ELSE -1 END"
    terms = []
    for test, rule in zip(tests, model.rules_, strict=True):
        points = f"{rule.points[0]:.0f}"
        if slope := rule.slope:
            within = f"LEAST(GREATEST({sql_name(slope.attribute)}, {slope.low:g}), {slope.high:g})"
            steps = f"FLOOR(({within} - {slope.low:g}) / {slope.step:e} + {slope.tolerance:e})"
            points += f" + {slope.points[0]:.0f} * CAST({steps} AS INTEGER)"
        if points != "0":
            terms.append(f"CASE WHEN {test} THEN {points} ELSE 0 END")
    return " + ".join(terms)


def databases(folder: Path) -> Iterator[tuple[str, str, Callable[[str], list]]]:
    """Each has the files as the table `cases`. Gives its name, its dialect, and what runs a query."""
    with duckdb.connect() as connection:
        connection.execute(f"CREATE VIEW cases AS FROM '{folder}/*.parquet'")
        yield "DuckDB, Parquet", "duckdb", lambda query: connection.sql(query).fetchall()
        connection.execute(f"COPY cases TO '{folder}.csv'")
        columns = connection.sql("DESCRIBE cases").fetchall()
    with duckdb.connect(f"{folder}.duckdb") as connection:
        connection.execute(f"CREATE TABLE cases AS FROM '{folder}/*.parquet'; CHECKPOINT")
        yield "DuckDB, a table", "duckdb", lambda query: connection.sql(query).fetchall()
    with engines.postgres() as server, Path(f"{folder}.csv").open("rb") as file:
        types = {"VARCHAR": "text", "BIGINT": "integer", "DOUBLE": "float8"}
        declared = ", ".join(f"{sql_name(name)} {types[kind]}" for name, kind, *_ in columns)
        server.execute(f"CREATE TABLE cases ({declared})")
        with server.connection.cursor().copy("COPY cases FROM STDIN CSV HEADER") as copy:
            while block := file.read(2**20):
                copy.write(block)
        server.execute("VACUUM ANALYZE cases")
        yield "PostgreSQL", "postgres", lambda query: server.connection.execute(query).fetchall()


def beside_plain(setup: Setup) -> str:
    _, make, _ = next(large.makers(setup))
    training = make(200_000, 0).drop_duplicates()
    models = {
        learner: build("learner", learner).fit(training.drop(columns=large.TARGET), training[large.TARGET])
        for learner in ("rule_list", "scorecard")
    }
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "cases")
        large.write_files(make, folder, N_FILES)
        for name, dialect, run in databases(folder):
            for learner, model in models.items():
                output = "rule" if learner == "rule_list" else "score"
                selects = [
                    f"SELECT {plain_sql(model)} AS {output} FROM cases",
                    f"SELECT {model.to_sql(dialect, output)} AS {output} FROM cases",
                    model.to_sql(dialect, output, table="cases"),
                ]
                times = []
                results = []
                for select in selects * REPEATS:
                    start = time.perf_counter()
                    results.append(
                        sorted(run(f"SELECT {output}, COUNT(*) FROM ({select}) AS scored GROUP BY 1"))
                    )
                    times.append(time.perf_counter() - start)
                assert all(result == results[0] for result in results)
                plain, *ours = np.reshape(times, (REPEATS, -1)).min(axis=0)
                rows.append(
                    [name, f"`{learner}`", f"{plain:.2f}", *(f"**{taken / plain:.2f}**" for taken in ours)]
                )
    return (
        f"The time to count {N_FILES * large.ROWS_A_FILE:,} rows of adult by a list's deciding rule, and by a "
        "scorecard's total, on all cores and with each database's default settings. Plain SQL has the same rules with "
        "no cast, fill or cleaning, and so is right only for clean rows. All three give the same counts.\n\n"
        + table(
            ["Engine", "Learner", "Plain SQL, seconds", "Expression, times that", "SELECT, times that"], rows
        )
    )
