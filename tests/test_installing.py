"""Packages as users get them: built, installed by pip, and used outside the checkout."""

import subprocess
import sys

import pandas as pd

from support import environment, run_command


def pip(*arguments):
    command = [
        sys.executable,
        "-m",
        "pip",
        "-q",
        *map(str, arguments),
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
    ]
    subprocess.run(command, check=True, capture_output=True)


def test_the_example_plugin_installs_and_works_by_name(root, tmp_path):
    pip("install", "--target", tmp_path / "site", root / "examples/heuristic_plugin")
    experiment = root / "examples/heuristic_plugin/experiment.yaml"
    assert (
        run_command("run", experiment, "--jobs", 1, plugins=[tmp_path / "site"], cwd=tmp_path).returncode == 0
    )
    accuracy = pd.read_csv(tmp_path / "results/experiment/results.csv").groupby("learner")["accuracy"].mean()
    assert accuracy["covering(heuristic=wilson(z=3))"] > 0.85


def test_a_wheel_of_the_working_tree_runs_outside_the_checkout(root, tmp_path):
    pip("wheel", "--wheel-dir", tmp_path, root)
    pip("install", "--target", tmp_path / "site", *tmp_path.glob("*.whl"))
    (tmp_path / "e.yaml").write_text("datasets: [iris]\nlearners: [{use: covering, heuristic: neural_net}]")
    result = run_command("run", "e.yaml", "--jobs", 1, plugins=[tmp_path / "site"], cwd=tmp_path)
    assert (result.returncode, "IF " in result.stdout) == (0, True)
    where = [sys.executable, "-c", "import rulewright; print(rulewright.__file__)"]
    assert str(tmp_path) in subprocess.check_output(where, env=environment(tmp_path / "site"), text=True)
    assert len(list((tmp_path / "site").glob("rulewright*/py.typed"))) == 14
