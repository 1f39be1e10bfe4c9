"""Checks a component's settings against the signature and annotations of its factory.

pydantic does the checking. This module adds the annotations that factories share, and words the complaints for
someone who writes an experiment file.
"""

import inspect
import os
import reprlib
import typing
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import attrs
import numpy as np
import pydantic
from annotated_types import Ge, Gt, Le, Lt

from rulewright.errors import ConfigError, suggest
from rulewright.hooks.specs import Factory

Count = Annotated[int, Ge(1), Le(10**9)]
Bins = Annotated[int, Ge(2), Le(10**9)]
NonNegative = Annotated[float, Ge(0)]
Positive = Annotated[float, Gt(0)]
Share = Annotated[float, Ge(0), Le(1)]
OpenShare = Annotated[float, Gt(0), Lt(1)]
Seed = Annotated[int, Ge(0), Lt(2**32)]

#: A heuristic may ask the search for these. They are not settings.
_CONTEXT = ("length", "examples")
#: What a value should have been, by the type of pydantic's error.
_EXPECTED = {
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
    """Marks, inside `Annotated`, a parameter that takes another component.

    Parameters
    ----------
    kind : str
        The kind of that component, such as "heuristic".
    many : bool, default=False
        Whether the parameter also takes a list of them.
    besides : tuple, default=()
        Values that the parameter takes too, and that name no component, such as "auto".
    """

    kind: str
    many: bool = False
    besides: tuple[str | None, ...] = ()


HeuristicSpec = Annotated[Any, Component("heuristic")]
HeuristicSpecs = Annotated[Any, Component("heuristic", many=True)]
LossSpec = Annotated[Any, Component("loss")]
PrecisionEstimatorSpec = Annotated[Any, Component("precision_estimator")]
RefinerSpecs = Annotated[Any, Component("refiner", many=True)]
SearcherSpec = Annotated[Any, Component("searcher")]


class Parameter:
    """One parameter of a factory, which can check a value against its annotation.

    Attributes
    ----------
    name : str
        The name of the parameter.
    default : object
        Its default value.
    required : bool
        Whether it has no default.
    component : Component or None
        The kind of component that it takes, if it takes one.
    """

    def __init__(self, name: str, default: Any = None, annotation: Any = Any) -> None:
        self.name = name
        self.default = default
        self.required = default is inspect.Parameter.empty
        marks = getattr(annotation, "__metadata__", ())
        self.component = next((mark for mark in marks if isinstance(mark, Component)), None)
        self._takes_path = Path in (annotation, *typing.get_args(annotation))
        self._validator = None
        if annotation is not Any and marks != (self.component,):
            with suppress(pydantic.PydanticUserError):  # what pydantic cannot check is left to the factory
                self._validator = pydantic.TypeAdapter(annotation, config=_STRICT)

    def check(self, value: Any) -> Any:
        """Give `value` as the factory should get it, or raise a `ConfigError` that says what it should be."""
        if isinstance(value, np.generic):
            value = value.item()
        if self._takes_path and isinstance(value, str | os.PathLike):
            value = Path(value)
        if self._validator is None:
            return value
        # YAML has lists where Python has tuples, so either will do for the other.
        forms = [value, list(value), tuple(value)] if isinstance(value, list | tuple) else [value]
        problems = []
        for form in forms:
            try:
                return self._validator.validate_python(form)
            except pydantic.ValidationError as error:
                problems += error.errors()
        raise ConfigError(self._complaint(value, problems), (self.name,))

    def _complaint(self, value: Any, problems: list[Any]) -> str:
        """Word pydantic's problems as one sentence, about the first wrong item of `value` if it has one."""
        subject = self.name
        wrong_items = [problem["input"] for problem in problems if _contains(value, problem["input"])]
        if wrong_items:
            subject = f"each value in {self.name}"
            value = wrong_items[0]
            problems = [problem for problem in problems if problem["input"] is value]
        if any(problem["type"] == "too_short" for problem in problems):
            return f"{subject} needs at least one entry."
        alternatives = dict.fromkeys(map(_expected, problems))
        expected = "a path" if self._takes_path else " or ".join(alternatives)
        return f"{subject} should be {expected}, not {reprlib.repr(value)}.{_yaml_hint(value, expected)}"


Parameters = dict[str, Parameter]


def _contains(container: Any, item: Any) -> bool:
    """Tell whether this very object is among the values of nested lists, tuples and mappings."""
    if isinstance(container, dict):
        container = list(container.values())
    return isinstance(container, list | tuple) and any(
        member is item or _contains(member, item) for member in container
    )


def _expected(problem: Any) -> str:
    wording = problem["msg"].removeprefix("Input should be ").replace("valid ", "")
    return _EXPECTED.get(problem["type"], wording)


def _yaml_hint(value: Any, expected: str) -> str:
    if (
        isinstance(value, int | float)
        and expected.startswith(("text", "a path"))
        and "mapping" not in expected
    ):
        return " If text is meant, put it in quotes."
    if isinstance(value, str) and value == "None":
        return " For no value, write null."
    return ""


def parameters_of(factory: Factory, skip: int = 0) -> Parameters:
    """Read which settings a factory takes.

    Parameters
    ----------
    factory : callable
        A class or a function.
    skip : int, default=0
        The number of leading arguments that are not settings, such as the four counts of a heuristic.

    Returns
    -------
    dict of str to Parameter
        The parameters by name, which callers must not change. The key "**" says that the factory takes any.
    """
    read = _read_parameters if isinstance(factory, Hashable) else _read_parameters.__wrapped__
    return read(factory, skip)


@lru_cache(maxsize=512)
def _read_parameters(factory: Factory, skip: int) -> Parameters:
    function = factory.__init__ if inspect.isclass(factory) else factory
    try:
        annotations = typing.get_type_hints(function, include_extras=True)
    except (NameError, TypeError):  # annotations that only a type checker can resolve
        annotations = {}
    parameters = {}
    for name, declared in list(inspect.signature(factory).parameters.items())[skip:]:
        is_context = skip and name in _CONTEXT
        if declared.kind is declared.VAR_KEYWORD:
            parameters["**"] = Parameter("**")
        elif declared.kind is not declared.VAR_POSITIONAL and not is_context:
            parameters[name] = Parameter(name, declared.default, annotations.get(name, Any))
    return parameters


def check_settings(owner: str, parameters: Parameters, settings: Mapping[Any, Any]) -> dict[str, Any]:
    """Check settings against the parameters of a factory.

    Parameters
    ----------
    owner : str
        What messages call the factory, such as "the searcher 'beam'".
    parameters : dict of str to Parameter
        What `parameters_of` gave for it.
    settings : mapping
        The user's values, by name.

    Returns
    -------
    dict
        The settings as the factory should get them. Defaults are not filled in.

    Raises
    ------
    ConfigError
        If a name is unknown, a value does not fit its annotation, or a required setting is absent.
    """
    checked = {}
    for name, value in settings.items():
        if name in parameters:
            checked[name] = parameters[name].check(value)
        elif "**" in parameters and isinstance(name, str):
            checked[name] = value
        else:
            raise ConfigError(f"{owner} has no parameter {name!r}. {suggest(name, parameters)}", (name,))
    for name, parameter in parameters.items():
        if parameter.required and name not in settings:
            raise ConfigError(f"{owner} needs the parameter {name!r}.")
    return checked
