import pytest

import engines


@pytest.fixture(scope="session", params=engines.ENGINES)
def dialect(request):
    return request.param


def running(start):
    try:
        with start() as started:
            yield started
    except engines.Unavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def engine(dialect):
    yield from running(engines.ENGINES[dialect])


@pytest.fixture(scope="session")
def jpmml():
    yield from running(engines.jpmml)
