"""The user's own Python files, read once and then imported from memory.

So the code that was checksummed is the code that runs, here and on workers that do not share our disk. The
folder stays off `sys.path`, where any file in it could take the place of a library.
"""

import ast
import hashlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

import attrs

from rulewright.errors import ConfigError


@attrs.frozen
class ModuleSource:
    path: str
    code: bytes
    is_package: bool


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.sources: dict[str, ModuleSource] = {}

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return importlib.util.spec_from_loader(fullname, self) if fullname in self.sources else None

    def is_package(self, fullname: str) -> bool:
        return self.sources[fullname].is_package

    def get_filename(self, fullname: str) -> str:
        return self.sources[fullname].path

    def get_data(self, path: str) -> bytes:
        codes = {source.path: source.code for source in self.sources.values()}
        return codes[path] if path in codes else Path(path).read_bytes()


_FINDER = _Finder()


def served() -> dict[str, ModuleSource]:
    return _FINDER.sources


def serve(sources: Mapping[str, ModuleSource]) -> None:
    """Makes these modules importable, in place of those served so far."""
    if not _FINDER.sources.items() <= sources.items():
        for name in _FINDER.sources:
            sys.modules.pop(name, None)
    _FINDER.sources = dict(sources)
    if sources and _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


@attrs.define
class LocalModules:
    """The modules of one folder that were asked for, and those of the folder that they import."""

    folder: Path
    sources: dict[str, ModuleSource] = attrs.field(factory=dict)

    def add(self, name: str) -> None:
        """Serves the module, if the folder has it."""
        file = self._file(name)
        if file and self._is_taken(name):
            raise ConfigError(f"{file} has the name of another module, {name.partition('.')[0]}. Rename it.")
        self._read(name)
        serve(self.sources)

    def keep_served(self) -> None:
        """Takes over those of the folder's modules that are in use."""
        for name in served():
            self._read(name)

    def checksums(self) -> dict[str, str]:
        root = self.folder.absolute()
        return {
            f"code: {Path(source.path).relative_to(root).as_posix()}": hashlib.sha256(source.code).hexdigest()
            for _, source in sorted(self.sources.items())
        }

    def _file(self, name: str) -> Path | None:
        stem = self.folder.joinpath(*name.split("."))
        return next(
            (file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()), None
        )

    def _is_taken(self, name: str) -> bool:
        top = name.partition(".")[0]
        if top in served() or top not in sys.modules:
            return top in sys.stdlib_module_names
        loaded, own = getattr(sys.modules[top], "__file__", None), self._file(top)
        return not (loaded and own and own.resolve() == Path(loaded).resolve())

    def _read(self, name: str) -> None:
        if name in self.sources or (file := self._file(name)) is None or self._is_taken(name):
            return
        self.sources[name] = source = ModuleSource(
            str(file.absolute()), file.read_bytes(), file.name == "__init__.py"
        )
        parent = name
        while parent := parent.rpartition(".")[0]:
            self._read(parent)
            bare = self.folder.absolute().joinpath(*parent.split("."), "__init__.py")
            self.sources.setdefault(parent, ModuleSource(str(bare), b"", is_package=True))
        for imported in _imports(source, name if source.is_package else name.rpartition(".")[0]):
            self._read(imported)


def _imports(source: ModuleSource, package: str) -> Iterator[str]:
    """Every name in an import statement that may be a module's, also inside functions."""
    for node in ast.walk(ast.parse(source.code, source.path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from [base, *(f"{base}.{alias.name}" for alias in node.names if alias.name != "*")]
