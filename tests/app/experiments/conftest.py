import pytest

from in_process import in_process
from puppet import PUPPET

__all__ = ["in_process"]


@pytest.fixture
def site(install_plugin):
    return install_plugin("puppets", PUPPET)
