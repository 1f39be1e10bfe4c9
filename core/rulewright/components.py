"""Builds a component from a name, a mapping such as `{"use": "m_estimate", "m": 2}`, or the object itself."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from rulewright.data import Value
from rulewright.errors import ConfigError, RulewrightError
from rulewright.heuristics import Heuristic
from rulewright.hooks import registry
from rulewright.hooks.parameters import Component, check_settings

_PAIRS = "pairs"  # marks a mapping whose keys are not text
_REQUIRED_METHOD = {
    "heuristic": "__call__",
    "refiner": "candidates",
    "searcher": "__call__",
    "loss": "derivatives",
    "outcome": "row_inputs",
    "precision_estimator": "estimate",
    "learner": "fit",
    "dataset": "members",
    "study": "run",
    "format": "read",
    "export": "__call__",
}


def build(kind: str, spec: Any) -> Any:
    """The component of this kind that `spec` describes."""
    return ComponentBuilder().build(kind, spec)


def build_all(kind: str, specs: Any) -> list[Any]:
    """Like `build`, for a list of components or a single one."""
    return list(ComponentBuilder().build_parameter(Component(kind, many=True), specs))


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Places a `ConfigError` from this block below `keys`."""
    try:
        yield
    except ConfigError as error:
        error.keys = (*keys, *error.keys)
        raise


def describe(spec: Any) -> str:
    """A short name for a setting or a component, such as `m_estimate(m=2)`."""
    if isinstance(spec, Mapping) and "use" in spec:
        settings = ", ".join(f"{key}={describe(value)}" for key, value in spec.items() if key != "use")
        return f"{spec['use']}({settings})" if settings else str(spec["use"])
    if isinstance(spec, list | tuple):
        return "[" + ", ".join(map(describe, spec)) + "]"
    if isinstance(spec, Heuristic):
        return spec.name
    return str(getattr(spec, "__name__", spec))


def plain_setting(value: Any) -> Any:
    """A setting as JSON data. An object, such as a function, is kept by its name alone."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return {key: plain_setting(item) for key, item in value.items()}
        return {_PAIRS: plain_setting(list(value.items()))}
    if isinstance(value, list | tuple):
        return [plain_setting(item) for item in value]
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None
    return value if value is None or isinstance(value, Value) else describe(value)


def restored_setting(value: Any) -> Any:
    """The reverse of `plain_setting`, as far as there is one."""
    if isinstance(value, dict) and list(value) == [_PAIRS] and isinstance(value[_PAIRS], list):
        return dict(value[_PAIRS])
    return value


@attrs.define
class ComponentBuilder:
    """Builds components, and notes the files and plugins that they depend on.

    With `resolve`, a component gets its nested components as objects and not as names, so that a worker
    needs no registry to use it.

    It knows registered names alone and imports nothing, because a setting may come from a model file.
    """

    folder: Path = Path()
    defaults: Mapping[str, Any] = attrs.field(factory=dict)
    resolve: bool = False
    files: list[Path] = attrs.field(factory=list)
    used: list[registry.Registration] = attrs.field(factory=list)

    def build(self, kind: str, spec: Any) -> Any:
        if isinstance(spec, str | Path):
            spec = self.as_mapping(kind, spec)
        if not isinstance(spec, Mapping):
            return _accepted(kind, spec, describe(spec), f"expected the name of a {kind}, not {spec!r:.80}")
        if not isinstance(spec.get("use"), str):
            raise ConfigError(
                f"a {kind} needs the key 'use' with its name, and its parameters beside that, "
                "as in {use: NAME, PARAMETER: VALUE}."
            )
        with under("use"):
            registration = self.find(kind, spec["use"])
        self.used.append(registration)
        component = self._call(kind, registration, {key: spec[key] for key in spec if key != "use"})
        origin = f", in the plugin {registration.owner}," if registration.owner.version else ""
        complaint = f"the factory of {spec['use']!r}{origin} gave no {kind}, but a {type(component).__name__}"
        return _accepted(kind, component, describe(spec), complaint)

    def find(self, kind: str, name: str) -> registry.Registration:
        if ":" in name and name not in registry.installed().components(kind):
            raise ConfigError(
                f"unknown {kind} {name!r}. Only an experiment file or the command line can import one as "
                "module:name. In Python, pass the object itself."
            )
        return registry.installed().find(kind, name)

    @staticmethod
    def as_mapping(kind: str, name: str | Path) -> dict[str, str]:
        """A file's name stands for the factory that has its `file_suffix`, with the file as its `path`."""
        for registration in registry.installed().components(kind).values():
            suffix = getattr(registration.factory, "file_suffix", None)
            if suffix and str(name).lower().endswith(suffix):
                return {"use": registration.name, "path": str(name)}
        return {"use": str(name)}

    def build_parameter(self, component: Component, value: Any, name: str = "") -> Any:
        if not component.many:
            return self.build(component.kind, value)
        if not isinstance(value, list | tuple):
            return [self.build(component.kind, value)]
        if not value:
            raise ConfigError(f"at least one {component.kind} is needed.")
        built = []
        for index, spec in enumerate(value):
            with under(index):
                built.append(self.build(component.kind, spec))
        return built

    def _nested(self, component: Component, value: Any, name: str) -> Any:
        """Checks a nested component. Its name stays in its place, if the registry can build it from that."""
        start = len(self.used)
        with under(name):
            built = self.build_parameter(component, value, name)
        known = all(own.name in registry.installed().components(own.kind) for own in self.used[start:])
        return value if known and not self.resolve else built

    def _call(self, kind: str, registration: registry.Registration, given: dict[Any, Any]) -> Any:
        factory, owner = registration.factory, f"the {kind} {registration.name!r}"
        parameters = registration.parameters
        settings = check_settings(owner, parameters, given)
        if kind == "study":  # its lists of components have defaults too, which must be built
            settings = {p.name: p.default for p in parameters.values() if p.component} | settings
        for name, value in settings.items():
            parameter = parameters.get(name)
            if isinstance(value, Path):
                settings[name] = self.folder / value.expanduser()
                self.files.append(settings[name])
            elif parameter and parameter.component and not (value is None and parameter.default is None):
                settings[name] = self._nested(parameter.component, value, name)
        settings |= {name: value for name, value in self.defaults.items() if name in parameters}
        if registration.is_component:
            return partial(factory, **settings) if settings else factory
        try:
            component = factory(**settings)
        except ConfigError:
            raise
        except RulewrightError as error:
            raise ConfigError(str(error)) from error
        except Exception as error:
            raise ConfigError(f"{owner} could not be built: {type(error).__name__}: {error}") from error
        if hasattr(component, "check_parameters"):
            component.check_parameters()
        return component


def is_built(kind: str, component: Any) -> bool:
    """Whether this can serve as a component of the kind as it is."""
    return not inspect.isclass(component) and hasattr(component, _REQUIRED_METHOD[kind])


def _accepted(kind: str, component: Any, name: str, complaint: str) -> Any:
    if not is_built(kind, component):
        raise ConfigError(complaint + ".")
    return Heuristic.of(component, name) if kind == "heuristic" else component
