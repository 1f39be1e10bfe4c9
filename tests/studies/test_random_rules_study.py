import pytest

from rulewright import RulewrightError
from rulewright.experiment import Outcome
from rulewright.report import Grid, Plot
from rulewright_app.experiments.loading import load_experiment
from rulewright_engine.pages.html import report_html
from rulewright_studies.random_rules import published

TINY = """
study: random_rules
repeats: 2
repeats_for: {fixed: 1}
only_on: {fixed: [f1]}
datasets:
  - {use: f1, examples: 350, grid: {attributes: [6, 35]}}
  - {use: r1, examples: 350, attributes: 35}
learners:
  - {use: random_rules, label: default}
  - {use: random_rules, n_rules: 100, label: fixed}
"""


def experiment(text, folder):
    (folder / "experiment.yaml").write_text(text)
    return load_experiment(folder / "experiment.yaml")


class ScriptedRun:
    """Every forest is late on wide data; all other fits are right nine times in ten."""

    seed, time_limit, missing, split_copies = 0, 5, (), False

    def __init__(self):
        self.keys = []

    def execute(self, description, tasks):
        self.keys += [task.key for task in tasks]
        late = [task.key[2] == "forest" and "attributes=1000" in task.key[1] for task in tasks]
        return [Outcome("timeout") if x else Outcome("ok", {"accuracy": 0.9, "fit_seconds": 2}) for x in late]


class DirectRun(ScriptedRun):
    def execute(self, description, tasks):
        return [Outcome("ok", task.function(*task.arguments)) for task in tasks]


def test_a_run_gives_results_and_a_report(tmp_path):
    report = experiment(TINY, tmp_path).study.run(DirectRun())
    assert report.files["results.csv"]["learner"].value_counts().to_dict() == {"default": 6, "fixed": 2}
    assert (
        report.files["cells.csv"].query("function == 'f1' and learner == 'default'")["accuracy"].min() > 0.98
    )
    html = report_html(report)
    assert all(text in html for text in ("Table 1.", "Table 6.", "92.48", "default 2, fixed 1", "<img"))


def test_the_full_protocol_gives_six_tables_with_x_for_late_fits(root):
    run = ScriptedRun()
    report = load_experiment(root / "experiments/random-rules.yaml").study.run(run)
    assert len(run.keys) == (48 * 3 + 16) * 10 - 12 * 9
    tables = {
        b.caption[:7]: b.frame for b in report.blocks if isinstance(b, Grid) and b.caption[:5] == "Table"
    }
    assert list(tables) == [f"Table {number}" for number in range(1, 7)]
    row = tables["Table 2"].set_index(["learner", "examples"]).loc["forest", 10000]
    assert row.tolist() == ["90.00", "90.00", "90.00", "X", "81.80", "79.45", "77.81", "X"]
    assert "no differences" in set(tables["Table 1"]["learner"]) - set(tables["Table 2"]["learner"])
    assert sum(isinstance(block, Plot) for block in report.blocks) == 3


def test_other_data_is_not_set_beside_the_reports_figures(tmp_path):
    report = experiment(TINY.replace("use: r1,", "use: r1, classes: 3,"), tmp_path).study.run(ScriptedRun())
    captions = [block.caption for block in report.blocks if isinstance(block, Grid)]
    assert "R1(classes=3): accuracy in %, with A attributes" in captions


def test_the_small_variant_loads(root):
    assert len(load_experiment(root / "experiments/random-rules-small.yaml").study.datasets) == 12


def test_published_figures_are_the_reports(shared):
    text = (shared / "papers/random-rules-on-synthetic-data.txt").read_text(encoding="utf-8")
    lines = [line.replace("\u0425", "X").strip("\t").split("\t")[-5:] for line in text.splitlines()]
    printed = [line[1:] for line in lines if len(line) == 5 and line[0].isdigit()]
    stored = [row for table in published.TABLES.values() for row in table.to_numpy()]

    def figures(rows):
        return [[cell if cell == "X" else float(cell) for cell in row] for row in rows]

    assert figures(printed) == figures(stored)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{fixed: 1}", "{fixd: 1}", "Did you mean 'fixed'"),
        ("[f1]", "[f2]", "no data set uses 'f2'"),
        ("{use: r1, examples: 350, attributes: 35}", "iris", "needs generators"),
        ("{use: r1, examples: 350, attributes: 35}", "{use: f1, examples: 350}", "repeats an earlier"),
    ],
)
def test_mistakes_are_named(old, new, message, tmp_path):
    with pytest.raises(RulewrightError, match=message):
        experiment(TINY.replace(old, new), tmp_path)
