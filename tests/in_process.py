"""Fixtures that leave out the slow parts of a run, for tests that are not about those."""

import json
import threading

import pytest
from matplotlib.figure import Figure

from rulewright.experiment import Outcome
from rulewright_app.workers.main import outcome_line
from rulewright_app.workers.pool import ProcessPool


@pytest.fixture
def in_process(monkeypatch):
    """Tasks are packed, run and answered as in a worker, but here, one at a time and with no time limit."""
    lock = threading.Lock()

    def run(pool, payload, time_limit):
        with lock:
            return Outcome(**json.loads(outcome_line(payload)))

    monkeypatch.setattr(ProcessPool, "run", run)


@pytest.fixture
def undrawn(monkeypatch):
    """Plots are made, but their files stay empty."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
