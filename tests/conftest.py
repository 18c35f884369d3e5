import os
import shutil

import pytest

from tests import reference
from tests.servers import Cavity, Postgres, Redis, postgres_program

os.environ.setdefault("GOMP_SPINCOUNT", "30000")  # as in a worker: idle threads must not starve other tests


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not on this machine")
    return found


@pytest.fixture(scope="session", autouse=True)
def _kernels():
    """Compile once, here, so that no server's start has to."""
    import numba

    from core.warm import warm_up

    warm_up()
    numba.set_num_threads(1)  # tests run side by side, and threads that wait for a busy core are very slow


@pytest.fixture
def all_threads():
    """A call that runs a job with as many threads as there are cores."""
    import numba

    def run(job, *arguments):
        numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)
        try:
            return job(*arguments)
        finally:
            numba.set_num_threads(1)

    return run


@pytest.fixture(scope="session")
def shared():
    need(reference.SHARED.is_dir(), "The reference folder")
    return reference


@pytest.fixture(scope="session")
def postgres():
    need(postgres_program("initdb"), "PostgreSQL")
    server = Postgres()
    yield server
    server.remove()


def _redis(folder):
    need(shutil.which("redis-server"), "Redis")
    server = Redis(folder)
    yield server
    server.stop()


@pytest.fixture
def redis(tmp_path):
    yield from _redis(tmp_path)


@pytest.fixture(scope="session")
def _lasting_redis(tmp_path_factory):
    yield from _redis(tmp_path_factory.mktemp("redis"))


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with Cavity(tmp_path_factory.mktemp("embedded")) as server:
        yield server


@pytest.fixture(scope="session")
def celery(tmp_path_factory, _lasting_redis, postgres):
    with Cavity(
        tmp_path_factory.mktemp("celery"), broker_url=_lasting_redis.url, database_url=postgres.new_database()
    ) as server:
        yield server


@pytest.fixture(scope="session", params=["embedded", "celery"])
def server(request):
    """Both ways to run jobs: with SQLite in the API's own processes, and with PostgreSQL through Celery."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def http(server):
    return server.http
