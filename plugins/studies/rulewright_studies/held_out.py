"""Collects a fit's predictions for its test rows, and stores them so that any metric can judge them later."""

import base64
import io
from typing import Any

import attrs
import numpy as np

from rulewright.data.targets import class_codes
from rulewright.outcomes import Predictions, row_inputs
from rulewright_engine.evaluation.fitting import predict_dataset
from rulewright_studies.splitters import TrainTest


def predict_held_out(fitted: Any, split: TrainTest, with_scores: bool = True) -> Predictions:
    """Predict the test rows of a split.

    Parameters
    ----------
    fitted : estimator
        What `fit_dataset` returned for its training rows.
    split : TrainTest
        The split.
    with_scores : bool, default=True
        Whether to keep a classifier's probabilities, or else its `decision_function`.

    Returns
    -------
    Predictions
        Its `classes` are the learner's, and then any others on either side of the split.
    """
    predictions = predict_dataset(fitted, split.test, with_scores)
    predictions = attrs.evolve(predictions, rows=split.test_rows, segments=None)
    if not predictions.classes:
        return attrs.evolve(predictions, predicted=predictions.predicted.astype(float))
    classes = list(predictions.classes)
    for labels in (split.train.y, predictions.labels, predictions.predicted):
        _, classes = class_codes(labels, classes)
    if len(classes) > len(predictions.classes):
        return predictions.with_classes(classes)
    if with_scores and predictions.probabilities is None and hasattr(fitted, "decision_function"):
        return attrs.evolve(predictions, decisions=np.asarray(fitted.decision_function(split.test.table)))
    return predictions


def encode_classes(predictions: Predictions) -> Predictions:
    """Replace each true and predicted class by its index among the `classes`. Numbers stay as they are."""
    if not predictions.classes:
        return predictions
    labels, _ = class_codes(predictions.labels, predictions.classes)
    predicted, _ = class_codes(predictions.predicted, predictions.classes)
    return attrs.evolve(predictions, labels=labels, predicted=predicted)


def dump_predictions(predictions: Predictions) -> dict[str, Any]:
    """Give predictions as JSON data. The arrays are a NumPy .npz file in Base64, several times smaller than lists."""
    file = io.BytesIO()
    inputs: Any = predictions.inputs
    np.savez_compressed(file, **encode_classes(predictions).arrays(), **inputs)
    return {"classes": predictions.classes, "arrays": base64.b64encode(file.getvalue()).decode()}


def restore_predictions(stored: Any) -> Predictions | None:
    """Read what `dump_predictions` gave. Gives None if nothing was stored, or if it is damaged.

    Release 3 stored predictions for each row's whole exposure, and left the exposure out. That means the same.
    """
    try:
        arrays = dict(np.load(io.BytesIO(base64.b64decode(stored["arrays"])), allow_pickle=False))
        inputs = {name: arrays.pop(name) for name in row_inputs() if name in arrays}
        if classes := tuple(stored["classes"]):
            for name in ("labels", "predicted"):
                arrays[name] = np.array(classes, dtype=object)[arrays[name]]
        return Predictions(classes=classes, inputs=inputs, **arrays)
    except Exception:  # each layer of the encoding has errors of its own
        return None
