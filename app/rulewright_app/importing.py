"""Builds components that are named as `module:name`, in an experiment file or on the command line.

This runs the user's code. Give it only what a user wrote there, and never a setting from a model file.
"""

import inspect
import re
from functools import cache, partial
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from rulewright.components import ComponentBuilder, is_built
from rulewright.errors import ConfigError, suggest
from rulewright.hooks.parameters import Component
from rulewright.hooks.registry import FORMULA_ARGUMENTS, Owner, Registration, installed, is_formula
from rulewright_app.failures import explain_failure
from rulewright_app.local_modules import LocalModules, top_package
from rulewright_datasets.uci import GROUPS, catalogue

#: Stands for the package of a module that is in the user's folder.
LOCAL = "local"


def build_typed(kind: str, spec: Any) -> Any:
    """Build a component that was typed on the command line, where a module may be a file in the current folder."""
    builder = ImportingBuilder(Path())
    builder.modules.keep_served()  # a command may build several components
    return builder.build(kind, spec)


class ImportingBuilder(ComponentBuilder):
    """A builder that also takes `module:name`. It looks in `folder` first, and then among the installed modules."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.modules = LocalModules(folder)
        self._n_imported = 0

    def find(self, kind: str, name: str) -> Registration:
        """Look up a registered factory, or import one."""
        if name not in installed().components(kind):
            if ":" in name:
                return self._import_factory(kind, name)
            if name.endswith(".py"):
                raise ConfigError(f"name the {kind} in that file too, as in {name.removesuffix('.py')}:NAME.")
            if hint := _naming_hint(kind, name):
                raise ConfigError(f"unknown {kind} {name!r}. {hint}")
        return super().find(kind, name)

    def prepare_nested(self, component: Component, spec: Any, name: str) -> Any:
        """Give the built component if any part of it was imported, since a learner can only look up names."""
        n_imported_before = self._n_imported
        built = self.build_parameter(component, spec)
        return built if self._n_imported > n_imported_before else spec

    def _import_factory(self, kind: str, name: str) -> Registration:
        module, _, attributes = name.partition(":")
        module = module.removeprefix("./").removesuffix(".py").replace("/", ".")
        if not all(map(str.isidentifier, f"{module.replace('-', '_')}.{attributes}".split("."))):
            raise ConfigError(
                f"{name!r} is not of the form module:name, such as mine:score for `score` in mine.py. "
                f"The file must be in or below {self.folder.absolute()}."
            )
        imported = self._import(module)
        for attribute in attributes.split("."):
            if not hasattr(imported, attribute):
                public = [known for known in dir(imported) if not known.startswith("_")]
                raise ConfigError(f"{module} has no {attribute!r}. {suggest(attribute, public)}")
            imported = getattr(imported, attribute)
        self._n_imported += 1
        owner = Owner(module, LOCAL) if module in self.modules.sources else _installed_owner(module)
        return Registration(name, _as_factory(kind, name, imported), owner, kind)

    def _import(self, module: str) -> Any:
        try:
            self.modules.add(module)
            return import_module(module)
        except ConfigError:
            raise
        except (Exception, SystemExit) as error:
            # The module itself or a package above it is absent, rather than something that it imports.
            if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
                file = self.folder / f"{module.replace('.', '/')}.py"
                raise ConfigError(f"there is no file {file}, and no installed module {module}.") from error
            raise ConfigError(f"{module} cannot be imported: {_explain_import(error)}") from error


def _naming_hint(kind: str, name: str) -> str:
    """Say what to write in place of a name that is not registered, where its form tells what was meant."""
    module, _, attribute = name.rpartition(".")
    if call := re.fullmatch(r"(\w+)\((\w+=.*)\)", name):
        return f"Write {{use: {call[1]}, {call[2].replace('=', ': ')}}}."
    if re.search(r",|\s-", name):
        return "Write a list as [a, b], or with a dash and a space before each entry."
    if kind == "dataset" and name in (*catalogue(), *GROUPS):
        return f"For the UCI data of that name, write {{use: uci, name: {name}}}."
    if kind == "dataset" and module:
        return f"For a file, write {{use: file, path: {name}}}."
    if module and attribute.isidentifier():
        return f"If that is Python code, write {module}:{attribute}."
    return ""


def _explain_import(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{error.filename}, line {error.lineno}: {error.msg}"
    if "null bytes" in str(error):
        return "its file is not in UTF-8. Save it so."
    return explain_failure(error)


def _as_factory(kind: str, name: str, imported: Any) -> Any:
    """Give what a plugin would have registered for this function, class or ready-made component."""
    is_function = inspect.isroutine(imported) or isinstance(imported, partial)
    if not is_function and is_built(kind, imported):
        return imported if kind == "export" else lambda: imported
    if not callable(imported):
        raise ConfigError(f"{name} is no {kind}, nor a function or class that makes one.")
    if is_function and kind in FORMULA_ARGUMENTS and not is_formula(imported):
        # One whose first parameter is that of a formula was meant as a formula, and not as a factory.
        signature = inspect.signature(imported)
        first_parameter = next(iter(signature.parameters), None)
        if FORMULA_ARGUMENTS[kind].startswith(f"{first_parameter},"):
            raise ConfigError(
                f"a {kind} takes ({FORMULA_ARGUMENTS[kind]}), and then only settings with defaults; "
                f"{name} takes {signature}."
            )
    return imported


@cache
def _installed_owner(module: str) -> Owner:
    packages = metadata.packages_distributions().get(top_package(module))
    if not packages:
        return Owner(module)
    return Owner(module, packages[0], metadata.version(packages[0]))
