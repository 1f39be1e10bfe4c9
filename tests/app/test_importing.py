import json
import subprocess
import sys

import numpy as np
import pytest

from in_process import in_process, undrawn  # noqa: F401
from rulewright import RulewrightError, load_model
from rulewright_app import local_modules
from rulewright_app.experiments.loading import load_experiment
from rulewright_app.importing import build_typed

MINE = """
from pathlib import Path
from sklearn.dummy import DummyClassifier
from rulewright.experiment import Study
from lib.costs import ERROR

Path("imported").touch()
ready = DummyClassifier(strategy="uniform")

def gain(p, n, P, N, bonus: float = 0):
    return p - ERROR * n + bonus

def short(p, n):
    return p

class Idle(Study):
    def run(self, run): ...
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "lib").mkdir()
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "lib/costs.py").write_text("from .base import ERROR")
    (tmp_path / "lib/base.py").write_text("ERROR = 2")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    local_modules.serve({})


def test_functions_classes_and_objects():
    for name in ("mine:gain", "mine.py:gain"):
        assert (
            build_typed("heuristic", {"use": name, "bonus": 1})(np.array([9.0]), np.array([2.0]), 9, 9) == 6
        )
    assert build_typed("learner", "mine:ready").strategy == "uniform"
    assert (
        build_typed("learner", {"use": "sklearn.tree:DecisionTreeClassifier", "max_depth": 3}).max_depth == 3
    )


def test_a_change_to_the_module_or_to_what_it_imports_is_another_experiment(folder, monkeypatch):
    (folder / "e.yaml").write_text("study: mine:Idle")
    monkeypatch.chdir(folder / "lib")
    prints = [load_experiment(folder / "e.yaml").fingerprint()]
    for name in ("mine.py", "lib/base.py", "unrelated.py"):
        with (folder / name).open("a") as file:
            file.write("\nERROR = 3")
        prints.append(load_experiment(folder / "e.yaml").fingerprint())
    assert (len(set(prints[:3])), prints[3]) == (3, prints[2])
    assert sys.modules["lib.costs"].ERROR == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine:gian", "mine has no 'gian'. Did you mean 'gain'"),
        ("mein:gain", "no file mein.py, and no installed module mein"),
        ("mine.py", "as in mine:NAME"),
        ("../mine:gain", "not of the form module:name"),
        ("mine:short", r"takes \(p, n, P, N\).*takes \(p, n\)"),
        ("mine:ERROR", "is no heuristic"),
        ("broken:gain", r"broken\.py, line 2: ModuleNotFoundError.*absent"),
        ("typo:gain", r"typo\.py, line 1"),
        ("wide:gain", "not in UTF-8"),
        ("random:gain", r"random\.py has the name of another module"),
    ],
)
def test_a_wrong_name_or_module_is_explained(folder, name, message):
    for file, text in {"broken": "\nimport absent", "typo": "def gain(:", "random": ""}.items():
        (folder / f"{file}.py").write_text(text)
    (folder / "wide.py").write_text("gain = 1", encoding="utf-16")
    with pytest.raises(RulewrightError, match=message):
        build_typed("heuristic", name)


def test_a_model_file_imports_nothing_even_when_fitted_again(cli, folder, monkeypatch):
    fitted = cli("fit", "iris", "--learner", "covering", "--set", "heuristic=mine:gain", "--out", "m.json")
    assert fitted.status == 0, fitted.err
    assert json.loads((folder / "m.json").read_text())["parameters"]["heuristic"] == "mine:gain"
    (folder / "imported").unlink()
    local_modules.serve({})
    monkeypatch.syspath_prepend(folder)
    assert cli("show", "m.json").status == 0
    with pytest.raises(RulewrightError, match="pass the object itself"):
        load_model("m.json").fit([[0], [1]], [0, 1])
    assert not (folder / "imported").exists()


@pytest.mark.parametrize("teacher", ["mine:ready", "{use: sklearn.dummy:DummyClassifier, strategy: uniform}"])
def test_a_teacher_is_imported_by_the_command_and_never_by_its_model(cli, folder, teacher):
    (folder / "d.csv").write_text("a,y\n" + "1,yes\n2,no\n" * 20)
    fitted = cli("fit", "d.csv", "--set", f"teacher={teacher}", "--folds", 0, "--out", "m.json")
    assert fitted.status == 0, fitted.err
    stored = json.loads((folder / "m.json").read_text())
    assert stored["parameters"]["teacher"] == "DummyClassifier(strategy='uniform')"
    stored["parameters"]["teacher"] = "mine:ready"
    (folder / "m.json").write_text(json.dumps(stored))
    (folder / "imported").unlink(missing_ok=True)
    local_modules.serve({})
    with pytest.raises(RulewrightError, match="pass the object itself"):
        load_model("m.json").fit([[0], [1]], [0, 1])
    assert not (folder / "imported").exists()


@pytest.mark.usefixtures("in_process", "undrawn")
def test_an_experiment_takes_every_form_of_teacher(cli, folder):
    (folder / "d.csv").write_text("a,y\n" + "1,yes\n2,no\n" * 20)
    (folder / "seeded.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "class Three(DummyClassifier):\n"
        "    def fit(self, X, y):\n"
        "        assert self.random_state == 3\n"
        "        return super().fit(X, y)\n"
    )
    (folder / "e.yaml").write_text(
        "datasets: [{use: file, path: d.csv}]\nevaluation: {use: cross_validation, folds: 2}\n"
        "learners: [{use: rule_list, grid: {teacher: [auto, null, {use: seeded:Three, random_state: 3}]}}]"
    )
    result = cli("run", "e.yaml")
    assert result.status == 0, result.out + result.err


def test_components_and_plugins_load_no_heavy_library():
    code = (
        "import sys, rulewright.components, rulewright_heuristics, rulewright_datasets, rulewright_studies;"
        "sys.exit(' '.join({'sklearn', 'scipy', 'numba'} & set(sys.modules)) or None)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True).stderr == ""
