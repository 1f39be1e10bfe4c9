"""The manual's examples run and print what it shows, and its list of components is the registry's."""

import os
import re
import shlex
import shutil
import subprocess
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

from in_process import in_process, undrawn
from rulewright.hooks import registry
from rulewright.outcomes import row_inputs
from rulewright_app.experiments.loading import load_experiment

__all__ = ["in_process", "undrawn"]

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests/samples"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PLUGIN_PAGE = ROOT / "docs/plugins.md"
EXPERIMENTS_PAGE = ROOT / "docs/experiments.md"
EXAMPLE_PAGES = [page for page in PAGES if page != PLUGIN_PAGE]
RELEASES = [1, 2, 3]
LEFT_OUT = "..."


class Block(NamedTuple):
    """A fenced block. If its first line is a comment such as `# mine.py`, it is the content of that file."""

    language: str
    text: str
    span: tuple[int, int]
    file: str | None


def read(path):
    return path.read_text(encoding="utf-8")


def parse_blocks(markdown):
    parsed = []
    for fence in re.finditer(r"^```(\w+)\n(.*?)^```", markdown, re.MULTILINE | re.DOTALL):
        file_name = re.match(r"# (\w+\.\w+)\n", fence[2])
        parsed.append(Block(fence[1], fence[2], fence.span(2), file_name and file_name[1]))
    return parsed


def examples(markdown, language):
    return [block.text for block in parse_blocks(markdown) if block.language == language and not block.file]


def pages_with(*languages):
    return [page for page in EXAMPLE_PAGES if any(examples(read(page), language) for language in languages)]


def last_command(line):
    """Drop what installs the program, and the folder that it is installed in."""
    return line.split(" && ")[-1].removeprefix(".venv/bin/")


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for folder in ("examples", "experiments"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    # No page shows what these sizes change.
    monkeypatch.setattr("rulewright_exports.workbook._DEFAULT_ROWS", 10)
    for name in ("quickstart", "rule-precision-small"):
        file = tmp_path / f"experiments/{name}.yaml"
        file.write_text(re.sub(r"folds: \d+", "folds: 2", read(file)).replace("repeats: 2", "repeats: 1"))
    return tmp_path


@pytest.fixture
def run_block(checkout, cli, in_terminal, capsys):
    """Runs one block, and gives what it printed. The Python blocks of a test share their variables."""
    variables = {}

    def run_command(line, is_terminal):
        command, _, redirected = last_command(line).partition(" > ")
        program, *arguments = shlex.split(command)
        if program == "head":
            _, n_lines, file = arguments
            return "".join(read(checkout / file).splitlines(keepends=True)[: int(n_lines)])
        if program != "rulewright":
            assert command in read(ROOT / ".ci/run")
            return ""
        result = (in_terminal if is_terminal and not redirected else cli)(*arguments)
        assert result.status == 0, result.err
        if redirected:
            (checkout / redirected).write_text(result.out, encoding="utf-8")
            return ""
        return result.out

    def run(block, is_terminal=False):
        if block.file:
            (checkout / block.file).write_text(block.text, encoding="utf-8")
        elif block.language == "sh":
            return "".join(run_command(line, is_terminal) for line in block.text.splitlines())
        elif block.language == "python":
            exec(block.text, variables)
        return capsys.readouterr().out

    return run


def lines_of(text):
    return [line.rstrip() for line in text.strip("\n").splitlines()]


def is_excerpt(shown, printed):
    """Tell whether the shown text is the printed one, where a line `...` stands for any number of lines."""
    pattern = "".join(
        r"(?:.*\n)*" if line == LEFT_OUT else re.escape(line + "\n") for line in lines_of(shown)
    )
    return bool(re.fullmatch(pattern, "".join(line + "\n" for line in lines_of(printed))))


def updated_excerpt(shown, printed):
    """Cut the printed text as the shown one was cut: at the lines most like those next to each `...`."""
    shown_lines = lines_of(shown)
    printed_lines = lines_of(printed)

    def most_like(line, start):
        return max(
            range(start, len(printed_lines)),
            key=lambda index: SequenceMatcher(None, line.split(), printed_lines[index].split()).ratio(),
            default=start,
        )

    excerpt = []
    start = 0
    for position, line in enumerate(shown_lines):
        if line != LEFT_OUT:
            continue
        if position > 0:
            end = most_like(shown_lines[position - 1], start) + 1
            excerpt += printed_lines[start:end]
            start = end
        excerpt.append(LEFT_OUT)
        is_last = position == len(shown_lines) - 1
        start = len(printed_lines) if is_last else most_like(shown_lines[position + 1], start)
    return "".join(line + "\n" for line in excerpt + printed_lines[start:])


def check_page(page, run_block):
    """Run a page from the top, and compare each block `output` with what the example before it printed.

    A block `terminal` has what a terminal of 80 columns shows.
    """
    markdown = read(page)
    printed = ""
    stale = []
    blocks = parse_blocks(markdown)
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.language not in ("output", "terminal"):
            printed = run_block(block, is_terminal=following and following.language == "terminal")
        elif not (block.text and is_excerpt(block.text, printed)):
            stale.append((block, updated_excerpt(block.text, printed)))
    if stale and os.environ.get("RULEWRIGHT_UPDATE_DOCS"):
        for block, excerpt in reversed(stale):
            start, end = block.span
            markdown = markdown[:start] + excerpt + markdown[end:]
        page.write_text(markdown, encoding="utf-8")
    else:
        assert "".join(block.text for block, _ in stale) == "".join(excerpt for _, excerpt in stale)


@pytest.mark.parametrize(
    "page",
    [page for page in pages_with("sh", "python") if page != EXPERIMENTS_PAGE],
    ids=lambda page: page.name,
)
def test_a_page_runs_and_prints_what_it_shows(page, run_block, request):
    """With RULEWRIGHT_UPDATE_DOCS=1, the tests of this file rewrite the pages' blocks with today's output."""
    if "\nrulewright run " in read(page).replace(".venv/bin/", ""):
        # The experiments page runs a study in real workers, and draws its plots.
        request.getfixturevalue("in_process")
        request.getfixturevalue("undrawn")
    check_page(page, run_block)


def test_the_experiments_page_runs_and_gives_the_files_that_it_names(run_block, checkout):
    check_page(EXPERIMENTS_PAGE, run_block)
    page = read(EXPERIMENTS_PAGE)
    shown = "".join(examples(page, "output"))
    assert all(name in shown for name in ("Mean ranks", "Friedman", "Holm p-value", "max_depth="))
    folder = checkout / "results/bench"
    table, plot = (folder / name for name in re.findall(r"`(\w+/[a-z-]+\.\w+)`", page)[:2])
    assert plot.read_bytes().startswith(b"%PDF")
    accuracies = pd.read_csv(folder / "results.csv").groupby(["dataset", "learner"])["accuracy"].mean()
    ranks = accuracies.round(9).unstack().rank(axis=1, ascending=False)
    for learner, rank in ranks.mean().items():
        assert f"{learner} & {rank:.2f} &" in table.read_text()
    if shutil.which("pdflatex"):
        subprocess.run(["pdflatex", "-halt-on-error", table], check=True, capture_output=True, input=b"")


@pytest.mark.parametrize(
    ("shown", "holds", "updated"),
    [
        ("a 1\nb 2\nc 3\nd 4\n", True, "a 1\nb 2\nc 3\nd 4\n"),
        ("...\nb 2\n...\nd 4\n", True, "...\nb 2\n...\nd 4\n"),
        ("a 1\nc 3\n...\n", False, "a 1\nb 2\nc 3\n...\n"),
        ("a 9\n...\nc 9\n", False, "a 1\n...\nc 3\nd 4\n"),
    ],
)
def test_excerpts_are_checked_and_updated(shown, holds, updated):
    printed = "a 1\nb 2\nc 3\nd 4\n"
    assert is_excerpt(shown, printed) == holds
    assert updated_excerpt(shown, printed) == updated


def load_experiment_text(text, checkout, request):
    data_dir = request.getfixturevalue("shared") / "uci" if "uci" in text else None
    (checkout / "e.yaml").write_text(text if "study:" in text else text + "learners: [ripper]")
    assert load_experiment(checkout / "e.yaml", data_dir).study.datasets


@pytest.mark.parametrize("page", pages_with("yaml"), ids=lambda page: page.name)
def test_experiment_files_load(page, checkout, request):
    for text in examples(read(page), "yaml"):
        load_experiment_text(text, checkout, request)


def released_pages(release):
    return read(SAMPLES / f"manual.v{release}.txt").split("\n## ")[1:]


def steps(markdown, language):
    """Give what a page runs in this language: each command, each experiment, or its one Python program.

    A step comes with the files that the page has the reader write, since it may read them.
    """
    texts = examples(markdown, language)
    lines = [line for text in texts for line in text.splitlines() if line]
    by_language = {"sh": map(last_command, lines), "yaml": texts, "python": ["\n".join(lines)]}
    files = tuple(block.text for block in parse_blocks(markdown) if block.file)
    return {(step, files) for step in by_language[language] if step}


@pytest.mark.parametrize("release", RELEASES)
def test_the_examples_of_a_released_manual_still_run(release, run_block, checkout, request, undrawn):
    """What today's manual or a later release's has to the letter is left to the test of that manual."""
    later_pages = [read(page) for page in EXAMPLE_PAGES]
    for later_release in RELEASES[release:]:
        later_pages += released_pages(later_release)
    for language in ("sh", "python", "yaml"):
        tested = set().union(*(steps(page, language) for page in later_pages))
        for page in released_pages(release):
            if steps(page, language) <= tested:
                continue
            for block in parse_blocks(page):
                if block.file or block.language == language == "sh":
                    run_block(block)
                elif block.language == language == "python":
                    exec(block.text, {})
                elif block.language == language:
                    load_experiment_text(block.text, checkout, request)


def plugins(*releases):
    """Give the source and experiments of today's plugin page, and of those releases whose plugin differs."""
    page = read(PLUGIN_PAGE)
    names = {("\n".join(examples(page, "python")), tuple(examples(page, "yaml"))): "today"}
    released_experiments = tuple(read(SAMPLES / "plugin.v3.yaml.txt").split("---\n"))
    for release in releases:
        names.setdefault((read(SAMPLES / f"plugin.v{release}.py.txt"), released_experiments), f"v{release}")
    return [pytest.param(*plugin, id=name) for plugin, name in names.items()]


@pytest.mark.parametrize(("source", "experiments"), plugins(2, 3))
def test_the_plugin_page_is_a_working_plugin(
    cli, install_plugin, tmp_path, source, experiments, request, undrawn
):
    install_plugin("from_the_docs", source)
    if request.node.callspec.id != "today":  # one plugin in real workers shows that they find it
        request.getfixturevalue("in_process")
    for text, expected in zip(experiments, ["boosting", "disc(examples=50)"], strict=True):
        (tmp_path / "e.yaml").write_text(text)
        result = cli("run", "e.yaml", "--restart", "--jobs", 1)
        assert (result.status, expected in result.out) == (0, True), result.out + result.err
    pd.DataFrame({"x": range(-20, 20), "y": ["far"] * 5 + ["near"] * 31 + ["far"] * 4}).to_feather(
        "d.feather"
    )
    options = ["--learner", "covering", "--set", "refiners=magnitudes", "--folds", 0, "--out", "m.json"]
    assert cli("fit", "d.feather", *options).status == 0
    assert "- `IF size of x > 15 THEN y = far`" in cli("show", "m.json", "--format", "markdown").out
    assert re.search(r"ABS\(clean_x\) > 15", cli("show", "m.json", "--format", "sql").out)


@pytest.mark.parametrize(("source", "experiments"), plugins(3))
def test_the_plugin_pages_learner_and_loss_get_the_pipeline(
    cli, install_plugin, checkout, source, experiments
):
    install_plugin("from_the_docs", source)
    fit = ["fit", "examples/loans.csv", "--ignore", "id", "--folds", 0, "--learner"]
    out = cli(*fit, "one_rule", "--set", "pinned=IF age > 60 THEN repaid = yes").out
    assert len(re.findall(r"^IF .* expected \d+%", out, re.MULTILINE)) == 2 and "IF age > 60" in out
    assert "amount >" in cli(*fit, "one_rule").out
    assert (
        "amount >" not in cli(*fit, "one_rule", "--set", "monotonic_cst={amount: -1}", "--positive", "no").out
    )
    fit[1:4] = ["examples/policies.csv", "--target", "years"]
    assert "payment" in cli(*fit, "scorecard_regressor", "--set", "loss=log_cosh").out


def parameter_names(entry):
    """The data set `file` takes further keywords, which are the options of the outcome kinds' per-row inputs."""
    names = set(entry.parameters)
    if "**" in names:
        return names - {"**"} | {row_input.option for row_input in row_inputs().values()}
    return names


def test_the_components_page_matches_the_registry():
    sections = (ROOT / "docs/components.md").read_text(encoding="utf-8").split("\n## ")[1:]
    for kind, section in zip(registry.HOOKS, sections, strict=True):
        rows = [line.split("|")[1:3] for line in section.splitlines() if line.startswith("| `")]
        documented = {
            name: set(re.findall(r"`(\w+)`", listed))
            for names, listed in rows
            for name in re.findall(r"`(\w+)`", names)
        }
        assert documented == {
            name: parameter_names(entry)
            for name, entry in registry.installed().components(kind).items()
            if entry.owner.package == "rulewright"
        }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
