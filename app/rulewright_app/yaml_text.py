"""Parses YAML without its traps, and notes the line of every key.

Plain scalars have fewer types than in YAML 1.1 or 1.2: `no` is text, `1e-3` is a number, and `010` stays "010".
A key that is given twice is an error. Limits on depth and size keep a small file from taking all memory.
"""

import re
from functools import reduce
from operator import getitem
from typing import Any

import attrs
import yaml

from rulewright.errors import KeyPath, RulewrightError

MAX_BYTES = 2**20
MAX_DEPTH = 30
MAX_VALUES = 100_000

_TAG_PREFIX = "tag:yaml.org,2002:"
#: For each type of scalar other than text, the pattern that it matches and the function that converts it.
_SCALAR_TYPES: dict[str, Any] = {
    "null": (r"~|null|Null|NULL|", lambda text: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": (r"[-+]?(0|[1-9]\d{0,30}(_\d{3}){0,9})", int),
    "float": (r"[-+]?(((0|[1-9]\d*)\.\d*|\.\d+)([eE][-+]?\d+)?|[1-9]\d*[eE][-+]?\d+)", float),
    "merge": (r"<<", str),
}


@attrs.frozen
class Document:
    """Parsed YAML: the name of its file, its plain data, and the line on which each path of keys stands."""

    source: str
    data: Any
    lines: dict[KeyPath, int]

    def place(self, keys: KeyPath) -> str:
        """Give the file, line and key for an error message, such as "e.yaml, line 3, learners[0].m"."""
        written = keys
        while written and written not in self.lines:
            written = written[:-1]
        if written and not isinstance(reduce(getitem, written, self.data), dict):
            keys = written  # a bare name stands for {use: NAME}, but the user wrote no such key
        line = self.lines.get(written, 1)
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
        return f"{self.source}, line {line}, {path}" if path else f"{self.source}, line {line}"


def parse_yaml(text: str, source: str) -> Document:
    """Parse one YAML document. An error names `source`, the line and the likely cure."""
    converter = _Converter()
    try:
        root = yaml.compose(text, Loader=_Loader)
        data = None if root is None else converter.convert(root, ())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        location = f"{source}, line {mark.line + 1}, column {mark.column + 1}" if mark else source
        raise RulewrightError(f"{location}: {_explain(error)}") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise RulewrightError(f"{source}, line {line}: a control character is not allowed here.") from error
    except (ValueError, OverflowError) as error:
        raise RulewrightError(
            f"{source}: an escape in double quotes is invalid; use single quotes."
        ) from error
    return Document(source, data, converter.lines)


class _Refusal(yaml.MarkedYAMLError):
    """A problem that this module finds, rather than PyYAML."""

    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem=problem, problem_mark=mark)


class _Loader(yaml.SafeLoader):
    """Composes the tree of nodes within the limits, and tags scalars by `_SCALAR_TYPES` alone."""

    yaml_implicit_resolvers = {}  # noqa: RUF012
    depth = 0
    n_nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Count and compose the next node."""
        self.depth += 1
        self.n_nodes += 1
        _check_limits(self.depth, self.n_nodes, self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def fetch_flow_collection_start(self, token_class: Any) -> None:
        """Check the depth already in the scanner, which takes quadratic time on a long run of brackets."""
        _check_limits(self.flow_level, 0, self.get_mark())
        super().fetch_flow_collection_start(token_class)


for _name, (_pattern, _) in _SCALAR_TYPES.items():
    _Loader.add_implicit_resolver(_TAG_PREFIX + _name, re.compile(f"(?:{_pattern})\\Z", re.ASCII), None)


class _Converter:
    """Turns nodes into plain data, and notes their lines. It expands aliases, so it checks the limits again."""

    def __init__(self) -> None:
        self.lines: dict[KeyPath, int] = {}
        self._n_values = 0

    def convert(self, node: Any, keys: KeyPath) -> Any:
        """Convert the node that stands at `keys`."""
        self._n_values += 1
        _check_limits(len(keys), self._n_values, node.start_mark)
        self.lines.setdefault(keys, node.start_mark.line + 1)
        tag = node.tag.removeprefix(_TAG_PREFIX)
        if node.id == "sequence" and tag == "seq":
            return [self.convert(item, (*keys, index)) for index, item in enumerate(node.value)]
        if node.id == "mapping" and tag == "map":
            return self._convert_mapping(node, keys)
        if node.id == "scalar" and tag == "str":
            return node.value
        if node.id == "scalar" and tag in _SCALAR_TYPES:
            pattern, parse = _SCALAR_TYPES[tag]
            if re.fullmatch(pattern, node.value, re.ASCII):  # an explicit tag may be wrong
                return parse(node.value)
        raise _Refusal(
            f"the tag {node.tag!r} is not supported. If this is text, put it in quotes", node.start_mark
        )

    def _convert_mapping(self, node: Any, keys: KeyPath) -> Any:
        stated = {}
        inherited: Any = {}
        for key_node, value_node in node.value:
            key = key_node.value
            mark = key_node.start_mark
            if key_node.id != "scalar":
                raise _Refusal("a key must be a word. If this is text, put it in quotes", mark)
            if ":" in key and key_node.style is None and value_node.value == "":
                raise _Refusal(f"in {key!r}, the colon needs a space after it", mark)
            path = (*keys, key)
            if key_node.tag == f"{_TAG_PREFIX}merge":
                parents = self.convert(value_node, path)
                if not isinstance(parents, list):
                    parents = [parents]
                for parent in parents:
                    if not isinstance(parent, dict):
                        raise _Refusal("<< takes a mapping, or a list of them", mark)
                    inherited = parent | inherited
            elif key in stated:
                raise _Refusal(f"the key {key!r} is given twice, first on line {self.lines[path]}", mark)
            else:
                self.lines[path] = mark.line + 1
                stated[key] = self.convert(value_node, path)
        return inherited | stated


def _check_limits(depth: int, n_values: int, mark: Any) -> None:
    if depth > MAX_DEPTH:
        raise _Refusal(f"nesting is deeper than the limit of {MAX_DEPTH} levels", mark)
    if n_values > MAX_VALUES:
        raise _Refusal(f"with aliases expanded, there are more values than the limit of {MAX_VALUES:,}", mark)


def _explain(error: yaml.MarkedYAMLError) -> str:
    """Put PyYAML's message into a user's words, and add the likely cure."""
    problem = str(error.problem)
    if isinstance(error, _Refusal):
        return f"{problem}."
    if "another document" in problem:
        return "--- begins a second document, and a file may hold only one."
    first_line = error.context_mark.line + 1 if error.context_mark else None
    if "<block end>" in problem:
        problem = f"this does not fit into the block that begins on line {first_line}"
    elif first_line:
        problem += f" ({error.context} from line {first_line})"
    if "\\t" in problem:
        return f"{problem}. Indent with spaces, not tabs."
    if "escape" in problem:
        return f"{problem}. Put text with backslashes in single quotes."
    return f"{problem}. Check indentation and brackets, and put text with any of : # , [ ] {{ }} * & ! % @ in quotes."
