"""Brings model files of versions 1 and 2 into today's form.

Version 3 needs no step: version 4 only adds fields, and the absence of each means what version 3 did.
"""

from typing import Any

from rulewright.models.kinds import predictor_type


def migrate(document: dict[str, Any]) -> dict[str, Any]:
    """Give a model file's content in the current version. Raise a `ValueError` if an old one is damaged."""
    try:
        if document["version"] == 1:
            document = _from_version_1(document)
        return _from_version_2(dict(document)) if document["version"] < 3 else document
    except (KeyError, IndexError, AttributeError) as error:
        raise ValueError(f"a part of it is lacking or damaged: {error}") from error


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    kind = "ensemble" if "base" in document["model"] else "list"  # version 1 did not name its two kinds
    return {"kind": kind, "notes": [], "reading": {}, "rows": None, "gaps": {}} | document


def _from_version_2(document: dict[str, Any]) -> dict[str, Any]:
    stored = dict(document.pop("model"))
    reading = dict(document["reading"])
    tested = {name: {"gaps": share} for name, share in document.pop("gaps").items()}
    if percent_sizes := reading.pop("percent_sizes", None):
        reading["percent_columns"] = list(percent_sizes)
        for name, size in percent_sizes.items():
            if size and name in tested:
                tested[name]["sizes"] = [size] * 3
    document |= {
        "tested": tested,
        "score": None,
        "reading": reading,
        "positive": stored.pop("positive", None),
    }
    document |= predictor_type(document["kind"]).migrate(document, stored)
    return document | {"link": {key: value for key, value in stored.items() if value is not None}}
