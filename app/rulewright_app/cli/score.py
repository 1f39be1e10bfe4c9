"""The command `score`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rulewright.errors import RulewrightError, warn
from rulewright_app.cli import models
from rulewright_app.cli.learners import positive_class
from rulewright_app.cli.models import Amount, Force, ModelArgument, NewData, Target
from rulewright_app.cli.options import FILE_OPTIONS, about, refuse_overwriting, with_reading

if TYPE_CHECKING:
    from rulewright.data import Table
    from rulewright.models import Model
    from rulewright.models.recounting import Outcomes


@with_reading(FILE_OPTIONS)
def score(
    model: ModelArgument,
    data: NewData,
    target: Target = None,
    out: Annotated[Path | None, typer.Option(help="Save the model here, with the new evidence.")] = None,
    positive: Annotated[
        str | None,
        typer.Option(help="Of two classes, the one of interest. Default: the model's, or the rarer."),
    ] = None,
    amount: Amount = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Give the results for each value of this column too.")
    ] = None,
    force: Force = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled rows, and count each rule's evidence on them. A set's rules are audited."""
    from rulewright.literals import printable
    from rulewright.models import storage
    from rulewright.models.batches import Batch
    from rulewright.models.recounting import recounted
    from rulewright.runtime.files import write_text
    from rulewright_app.pages.segments import audit_table, comment_lines, result_tables
    from rulewright_app.validation import on_given_rows

    refuse_overwriting([out], [data] if model.suffix == ".json" else [data, model])
    loaded = models.with_amount(models.open_model(model, data, reading), amount)
    target = target or loaded.target
    with about(data):
        if loaded.text and loaded.classes == (0, 1) and "THEN" not in loaded.text.upper():
            loaded = _for_the_labels(loaded, data, target, positive, reading)
        label = positive_class(positive, loaded.classes)
        if label is not None and len(loaded.classes) != 2:
            raise RulewrightError(
                f"--positive is for a model of two classes, and this one has {len(loaded.classes)}."
            )
        cells, outcomes, segments = _labelled(loaded, data, target, reading, by)
        batch = Batch(loaded)
        batch.add(cells)
        batch.finish(force)
        tested = on_given_rows(loaded, cells, outcomes, label, segments)
        lines, tables = (
            tested.lines(loaded.reading.get("weight")),
            result_tables(tested, loaded, cells, tested.weights, by),
        )
        if loaded.predictor.packed is None:
            loaded, audit = recounted(loaded, cells, outcomes)
            print(loaded)
            print("# Counted on these rows, with no correction: too high if the rules were chosen on them.")
            lines += comment_lines("Each rule's alerts", audit_table(audit.rules)) if audit else []
        elif out:
            warn("An ensemble keeps the evidence of its fit, so it is saved as it was.")
    for line in lines + [line for own in tables.items() for line in comment_lines(*own)]:
        print(f"# {printable(line)}")
    if out:
        write_text(out, storage.to_json(loaded))


def _labelled(
    model: Model, data: Path, target: str, reading: dict[str, Any], by: str | None
) -> tuple[Table, Outcomes, Any]:
    cells, outcomes, kept = models.read_for(model, data, target, reading, [by] if by else [])
    if outcomes.y is None:
        raise models.no_true_values(target)
    return cells, outcomes, kept.get(by or "")


def _for_the_labels(
    model: Model, data: Path, target: str, positive: str | None, reading: dict[str, Any]
) -> Model:
    """Rules that are only conditions name no class. They flag the `positive` one, or else the rarer of two."""
    import attrs
    import pandas as pd

    from rulewright.models.recounting import relabelled
    from rulewright_app.cli.data import as_file
    from rulewright_formats.prediction import read_for_model

    with as_file(data) as file:
        labels = read_for_model(
            file, attrs.evolve(models.expected_by(model, target, reading), classes=None), **reading
        ).labels
    if labels is None:
        raise models.no_true_values(target)
    if len(classes := tuple(pd.Series(labels).value_counts().index)) != 2:
        raise RulewrightError(
            f"Rules without THEN need a target of two classes, and {target!r} has {len(classes)}."
        )
    flagged = classes[1] if positive is None else positive_class(positive, classes)
    renamed = {1: flagged, 0: classes[1 - classes.index(flagged)]}
    return attrs.evolve(model, predictor=relabelled(model.predictor, renamed), target=target)
