"""Lets an estimator's methods take data that stays where it lives. Core gets that through a hook."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from rulewright.hooks.registry import installed

Method = TypeVar("Method", bound=Callable[..., Any])

#: The packages of what `connect` gives, of a DuckDB relation and of a Spark DataFrame.
_PACKAGES = {"rulewright_databases", "duckdb", "_duckdb", "pyspark"}


def takes_databases(method: Method) -> Method:
    """Pass a call on to the hook `rulewright_databases`, if its rows are in an engine. It goes by the method's name."""

    @wraps(method)
    def dispatch(*arguments: Any, **keywords: Any) -> Any:
        for argument in (*arguments, *keywords.values()):
            if type(argument).__module__.partition(".")[0] in _PACKAGES:
                return installed().service("rulewright_databases")(method, *arguments, **keywords)
        return method(*arguments, **keywords)

    return cast(Method, dispatch)
