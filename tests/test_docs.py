"""The manual's examples run, and its list of components is the registry's."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

from rulewright.hooks import registry
from rulewright_app.experiments.loading import load_experiment

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PLUGIN_PAGE = ROOT / "docs/plugins.md"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def pages_with(language):
    pages = [page for page in PAGES if page != PLUGIN_PAGE and blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    for folder in ("examples", "experiments"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run_commands(lines, checkout, cli):
    for line in lines:
        command, _, file = line.split(" && ")[-1].partition(" > ")
        program, *arguments = shlex.split(command)
        if program.endswith("rulewright"):
            result = cli(*arguments)
            assert result.status == 0, result.err
            (checkout / (file or "output")).write_text(result.out)
        else:
            assert command in (ROOT / ".ci/run").read_text()


@pages_with("sh")
def test_commands(page, checkout, cli):
    run_commands("".join(blocks(page, "sh")).splitlines(), checkout, cli)


@pytest.mark.parametrize("release", [1, 2])
def test_the_examples_of_a_released_manual_still_run(release, checkout, cli):
    manual = ROOT / f"tests/samples/manual.v{release}.txt"
    run_commands("".join(blocks(manual, "sh")).splitlines(), checkout, cli)
    for program in blocks(manual, "python"):
        exec(program, {})


@pages_with("python")
def test_python(page, checkout):
    names = {}
    exec("".join(blocks(page, "python")), names)
    assert {"model", "loans"} & set(names)


@pages_with("yaml")
def test_experiments(page, checkout, request):
    for text in blocks(page, "yaml"):
        data_dir = request.getfixturevalue("shared") / "uci" if "uci" in text else None
        (checkout / "e.yaml").write_text(text if "study:" in text else text + "learners: [ripper]")
        assert load_experiment(checkout / "e.yaml", data_dir).study.datasets


@pytest.mark.parametrize("released", [False, True])
def test_the_plugin_page_is_a_working_plugin(cli, install_plugin, tmp_path, released):
    of_release_2 = (ROOT / "tests/samples/plugin.v2.py.txt").read_text()
    install_plugin("from_the_docs", of_release_2 if released else "\n".join(blocks(PLUGIN_PAGE, "python")))
    for text, expected in zip(blocks(PLUGIN_PAGE, "yaml"), ["boosting", "disc(examples=50)"], strict=True):
        (tmp_path / "e.yaml").write_text(text)
        result = cli("run", "e.yaml", "--restart", "--jobs", 1)
        assert (result.status, expected in result.out) == (0, True), result.out + result.err
    pd.DataFrame({"x": range(-20, 20), "y": ["far"] * 5 + ["near"] * 31 + ["far"] * 4}).to_feather(
        "d.feather"
    )
    options = ["--learner", "covering", "--set", "refiners=magnitudes", "--folds", 0, "--out", "m.json"]
    assert cli("fit", "d.feather", *options).status == 0
    assert "- `IF size of x > 15 THEN y = far`" in cli("show", "m.json", "--format", "markdown").out
    assert re.search(r"ABS\(.*`x`.*\) > 15", cli("show", "m.json", "--format", "sql").out)


def test_the_plugin_pages_learner_and_loss_get_the_pipeline(cli, install_plugin, checkout):
    install_plugin("from_the_docs", "\n".join(blocks(PLUGIN_PAGE, "python")))
    fit = ["fit", "examples/loans.csv", "--ignore", "id", "--folds", 0, "--learner"]
    out = cli(*fit, "one_rule", "--set", "pinned=IF age > 60 THEN repaid = yes").out
    assert len(re.findall(r"^IF .* expected \d+%", out, re.MULTILINE)) == 2 and "IF age > 60" in out
    assert "amount >" in cli(*fit, "one_rule").out
    assert (
        "amount >" not in cli(*fit, "one_rule", "--set", "monotonic_cst={amount: -1}", "--positive", "no").out
    )
    fit[1:4] = ["examples/policies.csv", "--target", "years"]
    assert "payment" in cli(*fit, "scorecard_regressor", "--set", "loss=log_cosh").out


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
            name: set(own.parameters)
            for name, own in registry.installed().components(kind).items()
            if own.owner.package == "rulewright"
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
