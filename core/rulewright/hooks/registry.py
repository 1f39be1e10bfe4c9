"""Finds plugins through entry points, and their components by name."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from importlib import metadata
from typing import Any

import attrs
import pluggy

from rulewright.errors import ConfigError, RulewrightError, suggest, warn
from rulewright.hooks import specs
from rulewright.hooks.parameters import FORMULA_ARGUMENTS, Parameter, is_formula, parameters_of

HOOKS = {
    "heuristic": "rulewright_heuristics",
    "refiner": "rulewright_refiners",
    "searcher": "rulewright_searchers",
    "loss": "rulewright_losses",
    "outcome": "rulewright_outcomes",
    "precision_estimator": "rulewright_precision_estimators",
    "learner": "rulewright_learners",
    "dataset": "rulewright_datasets",
    "study": "rulewright_studies",
    "format": "rulewright_formats",
    "export": "rulewright_exports",
}


@attrs.frozen
class Owner:
    """The plugin that a component came from."""

    plugin: str
    package: str
    version: str

    def __str__(self) -> str:
        return f"{self.plugin!r} ({self.package} {self.version})"


@attrs.frozen(eq=False)
class Registration:
    name: str
    factory: Callable[..., Any]
    owner: Owner
    kind: str

    @cached_property
    def is_component(self) -> bool:
        """Whether the plugin registered the function itself, whose further parameters are its settings."""
        return self.kind == "export" or (self.kind in ("heuristic", "searcher") and is_formula(self.factory))

    @property
    def parameters(self) -> dict[str, Parameter]:
        arguments = 1 if self.kind == "export" else FORMULA_ARGUMENTS
        return parameters_of(self.factory, arguments if self.is_component else 0)


class Registry:
    """The components that some entry points offer. A hook runs when its kind is first asked for."""

    def __init__(self, entry_points: Iterable[metadata.EntryPoint]) -> None:
        self._manager = pluggy.PluginManager(specs.PROJECT)
        self._manager.add_hookspecs(specs)
        self._owners: dict[str, Owner] = {}
        self._components: dict[str, dict[str, Registration]] = {}
        # pluggy's own loader stops at the first broken plugin, and skips a second one of the same name.
        for entry_point in entry_points:
            self._load(entry_point)

    def components(self, kind: str) -> Mapping[str, Registration]:
        if kind not in self._components:
            self._components[kind] = self._collect(kind)
        return self._components[kind]

    def find(self, kind: str, name: str) -> Registration:
        components = self.components(kind)
        if name not in components:
            raise ConfigError(f"unknown {kind} {name!r}. {suggest(name, components)}")
        return components[name]

    def service(self, hook: str) -> Any:
        """Give what the engine offers core through this hook."""
        offered = getattr(self._manager.hook, hook)()
        if offered is None:
            raise RulewrightError(f"No installed plugin implements {hook}. Install rulewright again.")
        return offered

    def _load(self, entry_point: metadata.EntryPoint) -> None:
        package = entry_point.dist
        owner = Owner(entry_point.name, package.name if package else "", package.version if package else "")
        key = str(len(self._owners))
        self._owners[key] = owner
        try:
            plugin = entry_point.load()
            self._manager.register(plugin, key)
        except (Exception, SystemExit) as error:
            warn(f"The plugin {owner} is broken and was left out: {type(error).__name__}: {error}")
            return
        callers = self._manager.get_hookcallers(plugin) or []
        for hook in set(HOOKS.values()) - {caller.name for caller in callers}:
            if inspect.isroutine(getattr(plugin, hook, None)):
                warn(f"The plugin {owner} has a function {hook}, but it lacks @hookimpl and is not used.")
        for caller in callers:
            if not caller.has_spec():
                hint = suggest(caller.name, HOOKS.values())
                warn(f"The plugin {owner} implements the unknown hook {caller.name!r}. {hint}")

    def _collect(self, kind: str) -> dict[str, Registration]:
        found: dict[str, Registration] = {}
        for implementation in getattr(self._manager.hook, HOOKS[kind]).get_hookimpls():
            owner = self._owners[implementation.plugin_name]
            try:
                offered = _checked(implementation.function())
            except (Exception, SystemExit) as error:
                warn(f"{HOOKS[kind]} of the plugin {owner} is broken: {type(error).__name__}: {error}")
                continue
            for name, factory in offered.items():
                if name in found:
                    raise RulewrightError(
                        f"The {kind} {name!r} is registered twice: by the plugin {found[name].owner} "
                        f"and by the plugin {owner}. Rename or uninstall one."
                    )
                found[name] = Registration(name, factory, owner, kind)
        return found


def _checked(offered: object) -> specs.Factories:
    if not isinstance(offered, Mapping) or not all(
        isinstance(name, str) and callable(factory) for name, factory in offered.items()
    ):
        raise TypeError("it must return a mapping from names to factories")
    return offered


@cache
def installed() -> Registry:
    """The registry of all installed plugins."""
    entry_points = metadata.entry_points(group=specs.PROJECT)
    return Registry(sorted(entry_points, key=lambda entry_point: (entry_point.name, entry_point.value)))
