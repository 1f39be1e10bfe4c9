"""The head of Orange's files, in which a row of types and a row of roles follow the names."""

import re
from collections.abc import Sequence

import attrs

from rulewright_formats.layout import MAX_TITLE_ROWS, Row
from rulewright_formats.parts import ColumnKind, FileColumn

# Words with spaces between them list a column's values.
_TYPE = re.compile(r"|d|discrete|c|continuous|s|string|text|t|time|\S+( \S+)+")
_KINDS: dict[str, ColumnKind] = {"c": "numeric", "continuous": "numeric", "t": "date", "time": "date"}
_FREE_TEXT = ("s", "string", "text")
_ROLES = {
    "": None,
    "c": "target",
    "class": "target",
    "w": "weight",
    "weight": "weight",
    "m": "ignore",
    "meta": "ignore",
    "i": "ignore",
    "ignore": "ignore",
}


@attrs.frozen
class OrangeHead:
    """The head of a file of Orange's.

    Attributes
    ----------
    first, last : int
        The indices of the row of names and of the head's last row. Either of the two rows below the names may
        be blank, and is then not counted.
    types, roles : list of str
        What those rows say of each column.
    """

    first: int
    last: int
    types: Row
    roles: Row

    def declare(self, columns: Sequence[FileColumn]) -> list[FileColumn]:
        """Give the columns their types and roles. Free text is ignored, unless it has another role."""
        declared = []
        for column, type_word, role_word in zip(columns, self.types, self.roles, strict=True):
            kind = _KINDS.get(type_word, "nominal") if type_word else None
            default_role = "ignore" if type_word in _FREE_TEXT else column.role
            declared.append(FileColumn(column.name, kind, role=_ROLES[role_word] or default_role))
        return declared


def find_orange_head(rows: Sequence[Row], is_tab_file: bool) -> OrangeHead | None:
    """Find such a head in the first rows.

    Data can hold the same letters, so there must be the role "class", or else the file must be named .tab.
    """
    for start, names in enumerate(rows[:-2][:MAX_TITLE_ROWS]):
        blank = [""] * len(names)
        types, roles = ((row + blank)[: len(names)] for row in rows[start + 1 : start + 3])
        has_types = len(names) > 1 and all(map(_TYPE.fullmatch, types))
        if not has_types:
            roles = types
            types = blank
        roles = [re.sub(r"\S+=\S*", "", role).strip() if "=" in role else role for role in roles]
        # Without types, a lone "class" could be data.
        has_roles = _ROLES.keys() >= set(roles) and (has_types or (is_tab_file and "" in roles))
        opens_tab_file = is_tab_file and has_types and start == 0
        if has_roles and ("class" in roles or opens_tab_file) and all(names[:2]):
            return OrangeHead(start, start + (2 if has_types else 1), types, roles)
        if opens_tab_file and " " not in "".join(types):
            return OrangeHead(0, 1, types, blank)
    return None
