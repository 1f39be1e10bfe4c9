"""A report's tables as LaTeX and its plots as PDF, for a paper."""

import io
import unicodedata
import warnings

from rulewright.literals import printable
from rulewright.report import Grid, Plot, Report
from rulewright_engine.reporting import file_names

# \section is not yet defined only if the file is compiled by itself.
_TABLE = r"""% {caption}
% This file compiles by itself, or goes into a paper with \input. It needs no package there.
\providecommand\rulewrightchar[2]{{\ifdefined\Umathcode #2\else\texttt{{U+#1}}\fi}}%
\ifdefined\section \def\rulewrightend{{}}\else
  \documentclass{{article}}
  \usepackage[paperwidth={width}pt, paperheight={height}pt, margin=20pt]{{geometry}}
  \begin{{document}}\pagestyle{{empty}}\noindent {caption}\par\medskip\noindent
  \def\rulewrightend{{\end{{document}}}}%
\fi
\begin{{tabular}}{{{alignment}}}
\hline
{header}
\hline
{rows}
\hline
\end{{tabular}}%
\rulewrightend
"""
_POINTS_A_LETTER, _POINTS_A_LINE, _MAX_POINTS = 6, 12, 14_000
_SYMBOLS = {character: "\\" + character for character in "#%&_{}"} | {
    "$": r"\texttt{\char36}",
    "\\": r"$\backslash$",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "[": "{[}",  # or it might be read as an argument of the \\ before it
    "*": "{*}",
    "\n": " ",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "²": "$^2$",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def paper_files(report: Report) -> dict[str, str | bytes]:
    """Each is named after its caption, up to a colon."""
    files: dict[str, str | bytes] = {}
    grids = [block for block in report.blocks if isinstance(block, Grid)]
    for name, grid in zip(file_names(grid.caption.partition(":")[0] for grid in grids), grids, strict=True):
        files[f"tables/{name}.tex"] = table_tex(grid)
    plots = [block for block in report.blocks if isinstance(block, Plot)]
    for name, plot in zip(file_names(plot.caption.partition(":")[0] for plot in plots), plots, strict=True):
        files[f"plots/{name}.pdf"] = _pdf(plot)
    return files


def table_tex(grid: Grid) -> str:
    lines = [grid.header() or [""], *grid.rows()]
    header, *rows = (" & ".join(map(_cell, line)) + r" \\" for line in lines)
    letters = sum(max(map(len, column)) + 2 for column in zip(*lines, strict=False))
    return _TABLE.format(
        caption=escaped(grid.caption),
        width=min(_MAX_POINTS, 40 + max(400, _POINTS_A_LETTER * letters)),
        height=min(_MAX_POINTS, 80 + _POINTS_A_LINE * (len(lines) + len(grid.caption) // 60)),
        alignment="".join("r" if figures else "l" for figures in grid.holds_figures()) or "l",
        header=header,
        rows="\n".join(rows) or "%",
    )


def escaped(text: str) -> str:
    """Text that LaTeX prints as it stands. pdfLaTeX shows a character that its fonts lack as U+ and its number."""
    return "".join(map(_character, printable(unicodedata.normalize("NFC", text)))).replace("--", "-{}-{}")


def _cell(text: str) -> str:
    return "$-$" + escaped(text[1:]) if text[:1] == "-" and text[1:2].isdigit() else escaped(text)


def _character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character if character.isprintable() else " ")
    parts = unicodedata.normalize("NFD", character)
    letter, mark = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and mark in _ACCENTS:
        return f"\\{_ACCENTS[mark]}{{{letter}}}"
    return f"\\rulewrightchar{{{ord(character):04X}}}{{{character if character.isprintable() else ' '}}}"


def _pdf(plot: Plot) -> bytes:
    import matplotlib

    file = io.BytesIO()
    # Publishers refuse the default, Type 3 fonts. The warnings are of glyphs that the font lacks.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings(action="ignore"):
        plot.figure.savefig(file, format="pdf", dpi=200, metadata={"CreationDate": None})
    return file.getvalue()
