"""How options and the user's texts are shown in errors and warnings."""

import shlex
from collections.abc import Sequence

#: The option that says that a file has no header.
NO_HEADER = "--no-header (header= in Python or YAML)"
_MAX_SHOWN_LETTERS = 60
_MAX_SHOWN_TEXTS = 5


def option(name: str, value: str | None = None) -> str:
    """Show an option, and a value to give it, as the command line spells it and as Python and YAML do."""
    flag = "--" + name.replace("_", "-")
    if value is not None:
        flag += " " + _shell_word(value)
    return f"{flag} ({name}= in Python or YAML)"


def _shell_word(value: str) -> str:
    if quoted(value)[1:-1] != value:  # too long to show, or with control characters
        return "..."
    if value in (",", "."):
        return repr(value)
    return value if value.replace("_", "").isalnum() else shlex.quote(value)


def quoted(text: str) -> str:
    """Show a text of the user's in quotes, shortened, and with its control characters spelt out."""
    return repr(text if len(text) <= _MAX_SHOWN_LETTERS else text[: _MAX_SHOWN_LETTERS - 3] + "...")


def listed(texts: Sequence[str]) -> str:
    """Show the first few texts in quotes."""
    shown = ", ".join(map(quoted, texts[:_MAX_SHOWN_TEXTS]))
    return shown + ", ..." if texts[_MAX_SHOWN_TEXTS:] else shown
