import shutil
import string
import subprocess

import pandas as pd
import pytest

from rulewright.report import Grid, Report
from rulewright_app.experiments.paper import escaped, paper_files

NASTY = ["[x]", "*y", r"\input{absent} ^^5cbad", string.punctuation, "é ß 中 😀 ą \u2028\x00\n\n%", "-1.5"]


def test_text_stays_text():
    assert escaped(r"a_b & 5% \x{é}--") == r"a\_b \& 5\% $\backslash$x\{\'{e}\}-{}-{}"


def test_each_table_has_a_file_of_its_own_inside_the_folder():
    grids = [Grid(caption, pd.DataFrame({"a": [1]})) for caption in ("../Up: one", "up: two", "中", "NUL")]
    assert list(paper_files(Report("", grids))) == [
        f"tables/{name}.tex" for name in ("up", "up-2", "unnamed", "nul-2")
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_tables_compile_alone_and_inside_a_paper(tmp_path):
    grids = [
        Grid("t: " + " ".join(NASTY), pd.DataFrame(dict.fromkeys(NASTY, NASTY))),
        Grid("empty", pd.DataFrame()),
    ]
    for name, text in paper_files(Report("", grids)).items():
        (tmp_path / name.removeprefix("tables/")).write_text(text, encoding="utf-8")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}\begin{table}\input{t}\end{table}"
        r"\input{empty}\message{went on}\end{document}"
    )
    for name in ("t", "paper"):
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert result.returncode == 0, result.stdout[-800:]
    assert b"went on" in result.stdout.replace(b"\n", b"")
