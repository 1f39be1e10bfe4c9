"""Builds the components of an experiment file, and expands its lists into entries.

An item of a list is a spec with up to four more keys: `label`; `grid`, which makes an entry for each combination
of values; `tune`, whose combinations are the candidates of one learner; and `test`, the test set of a data set.
"""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rulewright.components import Settings, describe, plain_setting, under
from rulewright.errors import ConfigError, KeyPath
from rulewright.experiment import Entry, Listed
from rulewright.hooks.parameters import Component
from rulewright.hooks.registry import Registration
from rulewright_app.importing import ImportingBuilder

MAX_ENTRIES = 10_000

#: The settings of a data set that its name already tells.
_NAMING_KEYS = ("name", "path", "group")


class ExperimentBuilder(ImportingBuilder):
    """Builds a study with all its components, and notes what the experiment depends on.

    Parameters
    ----------
    folder : Path
        The folder of the experiment file. Paths and modules are looked for there.
    data_dir : Path or None
        The value of --data-dir, which goes to each component that has this parameter.

    Attributes
    ----------
    used : list of Registration
        The factories that were called.
    files : list of Path
        The files that settings name.
    dataset_lists : list of list of Entry
        The study's lists of data sets. They are the very lists that the study holds.
    tuned : list of Entry
        The learners that are to be tuned.
    resolved : dict
        For each list and each label in it, the entry's settings with the defaults filled in.
    """

    def __init__(self, folder: Path, data_dir: Path | None) -> None:
        super().__init__(folder)
        self._data_dir = data_dir
        self.used: list[Registration] = []
        self.files: list[Path] = []
        self.dataset_lists: list[list[Entry]] = []
        self.tuned: list[Entry] = []
        self.resolved: Settings = {}

    def prepare_settings(self, registration: Registration, settings: Settings) -> Settings:
        """Check the settings. A study also gets those of its default components built."""
        self.used.append(registration)
        parameters = registration.parameters
        if registration.kind == "study":
            defaults = {
                name: parameter.default
                for name, parameter in parameters.items()
                if parameter.component and not parameter.required
            }
            settings = defaults | settings
        settings = super().prepare_settings(registration, settings)
        if self._data_dir and "data_dir" in parameters:
            settings["data_dir"] = self._data_dir
        return settings

    def prepare_path(self, path: Path) -> Path:
        """Take a path as relative to the experiment file."""
        path = self.folder / path
        self.files.append(path)
        return path

    def prepare_nested(self, component: Component, spec: Any, name: str) -> Any:
        """Give the built component and not its spec, so that a worker needs no registry to use it."""
        if isinstance(component, Listed):
            return self._build_list(component.kind, spec, name)
        return self.build_parameter(component, spec)

    def _build_list(self, kind: str, items: Any, list_name: str) -> list[Entry]:
        if not isinstance(items, list | tuple):
            items = [items]
        if sum(map(_count_combinations, items)) > MAX_ENTRIES:
            raise ConfigError(f"the grids expand to more than the limit of {MAX_ENTRIES:,} entries.")
        entries = []
        resolved = self.resolved[list_name] = {}
        for index, item in enumerate(items):
            with under(index):
                for entry in self._expand(kind, item, (list_name, index)):
                    if entry.label in resolved:
                        raise ConfigError(f"two entries are called {entry.label!r}. Give one a `label`.")
                    resolved[entry.label] = self._with_defaults(kind, entry.spec)
                    entries.append(entry)
        self.tuned += [entry for entry in entries if entry.candidates]
        if kind == "dataset":
            self.dataset_lists.append(entries)
        return entries

    def _expand(self, kind: str, item: Any, keys: KeyPath) -> Iterator[Entry]:
        """Give an entry for each point of the item's grid, and for each member of a group of data sets."""
        if not isinstance(item, str | dict):
            raise ConfigError(f"expected the name of a {kind}, or {{use: NAME, ...}}, not {item!r:.80}.")
        fixed = dict(item) if isinstance(item, dict) else self.as_mapping(kind, item)
        label = fixed.pop("label", None)
        grid = fixed.pop("grid", {})
        test_spec = fixed.pop("test", None) if kind == "dataset" else None
        if label is not None and not (isinstance(label, str) and label.strip()):
            raise ConfigError(f"a label is text, not {label!r}. Put it in quotes.", ("label",))
        for point in _grid_points("grid", grid, fixed):
            spec = fixed | point
            with _pointing_into("grid", grid, point):
                candidates = self._build_candidates(spec, keys) if kind == "learner" else []
                component = candidates[0].component if candidates else self._build_or_suggest_grid(kind, spec)
            members = component.members() if kind == "dataset" else [component]
            test_set = None if test_spec is None else self._build_test_set(test_spec, spec)
            for member in members:
                if label is not None and len(members) == 1:
                    name = describe({"use": label} | point)
                else:
                    name = _default_label(kind, label, spec, point, member)
                yield Entry(name, member, spec, keys, test_set, candidates)

    def _build_or_suggest_grid(self, kind: str, spec: Settings) -> Any:
        """Build a component. If a parameter that takes one value was given a list, the error points to `grid`."""
        try:
            return self.build(kind, spec)
        except ConfigError as error:
            key = str(error.keys[0]) if len(error.keys) == 1 else ""
            values = spec.get(key)
            if not isinstance(values, list) or len(values) < 2:
                raise
            try:
                self.build(kind, spec | {key: values[0]})
            except ConfigError:
                raise error from None
            raise ConfigError(f"{error} To try each, write grid: {{{key}: [...]}}.", error.keys) from error

    def _build_candidates(self, spec: Settings, keys: KeyPath) -> list[Entry]:
        """Build a learner for each combination under `tune`, unless that is a parameter of the learner itself."""
        if "tune" not in spec or not isinstance(spec.get("use"), str):
            return []
        with under("use"):
            if "tune" in self.find("learner", spec["use"]).parameters:
                return []
        fixed = dict(spec)
        grid = fixed.pop("tune")
        if grid == {}:
            raise ConfigError("tune needs a parameter and its values, as in {m: [1, 2]}.", ("tune",))
        candidates = []
        for point in _grid_points("tune", grid, fixed):
            with _pointing_into("tune", grid, point):
                learner = self.build("learner", fixed | point)
            label = ", ".join(f"{key}={describe(value)}" for key, value in point.items())
            candidates.append(Entry(label, learner, point, keys))
        return candidates

    def _build_test_set(self, spec: Any, training_spec: Settings) -> Any:
        if isinstance(spec, str) and "path" in training_spec:  # the same settings with another file
            spec = training_spec | {"path": spec}
        with under("test"):
            return self.build("dataset", spec)

    def _with_defaults(self, kind: str, spec: Any) -> Settings:
        defaults = {
            name: plain_setting(parameter.default)
            for name, parameter in self.find(kind, spec["use"]).parameters.items()
            if name not in ("**", "random_state")  # a study sets the seed of each fit
        }
        return {"use": spec["use"], **defaults, **spec}


def _count_combinations(item: Any) -> int:
    """Count the components that an item stands for, before its form has been checked."""
    if not isinstance(item, dict):
        return 1
    grids = [grid for grid in (item.get("grid"), item.get("tune")) if isinstance(grid, dict)]
    return math.prod(len(values) for grid in grids for values in grid.values() if isinstance(values, list))


def _grid_points(section: str, grid: Any, fixed: Settings) -> list[Settings]:
    """Check the mapping under the key `section`, and list its combinations. `fixed` stands beside it."""
    if not isinstance(grid, dict):
        raise ConfigError(f"{section} maps parameters to lists, as in {{m: [1, 2]}}.", (section,))
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise ConfigError(f"{section} needs a list of values for {key!r}.", (section, key))
        if key in fixed:
            raise ConfigError(f"{key!r} is given both under {section} and beside it.", (section, key))
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


@contextmanager
def _pointing_into(section: str, grid: Any, point: Any) -> Iterator[None]:
    """Make an error about a setting of this point lead to that value in the grid."""
    try:
        yield
    except ConfigError as error:
        if error.keys and error.keys[0] in point:
            key, *inner_keys = error.keys
            index = next(index for index, value in enumerate(grid[key]) if value is point[key])
            error.keys = (section, key, index, *inner_keys)
        raise


def _default_label(
    kind: str, group_label: str | None, spec: Settings, point: Settings, component: Any
) -> str:
    """Name an entry that has no label to itself: a stored data set by its name, and anything else by its spec."""
    if kind == "dataset" and not component.generated and hasattr(component, "name"):
        name = f"{group_label}: {component.name}" if group_label else component.name
        varied = {key: point[key] for key in point if key not in _NAMING_KEYS}
        return describe({"use": name} | varied)
    if kind == "learner" and isinstance(spec.get("tune"), dict):
        return describe(spec | {"tune": list(spec["tune"])})
    return describe(spec)
