import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import engines
from rulewright.hooks import registry
from rulewright_app.cli import invoke
from support import write_plugin

settings.register_profile("quick", max_examples=50, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "uci").is_dir():
        pytest.skip("needs the UCI files and sample inputs in ../shared")
    return folder


@pytest.fixture(scope="session", params=engines.ENGINES)
def dialect(request):
    return request.param


@pytest.fixture(scope="session")
def started_engines():
    """Each engine is started once, by the first test that needs it."""
    with ExitStack() as stack:
        yield cache(
            lambda dialect: stack.enter_context(contextmanager(engines.running)(engines.ENGINES[dialect]))
        )


@pytest.fixture(scope="session")
def engine(dialect, started_engines):
    return started_engines(dialect)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, inside `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with monkeypatch.context() as patch:
            if "--jobs" not in arguments:  # a worker would spend seconds on its imports
                patch.setenv("LOKY_MAX_CPU_COUNT", "1")
            status = invoke([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


def read_all(descriptor):
    received = b""
    with suppress(OSError):  # Linux's way to say that the other end is closed
        while chunk := os.read(descriptor, 1 << 16):
            received += chunk
    os.close(descriptor)
    return received.decode()


@pytest.fixture
def in_terminal(cli, monkeypatch):
    """Like `cli`, but `out` is what a terminal of this width shows."""

    def run(*arguments, width=80):
        if not hasattr(os, "openpty"):
            pytest.skip("needs a pseudo-terminal")
        screen, device = os.openpty()
        with monkeypatch.context() as patch, ThreadPoolExecutor(1) as reader:
            patch.setenv("COLUMNS", str(width))
            patch.setenv("TERM", "xterm")
            shown = reader.submit(read_all, screen)
            with os.fdopen(device, "w", encoding="utf-8") as stream, redirect_stdout(stream):
                result = cli(*arguments)
        unstyled = re.sub(r"\x1b\[[01]m", "", shown.result())  # any other escape sequence stays
        result.out = "".join(line.rstrip() + "\n" for line in unstyled.splitlines())
        return result

    return run


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Installs a plugin for this test alone."""
    folder, names = tmp_path / "site", []

    def install(name, source, version="1.0"):
        write_plugin(folder, name, source, version)
        names.append(name)
        monkeypatch.syspath_prepend(folder)
        registry.installed.cache_clear()
        return folder

    yield install
    registry.installed.cache_clear()
    for name in names:
        sys.modules.pop(name, None)
