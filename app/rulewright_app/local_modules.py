"""Reads the user's Python files once, and then lets Python import them from memory.

So the code that was checksummed is the code that runs, here and on workers that do not share our disk. The
folder stays off `sys.path`, where any file in it could take the place of a library.
"""

import ast
import hashlib
import sys
from collections.abc import Iterator
from importlib.abc import SourceLoader
from importlib.util import resolve_name, spec_from_loader
from pathlib import Path
from typing import Any

import attrs

from rulewright.errors import ConfigError


@attrs.frozen
class ModuleSource:
    """The code of a module, and the absolute path that tracebacks show for it."""

    path: str
    code: bytes


#: Sources by the full name of their module.
Sources = dict[str, ModuleSource]


class _MemoryImporter(SourceLoader):
    """Finds and loads modules for Python's import system. A path that ends in __init__.py makes a package."""

    def __init__(self) -> None:
        self.sources: Sources = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        """Claim the module if its source is here."""
        return spec_from_loader(name, self) if name in self.sources else None

    def get_filename(self, fullname: str) -> str:
        """Give the path from which a module was read."""
        return self.sources[fullname].path

    def get_data(self, path: str) -> bytes:
        """Give a module's code from memory, or any other file from the disk."""
        for source in self.sources.values():
            if source.path == path:
                return source.code
        return Path(path).read_bytes()


_IMPORTER = _MemoryImporter()


def served() -> Sources:
    """Give the modules that can now be imported from memory."""
    return _IMPORTER.sources


def serve(sources: Sources) -> None:
    """Make these modules importable, in place of those served so far."""
    if not served().items() <= sources.items():  # one has changed or gone, so all must be imported anew
        for name in served():
            sys.modules.pop(name, None)
    _IMPORTER.sources = dict(sources)
    if sources and _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)


class LocalModules:
    """The modules of one folder that were asked for, and the modules of that folder which they import."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sources: Sources = {}

    def add(self, name: str) -> None:
        """Read and serve a module, if the folder has it."""
        file = self._file(name)
        if file and self._is_taken(name):
            raise ConfigError(f"{file} has the name of another module, {top_package(name)}. Rename it.")
        self._read(name)
        serve(self.sources)

    def keep_served(self) -> None:
        """Read those of the folder's modules that are already served, so that `add` does not withdraw them."""
        for name in served():
            self._read(name)

    def checksums(self) -> dict[str, str]:
        """Give the SHA-256 of each module's code, under its path within the folder."""
        root = self.folder.absolute()
        return {
            f"code: {Path(source.path).relative_to(root).as_posix()}": hashlib.sha256(source.code).hexdigest()
            for name, source in sorted(self.sources.items())
        }

    def _file(self, name: str) -> Path | None:
        base = self.folder.joinpath(*name.split("."))
        candidates = (base / "__init__.py", base.with_suffix(".py"))
        return next(filter(Path.is_file, candidates), None)

    def _is_taken(self, name: str) -> bool:
        """Tell whether the name belongs to the standard library, or to a module loaded from elsewhere."""
        package = top_package(name)
        if package in served() or package not in sys.modules:
            return package in sys.stdlib_module_names
        loaded_file = getattr(sys.modules[package], "__file__", None)
        local_file = self._file(package)
        return not (loaded_file and local_file and local_file.resolve() == Path(loaded_file).resolve())

    def _read(self, name: str) -> None:
        """Read a module of the folder, the packages above it, and whatever it imports from the folder."""
        file = self._file(name)
        if name in self.sources or file is None or self._is_taken(name):
            return
        source = ModuleSource(str(file.absolute()), file.read_bytes())
        self.sources[name] = source
        parent = name
        while parent := parent.rpartition(".")[0]:
            self._read(parent)
            # A plain folder serves as an empty package.
            init_file = self.folder.absolute().joinpath(*parent.split("."), "__init__.py")
            self.sources.setdefault(parent, ModuleSource(str(init_file), b""))
        package = name if file.name == "__init__.py" else name.rpartition(".")[0]
        for imported in _imported_names(source, package):
            self._read(imported)


def top_package(module: str) -> str:
    """Give the first part of a module's dotted name."""
    return module.partition(".")[0]


def _imported_names(source: ModuleSource, package: str) -> Iterator[str]:
    """List every name in an import statement that may be a module's, also inside functions."""
    for node in ast.walk(ast.parse(source.code, source.path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names if alias.name != "*")
