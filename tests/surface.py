"""Prints the record of the installed release: public names, their documented methods, and their arguments."""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path

from rulewright import registry

PACKAGES = [
    "rulewright",
    *(f"rulewright_{name}" for name in ("heuristics", "searchers", "learners", "datasets", "formats")),
]
PACKAGES += ["rulewright.search", "rulewright.experiment", "rulewright.report"]
IN_THE_MANUAL = {
    "rulewright.components": ["build"],
    "rulewright.conditions": ["Bound", "Condition"],
    "rulewright.conditions.expressions": ["Cell", "Compare", "Magnitude"],
    "rulewright.data": ["Attribute", "Dataset", "Table"],
    "rulewright.estimator": ["ListClassifier"],
    "rulewright.formats": ["Format"],
    "rulewright.models": ["Rule", "RuleList"],
    "rulewright.literals": ["sql_name", "value_text"],
    "rulewright.sources": ["DataSource"],
    "rulewright.writing": ["write_dataset"],
}


def arguments(function):
    """[name, may be given by position, is required] for each argument."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        [p.name, p.kind is p.POSITIONAL_OR_KEYWORD, p.default is p.empty]
        for p in parameters
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and p.name != "self"
    ]


def resolve(path):
    module, _, names = path.partition(":")
    found = import_module(module)
    for name in names.split("."):
        found = getattr(found, name)
    return found


def names():
    exported = {package: import_module(package).__all__ for package in PACKAGES} | IN_THE_MANUAL
    exported["rulewright_heuristics.presets"] = [
        n for n in dir(resolve("rulewright_heuristics:presets")) if n.isupper()
    ]
    manual = "".join(page.read_text() for page in (Path(__file__).parent.parent / "docs").glob("*.md"))
    documented = set(re.findall(r"(?:[.`]|def )([a-z]\w*)[(`]", manual))
    for module, own in exported.items():
        for name in own:
            yield f"{module}:{name}"
            if inspect.isclass(found := resolve(f"{module}:{name}")):
                for member, value in inspect.getmembers(found, inspect.isfunction):
                    if member in documented and value.__module__.startswith("rulewright"):
                        yield f"{module}:{name}.{member}"


def components():
    return {
        f"{kind} {name}": sorted(own.parameters)
        for kind in registry.HOOKS
        for name, own in registry.installed().components(kind).items()
    }


def commands(app):
    from typer.main import get_command

    return {
        name: sorted(flag for p in command.params for flag in [*p.opts, *p.secondary_opts] if flag[0] == "-")
        for name, command in get_command(app).commands.items()
    }


if __name__ == "__main__":
    from importlib.metadata import entry_points

    app = resolve(entry_points(group="console_scripts")["rulewright"].module + ":app")
    parts = {
        "names": {path: arguments(resolve(path)) for path in names()},
        "components": components(),
        "commands": commands(app),
    }
    blocks = [
        f'"{part}": {{\n'
        + ",\n".join(f" {json.dumps(k)}: {json.dumps(v)}" for k, v in record.items())
        + "\n}"
        for part, record in parts.items()
    ]
    print("{" + ",\n".join(blocks) + "}")
