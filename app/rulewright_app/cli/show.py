"""The command `show`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rulewright.errors import RulewrightError, suggest
from rulewright_app.cli.models import ModelArgument, emit
from rulewright_app.cli.options import Settings, blaming, build_with_settings, refuse_overwriting

if TYPE_CHECKING:
    from rulewright.models import Model

_BUILT_IN = ("text", "csv", "json")


def show(
    model: ModelArgument,
    show_format: Annotated[
        str | None,
        typer.Option(
            "--format",
            help="text, csv, json, or an export: sql, python, pmml, xlsx, html, a plugin's, module:name. "
            "Default: a table in a terminal, and else text.",
        ),
    ] = None,
    dialect: Annotated[
        str | None,
        typer.Option(help="For sql: sqlite, duckdb, postgres, mysql or spark; untested, sqlglot's others."),
    ] = None,
    output: Annotated[
        str | None, typer.Option(help="For sql: prediction (the default), rule, score or probability.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(help="For sql: the class of a score or probability. Default: the last.")
    ] = None,
    table: Annotated[
        str | None, typer.Option(help="For sql: write a whole SELECT from this table, and not an expression.")
    ] = None,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="Write here, and not to standard output.")] = None,
) -> None:
    """Print a model as rules, CSV, JSON, SQL, Python or PMML, or write it as a workbook."""
    from rulewright.runtime.files import atomic_path
    from rulewright_engine.parsing.models import read_model

    refuse_overwriting([out], [model])
    as_table = not (show_format or out) and sys.stdout.isatty()
    show_format = show_format or "text"
    if show_format == "xlsx" and not out and sys.stdout.isatty():
        raise RulewrightError("A workbook is no text. Name its file with --out, such as --out model.xlsx.")
    given = {"dialect": dialect, "output": output, "label": label, "table": table}
    flags = {name: value for name, value in given.items() if value is not None}
    if (flags or settings) and show_format in _BUILT_IN:
        raise RulewrightError(f"--{next(iter(flags), 'set')} goes with an export, such as --format sql.")
    loaded = read_model(model)
    if as_table:
        from rulewright_app.cli.output import print_details, print_rules

        print_rules(loaded)
        print_details(loaded)
        return
    if show_format in _BUILT_IN:
        text: str | bytes = _built_in(loaded, model, show_format)
    else:
        text = _exported(loaded, show_format, settings, flags)
    content = text if isinstance(text, bytes) else text.removesuffix("\n") + "\n"
    if out:
        with atomic_path(out) as partial:
            partial.write_bytes(content if isinstance(content, bytes) else content.encode())
    elif isinstance(content, bytes):
        sys.stdout.buffer.write(content)
    else:
        emit(content)
    if show_format == "sql" and dialect is None:
        print(
            "This SQL is for SQLite. For another database, add --dialect duckdb, postgres, mysql or spark.",
            file=sys.stderr,
        )


def _built_in(model: Model, path: Path, name: str) -> str:
    from rulewright.models import storage
    from rulewright_formats.results import csv_text

    if name == "text":
        return str(model)
    if name == "csv":
        frame = model.predictor.to_frame()
        constants = model.predictor.constants()
        n_rows = max(len(frame), bool(constants))  # a model without rules still has its constants
        return csv_text(frame.reindex(range(n_rows)).assign(**constants))
    if model.learner is None:  # printed rules get the learner that opens them
        from rulewright import load_model

        model = load_model(path).model_
    return storage.to_json(model)


def _exported(model: Model, name: str, settings: list[str] | None, flags: dict[str, str]) -> str | bytes:
    from rulewright.hooks.registry import installed

    exports = installed().components("export")
    if name not in exports and not {":", "."} & set(name):
        raise RulewrightError(f"unknown format {name!r}. {suggest(name, [*_BUILT_IN, *exports])}")
    export = build_with_settings("export", name, settings, **flags)
    with blaming(f"The export {name!r}"):
        text = export(model)
    if not isinstance(text, str | bytes):
        raise RulewrightError(f"The export {name!r} returned {text!r:.40}, not text.")
    return text
