"""Status 1 is only ever a command's finding, whatever happens to the output or inside the command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rulewright_app.cli import check

pytestmark = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")

#: The real `main`, around a command that needs no slow imports.
PROGRAM = """
import sys, typer
from rich.console import Console
from rulewright_app import cli

def act(code: str):
    exec(code)

cli._COMMANDS = (act,)
cli.main()
"""
ALARM = "; raise typer.Exit(1)"


def run(*arguments, redirect="", stdout=subprocess.PIPE, unbuffered=""):
    command = ["sh", "-c", f'exec "$@" {redirect}', "sh", sys.executable, "-c", PROGRAM, *arguments]
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=environment)


@pytest.mark.parametrize(
    ("arguments", "redirect", "unbuffered"),
    [
        (["--help"], ">/dev/full", ""),
        (["--version"], ">/dev/full", "1"),
        (["--version"], ">&-", ""),
        (["act", "Console().print('rule')" + ALARM], ">/dev/full", ""),
        (["act", "sys.stdout.buffer.write(bytes(10**6))"], ">/dev/full", ""),
    ],
)
def test_output_that_cannot_be_written_is_an_error(arguments, redirect, unbuffered):
    result = run(*arguments, redirect=redirect, unbuffered=unbuffered)
    assert result.returncode == 2
    assert result.stderr.startswith("Error: cannot write to standard output: ")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("redirect", ["2>/dev/full", "2>&-"])
def test_a_lost_message_is_an_error_and_stays_out_of_the_output(redirect):
    result = run("act", "print('note', file=sys.stderr); print('rule')", redirect=redirect)
    assert (result.returncode, result.stdout) == (2, "rule\n")


@pytest.mark.parametrize(("ending", "status"), [("", 0), (ALARM, 1)])
def test_a_reader_that_has_left_changes_no_status(ending, status):
    reader, writer = os.pipe()
    os.close(reader)
    result = run("act", "Console().print('rule')" + ending, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (status, "")


def test_an_unexpected_error_is_no_finding():
    result = run("act", "{}['key']")
    assert (result.returncode, result.stderr) == (
        2,
        "Error: unexpected KeyError in <string>, line 1: 'key'\n",
    )


@pytest.mark.parametrize("error", [EOFError(), SystemExit(1), BrokenPipeError(32, "Broken pipe")])
def test_errors_that_typer_knows_are_no_finding(cli, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(check, "open_model", fail)
    assert cli("check", "model.json", "new.csv").status == 2
