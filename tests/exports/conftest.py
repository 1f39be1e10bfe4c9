import pytest

import engines


@pytest.fixture(scope="session")
def jpmml():
    yield from engines.running(engines.jpmml)
