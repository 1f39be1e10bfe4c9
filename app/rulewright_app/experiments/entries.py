"""Builds the lists of an experiment file, with their grids expanded."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import attrs

from rulewright.components import describe, plain_setting, under
from rulewright.errors import ConfigError, KeyPath
from rulewright.experiment import Entry, Listed
from rulewright.hooks.parameters import Component
from rulewright.hooks.registry import Registration
from rulewright_app.importing import ImportingBuilder

MAX_ENTRIES = 10_000


@attrs.define
class ExperimentBuilder(ImportingBuilder):
    """Also builds the lists of entries, and keeps those of data sets."""

    dataset_lists: list[list[Entry]] = attrs.field(factory=list)
    tuned: list[Entry] = attrs.field(factory=list)
    resolved: dict[str, dict[str, Any]] = attrs.field(factory=dict)

    def build_parameter(self, component: Component, value: Any, name: str = "") -> Any:
        if not isinstance(component, Listed):
            return super().build_parameter(component, value, name)
        items = list(value) if isinstance(value, list | tuple) else [value]
        if sum(map(_grid_size, items)) > MAX_ENTRIES:
            raise ConfigError(f"the grids expand to more than the limit of {MAX_ENTRIES:,} entries.")
        entries: dict[str, Entry] = {}
        for index, item in enumerate(items):
            with under(index):
                for entry in self._expand(component.kind, item, (name, index)):
                    if entries.setdefault(entry.label, entry) is not entry:
                        raise ConfigError(f"two entries are called {entry.label!r}. Give one a `label`.")
        listed = list(entries.values())
        self.resolved[name] = {
            entry.label: _with_defaults(self.find(component.kind, entry.spec["use"]), entry.spec)
            for entry in listed
        }
        if component.kind == "dataset":
            self.dataset_lists.append(listed)
        return listed

    def _expand(self, kind: str, item: Any, keys: KeyPath) -> Iterator[Entry]:
        if not isinstance(item, str | dict):
            raise ConfigError(f"expected the name of a {kind}, or {{use: NAME, ...}}, not {item!r:.80}.")
        fixed: dict[str, Any] = dict(item) if isinstance(item, dict) else dict(self.as_mapping(kind, item))
        label, grid = fixed.pop("label", None), fixed.pop("grid", {})
        test = fixed.pop("test", None) if kind == "dataset" else None
        if label is not None and not (isinstance(label, str) and label.strip()):
            raise ConfigError(f"a label is text, not {label!r}. Put it in quotes.", ("label",))
        _check_grid("grid", grid, fixed)
        for point in _points(grid):
            spec = fixed | point
            with _placed_in("grid", grid, point):
                candidates = self._candidates(spec, keys) if kind == "learner" and "tune" in spec else []
                component = candidates[0].component if candidates else self._build_entry(kind, spec)
            members = component.members() if kind == "dataset" else [component]
            with under("test"):
                test_set = None if test is None else self.build(kind, _test_spec(test, spec))
            for member in members:
                name = _label(kind, label, spec, point, member, len(members))
                entry = Entry(name, member, spec, keys, test_set, candidates)
                if candidates:
                    self.tuned.append(entry)
                yield entry

    def _build_entry(self, kind: str, spec: dict[str, Any]) -> Any:
        """Points to `grid` where a parameter was given several values, and takes one."""
        try:
            return self.build(kind, spec)
        except ConfigError as error:
            key = str(error.keys[0]) if len(error.keys) == 1 else ""
            if not isinstance(spec.get(key), list) or len(spec[key]) < 2:
                raise
            try:
                self.build(kind, spec | {key: spec[key][0]})
            except ConfigError:
                raise error from None
            raise ConfigError(f"{error} To try each, write grid: {{{key}: [...]}}.", error.keys) from error

    def _candidates(self, spec: dict[str, Any], keys: KeyPath) -> list[Entry]:
        """A learner for each combination under `tune`, unless that is a parameter of the learner itself."""
        with under("use"):
            if not isinstance(spec.get("use"), str) or "tune" in self.find("learner", spec["use"]).parameters:
                return []
        fixed = {key: value for key, value in spec.items() if key != "tune"}
        _check_grid("tune", spec["tune"], fixed)
        if not spec["tune"]:
            raise ConfigError("tune needs a parameter and its values, as in {m: [1, 2]}.", ("tune",))
        candidates = []
        for point in _points(spec["tune"]):
            with _placed_in("tune", spec["tune"], point):
                learner = self.build("learner", fixed | point)
            label = ", ".join(f"{key}={describe(value)}" for key, value in point.items())
            candidates.append(Entry(label, learner, point, keys))
        return candidates


def _points(grid: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


@contextmanager
def _placed_in(name: str, grid: dict[str, list[Any]], point: dict[str, Any]) -> Iterator[None]:
    """Makes an error about a value of the grid point to that value."""
    try:
        yield
    except ConfigError as error:
        if error.keys and (key := error.keys[0]) in point:
            index = next(index for index, value in enumerate(grid[str(key)]) if value is point[str(key)])
            error.keys = (name, key, index, *error.keys[1:])
        raise


def _label(
    kind: str, label: str | None, spec: dict[str, Any], point: dict[str, Any], member: Any, group: int
) -> str:
    if label is not None and group == 1:
        return describe({"use": label} | point)
    if kind == "dataset" and not member.generated and hasattr(member, "name"):
        name = member.name if label is None else f"{label}: {member.name}"
        return describe(
            {"use": name} | {key: point[key] for key in point if key not in ("name", "path", "group")}
        )
    if kind == "learner" and isinstance(spec.get("tune"), dict):
        return describe(spec | {"tune": list(spec["tune"])})
    return describe(spec)


def _with_defaults(registration: Registration, spec: Mapping[str, Any]) -> dict[str, Any]:
    parameters = registration.parameters.values()
    # A study sets each fit's seed.
    defaults = {p.name: plain_setting(p.default) for p in parameters if p.name not in ("**", "random_state")}
    return {"use": spec["use"]} | defaults | dict(spec)


def _test_spec(test: Any, training: dict[str, Any]) -> Any:
    """A bare path stands for the same settings with another file."""
    return training | {"path": test} if isinstance(test, str) and "path" in training else test


def _grid_size(item: Any) -> int:
    grids = [item.get("grid"), item.get("tune")] if isinstance(item, dict) else []
    lists = [values for grid in grids if isinstance(grid, dict) for values in grid.values()]
    return math.prod(len(values) for values in lists if isinstance(values, list))


def _check_grid(name: str, grid: Any, fixed: dict[str, Any]) -> None:
    if not isinstance(grid, dict):
        raise ConfigError(f"{name} maps parameters to lists, as in {{m: [1, 2]}}.", (name,))
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise ConfigError(f"{name} needs a list of values for {key!r}.", (name, key))
        if key in fixed:
            raise ConfigError(f"{key!r} is given both under {name} and beside it.", (name, key))
