"""A learner for tests of runs."""

# A learner that logs each fit, and misbehaves on request.
PUPPET = """
import os, time
from pathlib import Path
from sklearn.dummy import DummyClassifier

class Puppet(DummyClassifier):
    def __init__(self, act="fit", random_state=None):
        super().__init__(strategy="uniform", random_state=random_state)
        self.act = act

    def fit(self, X, y):
        folder = Path(__file__).parent
        with (folder / "fits.log").open("a") as log:
            print(self.act, file=log)
        print("noise on standard output")
        if self.act == "raise" and not (folder / "mended").exists():
            raise KeyError("no luck")
        if self.act == "crash":
            os._exit(7)
        while self.act == "hang" and not (folder / "mended").exists():
            time.sleep(0.05)
        return super().fit(X, y)

@hookimpl
def rulewright_learners():
    return {"puppet": Puppet}
"""


def write_experiment(folder, *acts, extra=""):
    learners = ", ".join(f"{{use: puppet, act: {act}, label: {act}}}" for act in acts)
    (folder / "e.yaml").write_text(
        f"datasets: [iris]\nlearners: [{learners}]\nevaluation: {{folds: 2}}\n{extra}"
    )


def fits(site):
    return (site / "fits.log").read_text().split() if (site / "fits.log").exists() else []
