"""Every released name, argument, setting and flag is still there. `python tests/surface.py` records a release."""

import json
from importlib.metadata import entry_points
from pathlib import Path

import pytest

import surface

RECORDS = sorted((Path(__file__).parent / "samples").glob("surface.v*.json"))
pytestmark = pytest.mark.parametrize(
    "released", [json.loads(path.read_text()) for path in RECORDS], ids=[path.stem for path in RECORDS]
)


def test_released_names_take_their_released_arguments(released):
    for path, old in released["names"].items():
        new = surface.arguments(surface.resolve(path))
        by_position = [name for name, positional, _ in old if positional]
        assert [name for name, positional, _ in new if positional][: len(by_position)] == by_position, path
        assert {name for name, *_ in old} <= {name for name, *_ in new}, path
        assert {name for name, _, needed in new if needed} <= {name for name, _, needed in old if needed}, (
            path
        )


def test_released_components_and_commands_keep_their_settings(released):
    app = surface.resolve(entry_points(group="console_scripts")["rulewright"].module + ":app")
    for part, present in [("components", surface.components()), ("commands", surface.commands(app))]:
        lost = {name: set(old) - set(present[name]) for name, old in released[part].items()}
        assert not any(lost.values()), lost
