"""Checks a component's settings against the signature and annotations of its factory."""

import inspect
import os
import reprlib
import typing
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import attrs
import numpy as np
import pydantic
from annotated_types import Ge, Gt, Le, Lt

from rulewright.errors import ConfigError, suggest

Count = Annotated[int, Ge(1), Le(10**9)]
Bins = Annotated[int, Ge(2), Le(10**9)]
NonNegative = Annotated[float, Ge(0)]
Positive = Annotated[float, Gt(0)]
Share = Annotated[float, Ge(0), Le(1)]
OpenShare = Annotated[float, Gt(0), Lt(1)]
Seed = Annotated[int, Ge(0), Lt(2**32)]

#: A heuristic takes p, n, P, N, and a searcher start, space, heuristic, rng.
FORMULA_ARGUMENTS = 4

_CONTEXT = ("length", "examples")
# pydantic's types, in the words of an experiment file.
_WISHES = {
    "bool_type": "true or false",
    "int_type": "an integer",
    "string_type": "text",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "a mapping",
}
_STRICT = pydantic.ConfigDict(strict=True, arbitrary_types_allowed=True, allow_inf_nan=False)


@attrs.frozen
class Component:
    """Annotates a parameter that takes a component of this kind, or with `many` a list of them."""

    kind: str
    many: bool = False


HeuristicSpec = Annotated[Any, Component("heuristic")]
HeuristicSpecs = Annotated[Any, Component("heuristic", many=True)]
LossSpec = Annotated[Any, Component("loss")]
RefinerSpecs = Annotated[Any, Component("refiner", many=True)]
SearcherSpec = Annotated[Any, Component("searcher")]


@attrs.frozen
class Parameter:
    name: str
    default: Any
    component: Component | None
    takes_path: bool
    validator: pydantic.TypeAdapter[Any] | None

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    def check(self, value: Any) -> Any:
        """`value` as the factory should get it."""
        if isinstance(value, np.generic):
            value = value.item()
        if self.takes_path and isinstance(value, str | os.PathLike):
            value = Path(value)
        if self.validator is None:
            return value
        problems = []
        for form in _forms(value):
            try:
                return self.validator.validate_python(form)
            except pydantic.ValidationError as error:
                problems.append(error)
        # The form that got furthest says most: of a list given for a tuple, which item is wrong.
        raise ConfigError(self._complaint(value, max(problems, key=_blames_an_item).errors()), (self.name,))

    def _complaint(self, value: Any, details: Sequence[Mapping[str, Any]]) -> str:
        subject = self.name
        if inner := [detail for detail in details if _is_about_an_item(detail, value)]:
            value = inner[0]["input"]
            details = [detail for detail in inner if detail["input"] is value]
            subject = f"each value in {self.name}"
        if any(detail["type"] == "too_short" for detail in details):
            return f"{subject} needs at least one entry."
        wishes = dict.fromkeys(_WISHES.get(detail["type"]) or _wish(detail["msg"]) for detail in details)
        wish = "a path" if self.takes_path else " or ".join(wishes)
        return f"{subject} should be {wish}, not {reprlib.repr(value)}.{_hint(value, wish)}"


def _is_about_an_item(detail: Mapping[str, Any], value: Any) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return any(detail["input"] is item or _is_about_an_item(detail, item) for item in items)


def _blames_an_item(error: pydantic.ValidationError) -> bool:
    return any(detail["loc"] for detail in error.errors())


def _wish(message: str) -> str:
    return message.removeprefix("Input should be ").replace("valid ", "")


def _hint(value: Any, wish: str) -> str:
    if isinstance(value, int | float) and wish.startswith(("text", "a path")) and "mapping" not in wish:
        return " If text is meant, put it in quotes."
    if isinstance(value, str) and value == "None":
        return " For no value, write null."
    return ""


def _forms(value: Any) -> list[Any]:
    """YAML has lists where Python has tuples, and either will do for the other."""
    return [value, list(value), tuple(value)] if isinstance(value, list | tuple) else [value]


def is_formula(factory: Callable[..., Any]) -> bool:
    """Whether this takes four arguments, as a heuristic or a searcher does, and so is no factory of one."""
    if inspect.isclass(factory):
        return False
    required = [p for p in inspect.signature(factory).parameters.values() if p.default is p.empty]
    return sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in required) == FORMULA_ARGUMENTS


def parameters_of(factory: Callable[..., Any], given: int = 0) -> dict[str, Parameter]:
    """The settings that a factory takes after the first `given` arguments. The key "**" says that it takes any."""
    return (_cached_parameters if isinstance(factory, Hashable) else _read_parameters)(factory, given)


def _read_parameters(factory: Callable[..., Any], given: int) -> dict[str, Parameter]:
    declared = list(inspect.signature(factory).parameters.values())
    if given:
        declared = [parameter for parameter in declared[given:] if parameter.name not in _CONTEXT]
    try:
        function = factory.__init__ if inspect.isclass(factory) else factory
        hints = typing.get_type_hints(function, include_extras=True)
    except (NameError, TypeError):  # annotations that only a type checker can resolve
        hints = {}
    parameters = {}
    for parameter in declared:
        if parameter.kind is parameter.VAR_KEYWORD:
            parameters["**"] = _parameter("**", None, Any)
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            hint = hints.get(parameter.name, Any)
            parameters[parameter.name] = _parameter(parameter.name, parameter.default, hint)
    return parameters


_cached_parameters = lru_cache(maxsize=512)(_read_parameters)


def _parameter(name: str, default: Any, hint: Any) -> Parameter:
    component = next((m for m in getattr(hint, "__metadata__", ()) if isinstance(m, Component)), None)
    try:
        unchecked = hint is Any or (component and len(hint.__metadata__) == 1)
        validator = None if unchecked else pydantic.TypeAdapter(hint, config=_STRICT)
    except pydantic.PydanticUserError:  # a type that pydantic cannot check is the factory's own business
        validator = None
    return Parameter(name, default, component, Path in (hint, *typing.get_args(hint)), validator)


def check_settings(
    owner: str, parameters: Mapping[str, Parameter], settings: Mapping[Any, Any]
) -> dict[str, Any]:
    """The settings, once every name is known, every value fits and nothing required is absent."""
    checked = {}
    for name, value in settings.items():
        if name in parameters:
            checked[name] = parameters[name].check(value)
        elif "**" in parameters and isinstance(name, str):
            checked[name] = value
        else:
            raise ConfigError(f"{owner} has no parameter {name!r}. {suggest(name, parameters)}", (name,))
    for parameter in parameters.values():
        if parameter.required and parameter.name not in settings:
            raise ConfigError(f"{owner} needs the parameter {parameter.name!r}.")
    return checked
