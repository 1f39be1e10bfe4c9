"""Components named as `module:name`, in an experiment file or on the command line.

This runs the user's code. Give it only what a user wrote there, and never a setting from a model file.
"""

import inspect
import re
from functools import cache, partial
from importlib import import_module, metadata
from types import ModuleType
from typing import Any

import attrs

from rulewright.components import ComponentBuilder, is_built
from rulewright.errors import ConfigError, suggest
from rulewright.hooks import registry
from rulewright.hooks.parameters import is_formula
from rulewright_app.failures import explain_failure
from rulewright_app.local_modules import LocalModules
from rulewright_datasets.uci import GROUPS, catalogue

#: Stands for the package of a module that is in the user's folder.
LOCAL = "local"
_FOUR_ARGUMENTS = {"heuristic": "p, n, P, N", "searcher": "start, space, heuristic, rng"}


def build_typed(kind: str, spec: Any) -> Any:
    """Like `components.build`, for the command line: a module may also be a file in the current folder."""
    builder = ImportingBuilder()
    builder.modules.keep_served()  # a command may build several components
    return builder.build(kind, spec)


@attrs.define
class ImportingBuilder(ComponentBuilder):
    """Looks for a module in `folder` first, and then among the installed ones."""

    modules: LocalModules = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.modules = LocalModules(self.folder)

    def find(self, kind: str, name: str) -> registry.Registration:
        if name.endswith(".py") and ":" not in name:
            raise ConfigError(f"name the {kind} in that file too, as in {name.removesuffix('.py')}:NAME.")
        registered = name in registry.installed().components(kind)
        if not registered and (hint := _how_to_name(kind, name)):
            raise ConfigError(f"unknown {kind} {name!r}. {hint}")
        if registered or ":" not in name:
            return super().find(kind, name)
        place, _, path = name.partition(":")
        place = place.removeprefix("./").removesuffix(".py").replace("/", ".")
        if not all(part.isidentifier() for part in f"{place.replace('-', '_')}.{path}".split(".")):
            raise ConfigError(
                f"{name!r} is not of the form module:name, such as mine:score for `score` in mine.py. "
                f"The file must be in or below {self.folder.absolute()}."
            )
        found: Any = self._import(place)
        for part in path.split("."):
            if not hasattr(found, part):
                public = [known for known in dir(found) if not known.startswith("_")]
                raise ConfigError(f"{place} has no {part!r}. {suggest(part, public)}")
            found = getattr(found, part)
        owner = registry.Owner(place, *((LOCAL, "") if place in self.modules.sources else _package(place)))
        return registry.Registration(name, _factory(kind, name, found), owner, kind)

    def _import(self, name: str) -> ModuleType:
        try:
            self.modules.add(name)
            return import_module(name)
        except ConfigError:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
                file = self.folder.joinpath(*name.split(".")).with_suffix(".py")
                raise ConfigError(f"there is no file {file}, and no installed module {name}.") from error
            raise ConfigError(f"{name} cannot be imported: {_explain_import(error)}") from error


def _how_to_name(kind: str, name: str) -> str:
    """What to write in place of a name that is not registered, where its form tells what was meant."""
    module, _, last = name.rpartition(".")
    if ":" in name:
        return ""
    if call := re.fullmatch(r"(\w+)\((\w+=.*)\)", name):
        return f"Write {{use: {call[1]}, {call[2].replace('=', ': ')}}}."
    if re.search(r",|\s-", name):
        return "Write a list as [a, b], or with a dash and a space before each entry."
    if kind == "dataset" and name in (*catalogue(), *GROUPS):
        return f"For the UCI data of that name, write {{use: uci, name: {name}}}."
    if kind == "dataset" and module:
        return f"For a file, write {{use: file, path: {name}}}."
    if module and last.isidentifier():
        return f"If that is Python code, write {module}:{last}."
    return ""


def _explain_import(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{error.filename}, line {error.lineno}: {error.msg}"
    return "its file is not in UTF-8. Save it so." if "null bytes" in str(error) else explain_failure(error)


def _factory(kind: str, name: str, found: Any) -> Any:
    """What a plugin would have registered for this object."""
    is_function = inspect.isroutine(found) or isinstance(found, partial)
    if not is_function and is_built(kind, found):
        return found if kind == "export" else lambda: found
    if not callable(found):
        raise ConfigError(f"{name} is no {kind}, nor a function or class that makes one.")
    if is_function and kind in _FOUR_ARGUMENTS and not is_formula(found):
        first, *_ = [*inspect.signature(found).parameters, None]
        if first == _FOUR_ARGUMENTS[kind].partition(",")[0]:
            raise ConfigError(
                f"a {kind} takes ({_FOUR_ARGUMENTS[kind]}), and then only settings with defaults; "
                f"{name} takes {inspect.signature(found)}."
            )
    return found


@cache
def _package(module: str) -> tuple[str, str]:
    """The name and version of the installed package that holds a module, where that is known."""
    packages = metadata.packages_distributions().get(module.partition(".")[0])
    return (packages[0], metadata.version(packages[0])) if packages else ("", "")
