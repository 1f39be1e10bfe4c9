import pytest

from engines import ENGINES, Unavailable


@pytest.fixture(scope="session", params=ENGINES)
def dialect(request):
    return request.param


@pytest.fixture(scope="session")
def engine(dialect):
    try:
        with ENGINES[dialect]() as started:
            yield started
    except Unavailable as reason:
        pytest.skip(str(reason))
