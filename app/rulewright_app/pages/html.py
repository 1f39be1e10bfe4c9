"""Reports as self-contained HTML."""

import base64
import io
import warnings
from functools import cache

import jinja2

from rulewright.report import Plot, Report
from rulewright.runtime.files import PathLike, write_text

_DOTS_PER_INCH = 130


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("rulewright_app.pages")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def write_report(path: PathLike, report: Report) -> None:
    """Write a report as one web page."""
    write_text(path, report_html(report))


def report_html(report: Report) -> str:
    """Give a report as one web page, with its plots inside."""
    blocks = [(type(block).__name__, block) for block in report.blocks]
    return _templates().get_template("report.html").render(title=report.title, blocks=blocks, png=_png)


def _png(plot: Plot) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the font lacks
        plot.figure.savefig(image, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
    return base64.b64encode(image.getvalue()).decode()
