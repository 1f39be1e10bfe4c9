"""Brings what earlier releases stored into today's form: model files of versions 1 and 2, and release 1's pickles."""

from typing import Any

from rulewright.data.values import plain_value
from rulewright.models.links import Labels, Votes
from rulewright.models.links.votes import Stage
from rulewright.models.matching import Bodies
from rulewright.models.model import Columns, Model
from rulewright.models.packed import PackedRules
from rulewright.models.predictor import Predictor
from rulewright.models.rules import Rule


class PickledEnsemble:
    """Takes the fields of the ensemble in release 1's pickles."""


def migrated(document: dict[str, Any]) -> dict[str, Any]:
    """A model file in the current version. Raises a ValueError if an old one is damaged."""
    try:
        if document["version"] < 2:
            kind = "ensemble" if "base" in document["model"] else "list"
            document = {"kind": kind, "notes": [], "reading": {}, "rows": None, "gaps": {}} | document
        return _from_version_2(dict(document)) if document["version"] < 3 else document
    except (KeyError, IndexError, AttributeError) as error:
        raise ValueError(f"a part of it is lacking or damaged: {error}") from error


def _from_version_2(document: dict[str, Any]) -> dict[str, Any]:
    link, reading = dict(document.pop("model")), dict(document["reading"])
    tested = {name: {"gaps": share} for name, share in document.pop("gaps").items()}
    if sizes := reading.pop("percent_sizes", None):
        reading["percent_columns"] = list(sizes)
        for name in tested.keys() & {name for name, size in sizes.items() if size}:
            tested[name]["sizes"] = [sizes[name]] * 3
    document |= {"tested": tested, "score": None, "reading": reading, "positive": link.pop("positive", None)}
    rules = link.pop("rules")
    match document["kind"]:
        case "list" | "set":
            if "chances" in link:
                link["probabilities"] = link.pop("chances")
            parts = {"rules": rules[:-1], "default": rules[-1]}
        case "scorecard":
            if document["positive"] is None:
                document["kind"], link["even"] = "class_scorecard", None
            parts = {"rules": rules, "default": {"conditions": [], "points": link.pop("start")}}
        case "number_scorecard":
            parts = {
                "rules": list(map(_number_rule, rules)),
                "default": {"conditions": [], "points": [link.pop("start")]},
            }
        case _:
            names, shares = [own["name"] for own in document["attributes"]], link.pop("importances")
            packed = {
                "conditions": link.pop("conditions"),
                "rules": rules,
                "row_weight": link.pop("row_weight", 1.0),
            }
            packed["importances"] = dict(zip(names, shares, strict=True)) if shares else {}
            parts = {"packed": packed, "default": {"conditions": [], "points": link.pop("base")}}
    return document | parts | {"link": {key: value for key, value in link.items() if value is not None}}


def _number_rule(rule: dict[str, Any]) -> dict[str, Any]:
    mean, *interval = rule["expected"] or [None]
    evidence = {"counts": [rule["support"]], "expected_precision": mean, "interval": interval or None}
    known = {"evidence": None if rule["support"] is None else evidence, "points": [rule["points"]]}
    return {"conditions": rule["conditions"], "pinned": rule["pinned"], **known}


def model_of_release_1(state: dict[str, Any]) -> Model:
    """Takes the parts of the model out of an estimator's pickled attributes."""
    columns: Columns = "named" if "feature_names_in_" in state else "positional"
    columns = columns if state.pop("_knows_training_data", True) else "partial"
    attributes = state.pop("attributes_")
    if "rule_list_" in state:
        old = state.pop("rule_list_")
        weights = getattr(old, "class_weights", None)
        link = Labels(class_weights=weights and list(map(float, weights)))
        predictor = Predictor(old.rules, old.default, link, old.classes)
    else:
        old, classes = state.pop("_ensemble"), tuple(map(plain_value, state["classes_"]))
        shares = dict(
            zip((own.name for own in attributes), state.pop("feature_importances_").tolist(), strict=True)
        )
        arrays = old.labels, old.votes, old.counts, old.expected
        curve = [Stage(**point) for point in state.pop("learning_curve_").to_dict("records")]
        rules = PackedRules(Bodies(old.conditions, old.bodies), *arrays, classes, shares)
        predictor = Predictor(
            rules, Rule((), points=tuple(old.base.tolist())), Votes(learning_curve=curve), classes
        )
    return Model(predictor, state.pop("target_name_"), attributes, columns)
