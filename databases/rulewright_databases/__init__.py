"""Learning, scoring and checking where the data lives: in a database, in Spark, or in files larger than memory.

1. `opening` gives the `relation` that a URL, a file or an object names. It is reached through one of the
   `connections`. DuckDB is the engine for large `files`.
2. A small relation is fetched and read as any file is. Of a large one, `sampling` draws the rows to search.
3. `cells` writes the SQL that cleans a model's columns, and `verification` compares it with `predict` on some rows.
4. `counting` has the engine sum up all rows, in `groups` that the rules treat alike.
5. `fitting` and `scoring` give those to the outcome kinds, and so finish a fit, a score or a check.

The commands call these steps themselves, and an estimator's methods get there through `estimators`.
"""

from typing import Any

from rulewright.hooks.specs import hookimpl


@hookimpl
def rulewright_databases() -> Any:
    """Offer the estimators' methods on rows in an engine. They are imported when the first is called."""
    from rulewright_databases.estimators import call

    return call
