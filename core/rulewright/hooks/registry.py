"""Finds plugins through entry points, and their components by name."""

import inspect
from collections.abc import Mapping
from functools import cache, cached_property
from importlib import metadata
from typing import Any

import attrs
import pluggy

from rulewright.errors import ConfigError, RulewrightError, suggest, warn
from rulewright.hooks import specs
from rulewright.hooks.parameters import Parameters, parameters_of
from rulewright.hooks.specs import HOOKS, PROJECT, Factory

#: For these kinds, a plugin may register either the function with these four arguments or a factory of it.
FORMULA_ARGUMENTS = {"heuristic": "p, n, P, N", "searcher": "start, space, heuristic, rng"}
_N_FORMULA_ARGUMENTS = 4


def is_formula(function: Factory) -> bool:
    """Tell whether this needs four arguments, and so is a heuristic or a searcher and not a factory of one."""
    if inspect.isclass(function):
        return False
    n_required = sum(
        parameter.default is parameter.empty and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        for parameter in inspect.signature(function).parameters.values()
    )
    return n_required == _N_FORMULA_ARGUMENTS


@attrs.frozen
class Owner:
    """The plugin that a component came from, with the name and version of its package where those are known."""

    plugin: str
    package: str = ""
    version: str = ""

    def __str__(self) -> str:
        return f"{self.plugin!r} ({self.package} {self.version})"


@attrs.frozen(eq=False)
class Registration:
    """The factory that a plugin offers under one name, for one kind of component."""

    name: str
    factory: Factory
    owner: Owner
    kind: str

    @cached_property
    def n_call_arguments(self) -> int:
        """The number of arguments before the settings, if `factory` is the component itself, and else 0."""
        if self.kind == "export":
            return 1
        if self.kind in FORMULA_ARGUMENTS and is_formula(self.factory):
            return _N_FORMULA_ARGUMENTS
        return 0

    @property
    def parameters(self) -> Parameters:
        """The settings that the component takes."""
        return parameters_of(self.factory, self.n_call_arguments)


class Registry:
    """The components of all installed plugins. Use the one instance that `installed` gives.

    A hook is called when its kind is first asked for. A broken plugin gives a warning, and is left out.
    """

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager(PROJECT)
        self._manager.add_hookspecs(specs)
        self._owners: dict[str, Owner] = {}
        # pluggy's loader stops at the first broken plugin, and skips a second one of the same name.
        for entry_point in sorted(metadata.entry_points(group=PROJECT)):
            self._load(entry_point)

    @cache  # noqa: B019 (the one registry lives as long as the process)
    def components(self, kind: str) -> dict[str, Registration]:
        """Give all components of a kind, such as "heuristic", by name."""
        # Each plugin's hook is called separately, so that a fault in one does not hide the others.
        registrations: dict[str, Registration] = {}
        for implementation in getattr(self._manager.hook, HOOKS[kind]).get_hookimpls():
            owner = self._owners[implementation.plugin_name]
            try:
                factories = implementation.function()
                _check_factories(factories)
            except (Exception, SystemExit) as error:
                warn(f"{HOOKS[kind]} of the plugin {owner} is broken: {type(error).__name__}: {error}")
                continue
            for name, factory in factories.items():
                if name in registrations:
                    raise RulewrightError(
                        f"The {kind} {name!r} is registered twice: by the plugin {registrations[name].owner} "
                        f"and by the plugin {owner}. Rename or uninstall one."
                    )
                registrations[name] = Registration(name, factory, owner, kind)
        return registrations

    def factories(self, kind: str) -> dict[str, Any]:
        """Give the factories of all components of a kind, by name."""
        return {name: registration.factory for name, registration in self.components(kind).items()}

    def find(self, kind: str, name: str) -> Registration:
        """Give the component of this kind and name, or raise a `ConfigError` that suggests another name."""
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

    def _load(self, entry_point: Any) -> None:
        """Import and register a plugin, and warn of hooks that it got wrong."""
        owner = Owner(entry_point.name, entry_point.dist.name, entry_point.dist.version)
        unique_name = str(len(self._owners))
        self._owners[unique_name] = owner
        try:
            plugin = entry_point.load()
            self._manager.register(plugin, unique_name)
        except (Exception, SystemExit) as error:
            warn(f"The plugin {owner} is broken and was left out: {type(error).__name__}: {error}")
            return
        implemented = {caller.name for caller in self._manager.get_hookcallers(plugin) or []}
        for hook in set(HOOKS.values()) - implemented:
            if inspect.isroutine(getattr(plugin, hook, None)):
                warn(f"The plugin {owner} has a function {hook}, but it lacks @hookimpl and is not used.")
        for hook in sorted(implemented):
            if not hasattr(specs, hook):
                warn(
                    f"The plugin {owner} implements the unknown hook {hook!r}. {suggest(hook, HOOKS.values())}"
                )


def _check_factories(factories: object) -> None:
    if not isinstance(factories, Mapping) or not all(
        isinstance(name, str) and callable(factory) for name, factory in factories.items()
    ):
        raise TypeError("it must return a mapping from names to factories")


@cache
def installed() -> Registry:
    """Give the registry of all installed plugins, which are imported on the first call."""
    return Registry()
