"""Turns a report's tables into LaTeX and its plots into PDF, for a paper."""

import io
import unicodedata
import warnings
from typing import Any

from rulewright.literals import printable
from rulewright.report import Grid, Plot, Report
from rulewright_engine.reporting.figures import file_names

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
# A table that is compiled by itself gets a page of its size. These are estimates, in points.
_LETTER_WIDTH = 6
_LINE_HEIGHT = 12
_MARGINS = 40
_MIN_TEXT_WIDTH = 400
_MAX_PAGE_SIZE = 14_000  # TeX allows little more
_CAPTION_LETTERS_PER_LINE = 60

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
#: LaTeX's command for each of Unicode's combining accents.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def paper_files(report: Report) -> dict[str, str | bytes]:
    """Give the content of a file for each table and each plot, by its name within the result folder."""
    tables = {f"tables/{name}.tex": table_tex(grid) for name, grid in _named_blocks(report, Grid)}
    plots = {f"plots/{name}.pdf": _plot_pdf(plot) for name, plot in _named_blocks(report, Plot)}
    return tables | plots


def _named_blocks(report: Report, block_type: Any) -> Any:
    """Pair the blocks of one type with file names, which are made from their captions up to a colon."""
    blocks: Any = [block for block in report.blocks if isinstance(block, block_type)]
    names = file_names(block.caption.partition(":")[0] for block in blocks)
    return zip(names, blocks, strict=True)


def table_tex(grid: Grid) -> str:
    """Write a table as a LaTeX file that compiles by itself and can also be included in a paper."""
    lines = [grid.header() or [""], *grid.rows()]
    header, *rows = (" & ".join(map(_cell_tex, line)) + r" \\" for line in lines)
    n_letters = sum(max(map(len, column)) + 2 for column in zip(*lines, strict=False))
    n_lines = len(lines) + len(grid.caption) // _CAPTION_LETTERS_PER_LINE
    return _TABLE.format(
        caption=escaped(grid.caption),
        width=min(_MAX_PAGE_SIZE, _MARGINS + max(_MIN_TEXT_WIDTH, _LETTER_WIDTH * n_letters)),
        height=min(_MAX_PAGE_SIZE, 2 * _MARGINS + _LINE_HEIGHT * n_lines),
        alignment="".join("r" if is_figures else "l" for is_figures in grid.holds_figures()) or "l",
        header=header,
        rows="\n".join(rows) or "%",
    )


def escaped(text: str) -> str:
    """Escape text so that LaTeX prints it as it stands. pdfLaTeX shows a character that it lacks as U+ and a number."""
    characters = printable(unicodedata.normalize("NFC", text))
    return "".join(map(_character_tex, characters)).replace("--", "-{}-{}")


def _cell_tex(text: str) -> str:
    if text.startswith("-") and text[1:2].isdigit():
        return f"$-${escaped(text[1:])}"  # a minus sign, and not a hyphen
    return escaped(text)


def _character_tex(character: str) -> str:
    """Escape one character, which is printable or a line break."""
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    letter = decomposed[0]
    accent = decomposed[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{letter}}}"
    return f"\\rulewrightchar{{{ord(character):04X}}}{{{character}}}"


def _plot_pdf(plot: Plot) -> bytes:
    import matplotlib

    file = io.BytesIO()
    # Publishers refuse the default, Type 3 fonts. The warnings are of glyphs that the font lacks.
    with matplotlib.rc_context({"pdf.fonttype": 42}), warnings.catch_warnings(action="ignore"):
        plot.figure.savefig(file, format="pdf", dpi=200, metadata={"CreationDate": None})
    return file.getvalue()
