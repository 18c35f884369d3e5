import os
import shutil

import pytest
from threadpoolctl import threadpool_limits

from tests import reference
from tests.servers import Cavity, Postgres, Redis, postgres_program

os.environ.setdefault("GOMP_SPINCOUNT", "30000")  # as in a worker: idle threads must not starve other tests
Cavity.usual = {"small_jobs": 1}  # a second worker would cost each server's start a quarter more

# Each of pytest's two processes takes the next file when it is free. While one has the faults, the other takes the
# four files that use the `celery` server, which so starts once. Then come the longest, so that both end together.
FIRST = ("faults", "api_jobs", "api_graphs", "queue", "platforms")
LONGEST = ("browser", "certainty", "stored", "levels", "schema", "access", "classify", "docs", "selection", "meaning")


@pytest.hookimpl(trylast=True)  # after pytest has sorted by the parameters of fixtures
def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate((*FIRST, *LONGEST))}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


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
    threadpool_limits(1, "blas")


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
