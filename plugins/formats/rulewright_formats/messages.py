"""Options and users' texts as they stand in errors and warnings."""

import shlex
from collections.abc import Sequence


def option(name: str, value: str | None = None) -> str:
    """An option as the command line spells it, and as Python and YAML do."""
    shown = ""
    if value is not None:
        word = value.replace("_", "").isalnum() and len(value) <= 40
        shown = " " + (value if word else shlex.quote(value) if quoted(value)[1:-1] == value else "...")
        shown = f" '{value}'" if value in (",", ".") else shown
    return f"--{name.replace('_', '-')}{shown} ({name}= in Python or YAML)"


def header_option(header: bool) -> str:
    return f"--{'' if header else 'no-'}header (header= in Python or YAML)"


def quoted(text: str) -> str:
    """A user's text as part of a message: short, and with control characters spelt out."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[str]) -> str:
    return ", ".join(map(quoted, texts[:5])) + (", ..." if len(texts) > 5 else "")
