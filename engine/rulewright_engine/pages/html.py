"""Reports as self-contained HTML."""

import base64
import io
import warnings

import attrs
import jinja2

from rulewright.report import Plot, Report
from rulewright.runtime.files import PathLike, write_text

_DOTS_PER_INCH = 130
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rulewright_engine.pages"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)


@attrs.frozen
class NotebookReport:
    """A report that a notebook displays. `str` gives it as a whole web page."""

    _report: Report = attrs.field(repr=False)

    def __str__(self) -> str:
        return report_html(self._report)

    def _repr_html_(self) -> str:
        return report_html(self._report, is_whole_page=False)


def write_report(path: PathLike, report: Report) -> None:
    """Write a report as one web page."""
    write_text(path, report_html(report))


def report_html(report: Report, is_whole_page: bool = True) -> str:
    """Give a report with its plots inside: as a web page, or as an element whose styles apply to nothing else."""
    blocks = [(type(block).__name__, block) for block in report.blocks]
    template = _TEMPLATES.get_template("report.html")
    return template.render(title=report.title, blocks=blocks, png=_png, is_whole_page=is_whole_page)


def _png(plot: Plot) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the font lacks
        plot.figure.savefig(image, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
    return base64.b64encode(image.getvalue()).decode()
