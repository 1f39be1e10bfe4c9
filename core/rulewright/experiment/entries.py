"""The labelled lists that a study gets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import attrs

from rulewright.errors import KeyPath
from rulewright.hooks.parameters import Component


@attrs.define(eq=False)
class Entry:
    """One built component of a list. A data set may have a `test` set of its own.

    A learner that is to be tuned has `candidates`: entries whose `spec` holds the settings that differ.
    """

    label: str
    component: Any
    spec: Mapping[str, Any]
    keys: KeyPath
    test: Any = None
    candidates: Sequence[Entry] = ()


@attrs.frozen
class Listed(Component):
    """Marks a parameter of a study as a list of entries."""


#: Annotations for a study's parameters. The study gets a list of entries, made from the file or from the default.
Datasets = Annotated[Sequence[Any], Listed("dataset")]
Learners = Annotated[Sequence[Any], Listed("learner")]
Heuristics = Annotated[Sequence[Any], Listed("heuristic")]
