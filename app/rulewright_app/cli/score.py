"""The command `score`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from rulewright.errors import RulewrightError, warn
from rulewright_app.cli.data import Data
from rulewright_app.cli.learners import positive_class
from rulewright_app.cli.models import Force, ModelArgument, NewData, Target, open_model, read_rows
from rulewright_app.cli.options import ReportFile, refuse_overwriting

if TYPE_CHECKING:
    from rulewright.models import Model


def score(
    model: ModelArgument,
    data: NewData,
    target: Target = None,
    out: Annotated[Path | None, typer.Option(help="Save the model here, with the new evidence.")] = None,
    report: ReportFile = None,
    positive: Annotated[
        str | None,
        typer.Option(help="Of two classes, the one of interest. Default: the model's, or the rarer."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Give the results for each value of this column too.")
    ] = None,
    force: Force = False,
) -> None:
    """Score a model on labelled rows, and count each rule's evidence on them. A set's rules are audited."""
    from rulewright.models import storage
    from rulewright.runtime.files import write_text
    from rulewright_app.cli.output import print_details, print_results, print_rules
    from rulewright_engine.parsing.models import PrintedModel

    refuse_overwriting([out, report], [data.file] if model.suffix == ".json" else [data.file, model])
    refuse_overwriting([report], [model])
    loaded = open_model(model, data)
    target = target or loaded.target
    with data.named_in_errors():
        if isinstance(loaded, PrintedModel) and not loaded.has_consequents:
            loaded = _with_classes_of_data(loaded, data, target, positive)
        label = positive_class(positive, loaded.classes)
        if label is not None and len(loaded.classes) != 2:
            raise RulewrightError(
                f"--positive is for a model of two classes, and this one has {len(loaded.classes)}."
            )
        results = read_rows(loaded, data, target, by).score(loaded, data.path.name, label, force)
        lines = results.lines()
    scored = cast("Model", results.model)
    is_recounted = scored.predictor.is_editable
    if is_recounted:
        print_rules(scored)
    elif out:
        warn(f"This {scored.predictor.noun} keeps the evidence of its fit, so it is saved as it was.")
    print_results(lines, results.model_tables)
    print_details(scored if is_recounted else None)
    if out:
        write_text(out, storage.to_json(scored))
    if report:
        from rulewright_engine.pages.html import write_report
        from rulewright_engine.pages.model_page import results_report, settings_of

        settings = {"model": model.name, "data": data.path.name} | settings_of(scored)
        write_report(report, results_report(results, settings))


def _with_classes_of_data(model: Model, data: Data, target: str, positive: str | None) -> Model:
    """Rules that are only conditions name no class. They flag the `positive` one, or else the rarer of two."""
    import attrs
    import pandas as pd

    from rulewright.data.targets import is_balanced, refuse_backward_class
    from rulewright.models import FirstMatch
    from rulewright_formats.prediction import expected_by, no_true_values, stream_for_model

    expected = attrs.evolve(expected_by(model, data.options), needed=(), target=target, classes=None)
    counts = pd.Series()
    for rows in stream_for_model(data.readable, expected, **data.reader_options):
        if rows.labels is None:
            raise no_true_values(target)
        counts = pd.Series(rows.labels).value_counts().add(counts, fill_value=0)
        if len(counts) > 2:
            break
    counts = counts.sort_values(ascending=False, kind="stable")
    classes = tuple(counts.index)
    if len(classes) != 2:
        raise RulewrightError(
            f"Rules without THEN need a target of two classes, and {target!r} has {len(classes)}."
        )
    if positive is None and is_balanced(counts.to_numpy()):
        raise RulewrightError(
            "The classes are about equally common. Name the one that the rules flag with --positive."
        )
    if positive is None:
        refuse_backward_class(classes[1], classes[0], target)
    flagged = classes[1] if positive is None else positive_class(positive, classes)
    renamed = {1: flagged, 0: classes[1 - classes.index(flagged)]}
    return attrs.evolve(model, predictor=cast(FirstMatch, model.predictor).relabelled(renamed), target=target)
