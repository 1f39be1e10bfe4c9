import json
import subprocess
import sys

import pytest

from rulewright import RulewrightError
from rulewright_app.experiments.loading import load_experiment


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "e.yaml").write_text(text)
        return load_experiment(tmp_path / "e.yaml")

    return load


def test_grids_expand_and_paths_are_relative_to_the_file(load, tmp_path):
    (tmp_path / "loans.csv").write_text("repaid,age\n" + "yes,30\nno,20\n" * 10)
    experiment = load(
        """
        datasets:
          - {use: file, path: loans.csv, target: repaid}
          - {use: f2, examples: 100, grid: {attributes: [5, 6]}}
        learners:
          - {use: covering, grid: {heuristic: [laplace, {use: m_estimate, m: 2}]}}
          - {use: ripper, label: mine, grid: {prune: [false]}}
        """
    )
    assert [entry.label for entry in [*experiment.study.datasets, *experiment.study.learners]] == [
        "loans",
        "f2(examples=100, attributes=5)",
        "f2(examples=100, attributes=6)",
        "covering(heuristic=laplace)",
        "covering(heuristic=m_estimate(m=2))",
        "mine(prune=False)",
    ]
    assert experiment.resolved["learners"]["mine(prune=False)"]["passes"] == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learners: [ripper]\nsed: 1", "line 3, sed: .*Did you mean 'seed'"),
        ("learners: [ripper]\nstudy: compar", "line 3, study: .*Did you mean 'compare'"),
        ("learners: [ripper]\nseed: 010", "line 3, seed: .*integer"),
        ("", "needs the parameter 'learners'"),
        ("learners: []", "line 2, learners: .*at least one"),
        ("learners:\n- ripper\n- coverin", r"line 4, learners\[1\].*Did you mean 'covering'"),
        ("learners:\n- ripper\n- ripper", r"line 4.*Give one a `label`"),
        ("learners:\n- {use: ripper, label: 1.10}", r"line 3.*label.*quotes"),
        (
            "learners:\n- use: covering\n  heuristic: foil_gain",
            r"line 4, learners\[0\].heuristic: .*last_rule",
        ),
        (
            "learners:\n- use: covering\n  grid:\n    heuristic:\n    - wra\n    - {use: cost, c: 2}",
            r"line 7, learners\[0\].grid.heuristic\[1\].c: c should be less than 1",
        ),
        ("learners:\n- {use: covering, heuristic: absent.json}", "line 3.*absent.json: cannot read"),
        ("learners: [ripper]\nevaluation:\n  fold: 3", "line 4, evaluation.fold: .*Did you mean 'folds'"),
        ("learners: [ripper]\nevaluation: {folds: 51}", "line 1.*enough rows for 51 folds"),
        (
            "learners: [ripper]\nevaluation: {group: x}",
            "line 3, evaluation.group: group belongs to a data set",
        ),
        ("learners: [ripper]\nmetrics: [accuracy, log_loss]", r"line 3, metrics\[1\].*mean 'neg_log_loss'"),
        ("learners: [ripper]\nmetrics: r2", "line 3.*r2 is a metric for a numeric target"),
        ("learners: [ripper]\nmetrics: [f1]", "line 3.*iris: it has 3 classes.*f1_macro"),
        ("learners: [ripper]\npositive: setossa", "line 3, positive: .*Did you mean 'setosa'"),
        ("learners: [ripper]\ntuning: {metric: auc}", "line 3, tuning.metric: .*Did you mean 'roc_auc'"),
        ("learners: [{use: ripper, tune: {passes: [1, x]}}]", r"line 2, learners\[0\].tune.passes\[1\]"),
        ("learners: [{use: ripper, tune: {passes: 1}}]", "line 2.*tune needs a list"),
        ("study: rule_precision\nbaselines: [{use: ripper, tune: {passes: [1]}}]", "line 3.*does not tune"),
        ("learners: [ripper, sklearn.svm:SVR]", r"learners\[1\]: on iris, SVR predicts a number"),
        ("learners: [ripper]\nevaluation: test_set", "line 1.*needs a test set"),
        ("learners: ripper, covering", "line 2, learners: .*Write a list"),
        ("learners: [sklearn.svm.SVC]", r"learners\[0\]: .*write sklearn.svm:SVC"),
        ("learners: [ripper(passes=1)]", "Write {use: ripper, passes: 1}"),
        ("learners: [{use: ripper, passes: [1, 2]}]", "write grid: {passes: "),
        ("learners: [{use: ripper, passes: [x, y]}]", r"not \['x', 'y'\].$"),
        ("learners: [{use: ripper, max_bins: None}]", "write null"),
        ("learners: [sklearn.preprocessing:StandardScaler]", r"learners\[0\]: .*no method predict"),
        ("learners: [ripper]\nmetrics: []", "line 3, metrics: .*at least one entry"),
        ("learners: [ripper]\nmetrics: f1_micro, f1_macro", "line 3, metrics: .*as a list"),
        ("learners: [ripper]\nevaluation: {folds: 2000, repeats: 1000}", "limit of 1,000,000"),
        ("study: rule_precision\nfits: [network]", "line 3, fits: each value.*'neural_net'.*not 'network'"),
        ("study: random_rules\nlearners: []", "line 3, learners: .*at least one"),
    ],
)
def test_an_error_gives_its_line_and_key(load, text, message):
    with pytest.raises(RulewrightError, match=f"e.yaml.*{message}"):
        load(f"datasets: [iris]\n{text}")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("loans.csv", "write {use: file, path: loans.csv}"),
        ("vote", "write {use: uci, name: vote}"),
        ("{use: iris, test: iris}", "test: a test set needs `evaluation"),
        ("{use: iris, test: wine}]\nevaluation: test_set\n#", "lacks the column 'sepal length"),
    ],
)
def test_a_wrong_data_set_is_explained(load, entry, message):
    with pytest.raises(RulewrightError, match=message):
        load(f"learners: [ripper]\ndatasets: [{entry}]")


def test_a_classifier_is_refused_for_a_numeric_target(load):
    with pytest.raises(RulewrightError, match=r"line 2.*predicts a class.*'progression' is a number"):
        load("datasets: [diabetes_progression]\nlearners: [ripper]")


@pytest.mark.filterwarnings("ignore::rulewright.RulewrightWarning")
def test_the_learners_say_whether_a_files_target_is_a_number(load, tmp_path):
    (tmp_path / "d.csv").write_text(
        "x,word,price\n" + "".join(f"{i % 3},{'ab'[i % 2]},{i}.5\n" for i in range(40))
    )
    text = "datasets: [{{use: file, path: d.csv, target: {}}}]\nlearners: [{}]"
    assert load(text.format("price", "sklearn.svm:SVR")).study.metrics[0] == "r2"
    with pytest.raises(RulewrightError, match="'word' holds classes"):
        load(text.format("word", "sklearn.svm:SVR"))
    with pytest.raises(RulewrightError, match="must be regressors"):
        load(text.format("price", "ripper"))


def test_a_name_that_yaml_reads_as_a_number_gets_the_hint(load):
    with pytest.raises(RulewrightError, match=r"target.*put it in quotes"):
        load("datasets: [{use: file, path: a.csv, target: 2020}]\nlearners: [ripper]")


def test_a_changed_heuristic_file_makes_another_experiment(load, tmp_path):
    prints = set()
    for m in (1, 2):
        stored = {"format": "rulewright-heuristic", "version": 1, "heuristic": {"kind": "m_estimate", "m": m}}
        (tmp_path / "h.json").write_text(json.dumps(stored))
        prints.add(load("datasets: [f1]\nlearners: [{use: covering, heuristic: h.json}]").fingerprint())
    assert len(prints) == 2


@pytest.mark.parametrize("option", ["--jobs=0", "--data-dir=absent"])
def test_a_wrong_option_is_named(cli, tmp_path, option):
    (tmp_path / "e.yaml").write_text("datasets: [f1]\nlearners: [ripper]")
    result = cli("run", "e.yaml", option)
    assert (result.status, option.partition("=")[0] in result.err) == (2, True)


def test_every_shipped_experiment_is_valid(root, shared):
    for path in (root / "experiments").glob("*.yaml"):
        assert not load_experiment(path, shared / "uci").missing


HUNDRED = list(range(1, 101))


PAST_THE_LIMITS = [
    "#" * 2**21,
    "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}x]\n" for i in range(1, 25)),
    f"datasets: [iris]\nlearners: [{{use: ripper, grid: {dict.fromkeys('abcdef', HUNDRED)}}}]",
    "datasets: [{use: f1, examples: 1000000, attributes: 100000}]\nlearners: [ripper]",
]
RUN_EACH = """
import sys
from rulewright_app.cli import invoke
print([invoke(["run", file]) for file in sys.argv[1:]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_limits_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    files = [tmp_path / f"{number}.yaml" for number in range(len(PAST_THE_LIMITS))]
    for file, text in zip(files, PAST_THE_LIMITS, strict=True):
        file.write_text(text)
    capped = ["sh", "-c", 'ulimit -d 2000000 && ulimit -t 60 && exec "$@"', "sh", sys.executable]
    result = subprocess.run([*capped, "-c", RUN_EACH, *files], capture_output=True, text=True, cwd=tmp_path)
    assert result.stdout.strip() == str([2] * len(files)), result.stderr
    assert ["limit of" in line for line in result.stderr.splitlines()] == [True] * len(files)
    assert not (tmp_path / "results").exists()
