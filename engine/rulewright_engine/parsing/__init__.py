"""Reads rules as people write them: printed models, pinned rules and SQL's WHERE clauses."""
