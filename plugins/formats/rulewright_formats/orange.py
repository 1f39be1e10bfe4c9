"""Orange's files, in which a row of types and a row of roles follow the names."""

import re
from collections.abc import Sequence
from typing import Any

import attrs

from rulewright_formats.layout import MAX_TITLE_ROWS, Row
from rulewright_formats.parts import FileColumn, Kind

# Words with spaces between them list a column's values.
_TYPE = re.compile(r"|d|discrete|c|continuous|s|string|text|t|time|\S+( \S+)+")
_KINDS: dict[str, Kind] = {"d": "nominal", "c": "numeric", "s": "nominal", "t": "date"}
_ROLES: dict[str, Any] = {"class": "target", "weight": "weight", "meta": "ignore", "ignore": "ignore"}
_ROLES |= {word[0]: role for word, role in _ROLES.items()} | {"": None}


@attrs.frozen
class OrangeHead:
    """The rows from `names` to `last`. Either of the two below the names may be blank, and so not be counted."""

    names: int
    last: int
    types: Row
    roles: Row

    def declare(self, columns: Sequence[FileColumn]) -> list[FileColumn]:
        declared = []
        for column, kind, role in zip(columns, self.types, self.roles, strict=True):
            letter = "d" if " " in kind else "s" if kind == "text" else kind[:1]
            found: Any = _ROLES[role] or ("ignore" if letter == "s" else column.role)
            declared.append(FileColumn(column.name, _KINDS.get(letter), role=found))
        return declared


def find_orange_head(rows: Sequence[Row], is_tab_file: bool) -> OrangeHead | None:
    """Data can hold such letters too, so it takes the role `class`, or else the name .tab."""
    for start, names in enumerate(rows[: min(MAX_TITLE_ROWS, len(rows) - 2)]):
        blank = [""] * len(names)
        first, second = ((row + blank)[: len(names)] for row in rows[start + 1 : start + 3])
        has_types = len(names) > 1 and all(map(_TYPE.fullmatch, first))
        types, roles = (first, second) if has_types else (blank, first)
        roles = [role if "=" not in role else re.sub(r"\S+=\S*", "", role).strip() for role in roles]
        # Without types, a lone "class" could be data.
        has_roles = _ROLES.keys() >= set(roles) and (has_types or (is_tab_file and "" in roles))
        if has_roles and ("class" in roles or (is_tab_file and has_types and not start)) and all(names[:2]):
            return OrangeHead(start, start + 1 + has_types, types, roles)
        if is_tab_file and has_types and not start and not any(" " in kind for kind in types):
            return OrangeHead(start, start + 1, types, blank)
    return None
