"""Builds a component from its spec.

A spec is a registered name such as "laplace", a mapping such as `{"use": "m_estimate", "m": 2}`, or the component
itself. Settings may hold further specs, as a learner's `heuristic` does.
"""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rulewright.errors import ConfigError, RulewrightError
from rulewright.heuristics import Heuristic
from rulewright.hooks.parameters import Component, Parameters, check_settings
from rulewright.hooks.registry import Registration, installed
from rulewright.hooks.specs import REQUIRED_METHODS
from rulewright.literals import Value

#: A mapping from names to values. With a component's name under "use", it is a spec.
Settings = dict[str, Any]

#: JSON has only text as keys, so any other mapping is stored as a list of pairs under this key.
_PAIRS = "pairs"


def build(kind: str, spec: Any) -> Any:
    """Build a component of an installed plugin.

    Parameters
    ----------
    kind : str
        One of "heuristic", "refiner", "searcher", "loss", "outcome", "precision_estimator", "learner", "dataset",
        "study", "format" and "export".
    spec : str, mapping or object
        A registered name, a mapping with that name under "use" and the settings beside it, or a component that is
        already built.

    Returns
    -------
    object
        The component. A heuristic comes as a `rulewright.heuristics.Heuristic`.

    Raises
    ------
    ConfigError
        If the name is unknown, a setting is wrong, or the result is not a component of this kind.

    Examples
    --------
    >>> build("heuristic", {"use": "m_estimate", "m": 2}).name
    'm_estimate(m=2)'
    """
    return ComponentBuilder().build(kind, spec)


def build_all(kind: str, specs: Any) -> list[Any]:
    """Build a list of components, as `build` does, from a list of specs or from a single one."""
    return list(ComponentBuilder().build_parameter(Component(kind, many=True), specs))


def is_built(kind: str, component: Any) -> bool:
    """Tell whether this object can serve as a component of the kind as it is."""
    return not inspect.isclass(component) and hasattr(component, REQUIRED_METHODS[kind])


@contextmanager
def under(*keys: str | int) -> Iterator[None]:
    """Put `keys` before those of any `ConfigError` from this block, so that the error can be given its line."""
    try:
        yield
    except ConfigError as error:
        error.keys = (*keys, *error.keys)
        raise


def describe(spec: Any) -> str:
    """Give a short name for a spec or a setting, such as `m_estimate(m=2)`."""
    if isinstance(spec, Mapping) and "use" in spec:
        settings = ", ".join(f"{key}={describe(value)}" for key, value in spec.items() if key != "use")
        return f"{spec['use']}({settings})" if settings else str(spec["use"])
    if isinstance(spec, list | tuple):
        return f"[{', '.join(map(describe, spec))}]"
    if isinstance(spec, Heuristic):
        return spec.name
    if isinstance(spec, partial):
        return describe({"use": describe(spec.func), **spec.keywords})
    if repr(spec) == object.__repr__(spec):  # that holds an address, which differs from run to run
        fields = getattr(spec, "__dict__", {}).items()
        numbers = {name: value for name, value in fields if isinstance(value, int | float)}
        return describe({"use": type(spec).__name__, **numbers})
    return str(getattr(spec, "__name__", spec))


def plain_setting(value: Any) -> Any:
    """Turn a setting into JSON data. Of an object such as a function, only the name is kept."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return {key: plain_setting(item) for key, item in value.items()}
        return {_PAIRS: plain_setting(list(value.items()))}
    if isinstance(value, list | tuple):
        return list(map(plain_setting, value))
    if isinstance(value, np.random.RandomState | np.random.Generator | None):
        return None
    return value if isinstance(value, Value) else describe(value)


def restored_setting(value: Any) -> Any:
    """Undo `plain_setting` as far as possible, which is for a mapping whose keys are not text."""
    if isinstance(value, dict) and list(value) == [_PAIRS] and isinstance(value[_PAIRS], list):
        return dict(value[_PAIRS])
    return value


class ComponentBuilder:
    """Checks specs and builds their components.

    It knows only registered names and imports nothing, because a spec may come from a model file. The app has
    subclasses that also import the user's code and expand the lists of an experiment.
    """

    def build(self, kind: str, spec: Any) -> Any:
        """Build one component, as the function `build` does."""
        if isinstance(spec, str | Path):
            spec = self.as_mapping(kind, spec)
        if isinstance(spec, Mapping):
            component = self._build_from_mapping(kind, dict(spec))
        elif is_built(kind, spec):
            component = spec
        else:
            raise ConfigError(f"expected the name of a {kind}, not {spec!r:.80}.")
        return Heuristic.of(component, describe(spec)) if kind == "heuristic" else component

    def find(self, kind: str, name: str) -> Registration:
        """Look up the factory of this name."""
        if ":" in name and name not in installed().components(kind):
            raise ConfigError(
                f"unknown {kind} {name!r}. Only an experiment file or the command line can import one as "
                "module:name. In Python, pass the object itself."
            )
        return installed().find(kind, name)

    def as_mapping(self, kind: str, name: str | Path) -> Settings:
        """Turn a bare name into a mapping. A file's name stands for the factory that declares its `file_suffix`."""
        name = str(name)
        for registered_name, factory in installed().factories(kind).items():
            suffix = getattr(factory, "file_suffix", None)
            if suffix and name.lower().endswith(suffix):
                return {"use": registered_name, "path": name}
        return {"use": name}

    def build_parameter(self, component: Component, value: Any) -> Any:
        """Build the value of a parameter that takes a component, or a list of them."""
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

    def prepare_settings(self, registration: Registration, settings: Settings) -> Settings:
        """Check the user's settings, and give them as the factory should get them."""
        return self.prepare(
            f"the {registration.kind} {registration.name!r}", registration.parameters, settings
        )

    def prepare(self, owner: str, parameters: Parameters, settings: Settings) -> Settings:
        """Do as `check_settings` does, and also check and prepare the settings that name files or components."""
        settings = check_settings(owner, parameters, settings)
        for name, value in settings.items():
            parameter = parameters.get(name)
            if isinstance(value, Path):
                settings[name] = self.prepare_path(value.expanduser())
            elif parameter and parameter.component and not (value is None and parameter.default is None):
                if value in parameter.component.besides:
                    continue
                with under(name):
                    settings[name] = self.prepare_nested(parameter.component, value, name)
        return settings

    def prepare_path(self, path: Path) -> Path:
        """Give the path that a factory gets for a setting that names a file."""
        return path

    def prepare_nested(self, component: Component, spec: Any, name: str) -> Any:
        """Give what a factory gets for its parameter `name`, which takes a component.

        The spec is built only to check it. The factory gets the spec, which a model file can store.
        """
        self.build_parameter(component, spec)
        return spec

    def _build_from_mapping(self, kind: str, settings: Settings) -> Any:
        name = settings.pop("use", None)
        if not isinstance(name, str):
            raise ConfigError(
                f"a {kind} needs the key 'use' with its name, and its parameters beside that, "
                "as in {use: NAME, PARAMETER: VALUE}. In Python, give an object of your own as it is."
            )
        with under("use"):
            registration = self.find(kind, name)
        component = _call_factory(registration, self.prepare_settings(registration, settings))
        if not is_built(kind, component):
            origin = f", in the plugin {registration.owner}," if registration.owner.version else ""
            raise ConfigError(
                f"the factory of {name!r}{origin} gave no {kind}, but a {type(component).__name__}."
            )
        return component


def _call_factory(registration: Registration, settings: Settings) -> Any:
    factory = registration.factory
    if registration.n_call_arguments:
        return partial(factory, **settings) if settings else factory
    try:
        component = factory(**settings)
    except ConfigError:
        raise
    except RulewrightError as error:
        raise ConfigError(str(error)) from error
    except Exception as error:
        raise ConfigError(
            f"the {registration.kind} {registration.name!r} could not be built: {type(error).__name__}: {error}"
        ) from error
    if hasattr(component, "check_parameters"):
        component.check_parameters()
    return component
