"""Pickles that go on opening after their class has gained fields."""

from typing import Any

import attrs


class PickledByName:
    """A base of attrs classes that are unpickled through their constructor, so that later fields get their defaults.

    A subclass must pass `getstate_setstate=False` to attrs, which would otherwise replace these methods.
    """

    __slots__ = ()

    def __getstate__(self: Any) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)
