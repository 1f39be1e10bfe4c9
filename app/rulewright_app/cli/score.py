"""The command `score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulewright.errors import RulewrightError, warn
from rulewright_app.cli.learners import positive_class
from rulewright_app.cli.models import ModelArgument, NewData, Target, no_true_values, open_model, read_for
from rulewright_app.cli.options import FILE_OPTIONS, about, refuse_overwriting, with_reading


@with_reading(FILE_OPTIONS)
def score(
    model: ModelArgument,
    data: NewData,
    target: Target = None,
    out: Annotated[Path | None, typer.Option(help="Save the model here, with the new evidence.")] = None,
    positive: Annotated[
        str | None,
        typer.Option(
            help="Of two classes, the one for AUC and average precision. Default: the model's, or the rarer."
        ),
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled rows, and count each rule's evidence on them."""
    from rulewright.data.metrics import measure
    from rulewright.literals import printable
    from rulewright.models import Ensemble, storage
    from rulewright.models.recounting import recounted
    from rulewright.runtime.files import write_text

    refuse_overwriting([out], [data] if model.suffix == ".json" else [data, model])
    loaded = open_model(model, data)
    target = target or loaded.target
    label = positive_class(positive, loaded.classes)
    if label is not None and len(loaded.classes) != 2:
        raise RulewrightError(
            f"--positive is for a model of two classes, and this one has {len(loaded.classes)}."
        )
    with about(data):
        table, labels, weights = read_for(loaded, data, target, reading)
        if labels is None:
            raise no_true_values(target)
        table = loaded.table(table)
        scores = measure(
            labels,
            loaded.predict(table),
            loaded.classes,
            probabilities=loaded.predictor.predict_proba(table) if loaded.classes else None,
            weights=weights,
            positive=getattr(loaded.predictor, "positive", None) if label is None else label,
        )
        if not isinstance(loaded.predictor, Ensemble):
            loaded = recounted(loaded, table, labels, weights)
            print(loaded)
            print("# Counted on these rows, with no correction: too high if the rules were chosen on them.")
        elif out:
            warn("An ensemble keeps the evidence of its fit, so it is saved as it was.")
    for line in scores.lines(weight_name=loaded.reading.get("weight")):
        print(f"# {printable(line)}")
    if out:
        write_text(out, storage.to_json(loaded))
