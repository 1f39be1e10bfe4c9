"""Helps studies and commands to make the figures and files of a report."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rulewright.literals import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_NAME_LENGTH = 70
#: Windows allows no file to have the name of a device.
_WINDOWS_DEVICE = r"con|prn|aux|nul|(com|lpt)\d"


def file_names(texts: Iterable[str]) -> list[str]:
    """Make a different file name, without a suffix, from each text. The names are valid on any system."""
    names = []
    for text in texts:
        prefix = re.sub(r"[^a-z0-9]+", "-", text.lower())[:_MAX_NAME_LENGTH].strip("-") or "unnamed"
        name = prefix
        number = 1
        while name in names or re.fullmatch(_WINDOWS_DEVICE, name):
            number += 1
            name = f"{prefix}-{number}"
        names.append(name)
    return names


def new_figure(width: float, height: float) -> "Figure":
    """Make a figure of this size in inches, outside pyplot's global state."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def plot_text(text: object, limit: int = 48) -> str:
    """Prepare a user's text for a plot: shorten it in the middle to `limit` characters, and escape it."""
    label = printable(str(text))
    if len(label) > limit:
        head = limit // 3
        tail = limit - head - len("...")
        label = f"{label[:head]}...{label[-tail:]}"
    if label.startswith("_"):  # matplotlib would leave it out of a legend
        label = " " + label
    return label.replace("$", r"\$")
