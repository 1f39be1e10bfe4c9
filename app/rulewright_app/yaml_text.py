"""YAML without its traps, and with the line of every key.

Plain scalars have fewer types than in YAML 1.1 or 1.2: `no` is text, `1e-3` is a number, and `010` stays "010".
"""

import re
from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Any

import attrs
import yaml

from rulewright.errors import KeyPath, RulewrightError

MAX_BYTES = 2**20
MAX_DEPTH = 30
MAX_VALUES = 100_000

_TAG = "tag:yaml.org,2002:"
_PLAIN: dict[str, tuple[str, Callable[[str], Any]]] = {
    "null": (r"~|null|Null|NULL|", lambda _: None),
    "bool": (r"true|True|TRUE|false|False|FALSE", lambda text: text.lower() == "true"),
    "int": (r"[-+]?(0|[1-9]\d{0,30}(_\d{3}){0,9})", int),
    "float": (r"[-+]?(((0|[1-9]\d*)\.\d*|\.\d+)([eE][-+]?\d+)?|[1-9]\d*[eE][-+]?\d+)", float),
    "merge": (r"<<", str),
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012
    depth = 0
    nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        self.nodes += 1
        _check_limits(self.depth, self.nodes, self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def fetch_flow_collection_start(self, token_class: Any) -> None:
        # The scanner looks ahead, and takes quadratic time on a long run of brackets.
        _check_limits(self.flow_level, 0, self.get_mark())
        super().fetch_flow_collection_start(token_class)


for _name, (_pattern, _) in _PLAIN.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})\\Z", re.ASCII), None)


@attrs.frozen
class Document:
    """Parsed YAML, and the line on which each path of keys stands."""

    source: str
    data: Any
    lines: dict[KeyPath, int]

    def place(self, keys: KeyPath) -> str:
        """File, line and key for an error message."""
        known = next((keys[:n] for n in range(len(keys), 0, -1) if keys[:n] in self.lines), ())
        if known and not isinstance(reduce(getitem, known, self.data), dict):
            keys = known  # a bare name stands for {use: NAME}, but the user wrote no such key
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).removeprefix(".")
        return f"{self.source}, line {self.lines.get(known, 1)}" + (f", {path}" if path else "")


@attrs.define
class _Converter:
    """Turns nodes into plain data, and notes their lines."""

    lines: dict[KeyPath, int] = attrs.field(factory=dict)
    count: int = 0

    def convert(self, node: yaml.Node, keys: KeyPath) -> Any:
        self.count += 1
        _check_limits(len(keys), self.count, node.start_mark)
        self.lines.setdefault(keys, node.start_mark.line + 1)
        tag = node.tag.removeprefix(_TAG)
        if isinstance(node, yaml.SequenceNode) and tag == "seq":
            return [self.convert(item, (*keys, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode) and tag == "map":
            return self._mapping(node, keys)
        if isinstance(node, yaml.ScalarNode):
            if tag == "str":
                return node.value
            if tag in _PLAIN and re.fullmatch(_PLAIN[tag][0], node.value, re.ASCII):
                return _PLAIN[tag][1](node.value)
        raise _problem(
            f"the tag {node.tag!r} is not supported. If this is text, put it in quotes", node.start_mark
        )

    def _mapping(self, node: yaml.MappingNode, keys: KeyPath) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _problem("a key must be a word. If this is text, put it in quotes", key.start_mark)
            if ":" in key.value and key.style is None and value.value == "":
                raise _problem(f"in {key.value!r}, the colon needs a space after it", key.start_mark)
            if key.tag == _TAG + "merge":
                inherited = self.convert(value, (*keys, "<<"))
                for parent in inherited if isinstance(inherited, list) else [inherited]:
                    if not isinstance(parent, dict):
                        raise _problem("<< takes a mapping, or a list of them", key.start_mark)
                    merged = parent | merged
            elif key.value in own:
                first = self.lines[(*keys, key.value)]
                raise _problem(f"the key {key.value!r} is given twice, first on line {first}", key.start_mark)
            else:
                self.lines[(*keys, key.value)] = key.start_mark.line + 1
                own[key.value] = self.convert(value, (*keys, key.value))
        return merged | own


def parse_yaml(text: str, source: str) -> Document:
    converter = _Converter()
    try:
        root = yaml.compose(text, Loader=_Loader)
        data = None if root is None else converter.convert(root, ())
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        place = f"{source}, line {mark.line + 1}, column {mark.column + 1}" if mark else source
        raise RulewrightError(f"{place}: {_explain(error)}") from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise RulewrightError(f"{source}, line {line}: a control character is not allowed here.") from error
    except (ValueError, OverflowError) as error:
        raise RulewrightError(
            f"{source}: an escape in double quotes is invalid; use single quotes."
        ) from error
    return Document(source, data, converter.lines)


def _explain(error: yaml.MarkedYAMLError) -> str:
    problem = str(error.problem)
    if type(error) is yaml.MarkedYAMLError:  # one of ours
        return f"{problem}."
    if "another document" in problem:
        return "--- begins a second document, and a file may hold only one."
    begun = error.context_mark.line + 1 if error.context_mark else None
    if "<block end>" in problem:
        problem = f"this does not fit into the block that begins on line {begun}"
    elif begun:
        problem += f" ({error.context} from line {begun})"
    if "\\t" in problem:
        return f"{problem}. Indent with spaces, not tabs."
    if "escape" in problem:
        return f"{problem}. Put text with backslashes in single quotes."
    return f"{problem}. Check indentation and brackets, and put text with any of : # , [ ] {{ }} * & ! % @ in quotes."


def _check_limits(depth: int, values: int, mark: Any) -> None:
    if depth > MAX_DEPTH:
        raise _problem(f"nesting is deeper than the limit of {MAX_DEPTH} levels", mark)
    if values > MAX_VALUES:
        raise _problem(f"with aliases expanded, there are more values than the limit of {MAX_VALUES:,}", mark)


def _problem(text: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)
