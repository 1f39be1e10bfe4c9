"""The command `score`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulewright.errors import DataError
from rulewright_app.cli.models import ModelArgument, NewData, read_for
from rulewright_app.cli.options import (
    FILE_OPTIONS,
    about,
    refuse_overwriting,
    with_reading,
)


@with_reading(FILE_OPTIONS)
def score(
    model: ModelArgument,
    data: NewData,
    target: Annotated[
        str | None, typer.Option(help="The column of true classes. Default: the model's.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the model here, with the new evidence.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Score a model on labelled rows, and count each rule's evidence on them."""
    from rulewright import load_model
    from rulewright.data.metrics import accuracy, majority_share
    from rulewright.estimator import ListClassifier

    refuse_overwriting([out], [data] if model.suffix == ".json" else [data, model])
    loaded = load_model(model)
    target = target or loaded.target_name_
    with about(data):
        table, labels, weights = read_for(loaded.model_, data, target, reading)
        if labels is None or all(label is None for label in labels):
            raise DataError(
                f"there are no true classes in a column {target!r}; name their column with --target."
            )
        share = accuracy(loaded.predict(table), labels, weights)
        if isinstance(loaded, ListClassifier):
            loaded = loaded.recount(table, labels, weights)
            print(loaded)
            print("# Counted on these rows, with no correction: too high if the rules were chosen on them.")
    print(f"# Accuracy {share:.1%}; majority baseline {majority_share(labels, weights):.1%}.")
    if out:
        loaded.save(out)
