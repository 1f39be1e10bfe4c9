"""Runs queries through each engine's own driver. `base` has what all engines share."""

from rulewright_databases.connections.base import Connection
from rulewright_databases.connections.embedded import DuckDB, SQLite
from rulewright_databases.connections.frames import DuckDBRelation, Spark
from rulewright_databases.connections.servers import MySQL, Postgres

__all__ = ["Connection", "DuckDB", "DuckDBRelation", "MySQL", "Postgres", "SQLite", "Spark"]
