import os
import subprocess
import sys

import pytest

from rulewright.runtime import jit

MODULE = """
from rulewright.runtime.jit import count_ones, kernel, trailing_zeros

@kernel
def inner(word):
    return trailing_zeros(word)

@kernel
def outer(word):
    return inner(word) + 10 * count_ones(word)
"""


def test_the_cache_is_used_and_a_damaged_one_is_passed_over(tmp_path):
    (tmp_path / "own.py").write_text(MODULE)

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", "import own; print(own.outer(40))"]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert result.stdout == "23\n", result.stderr
        return result.stderr

    assert "Compiling" in run()
    assert run() == ""
    for file in (tmp_path / "cache").rglob("*.nb?"):
        file.write_bytes(b"damaged")
    assert "damaged or cannot be written" in run()


def test_an_interrupt_that_numba_wrapped_is_raised_as_itself(monkeypatch):
    def interrupted():
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr(jit, "_compiled", lambda *_: interrupted)
    with pytest.raises(KeyboardInterrupt):
        jit.kernel(interrupted)()
