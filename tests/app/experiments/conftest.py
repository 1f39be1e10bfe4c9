import pytest

from in_process import in_process, undrawn
from puppet import PUPPET

__all__ = ["in_process", "undrawn"]


@pytest.fixture
def site(install_plugin):
    return install_plugin("puppets", PUPPET)
