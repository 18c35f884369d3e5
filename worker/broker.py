"""Jobs run by `cavity worker`. Celery carries a job's id through Redis, and nothing else."""

import logging
import os
import signal
import ssl
import threading
import time
from contextlib import suppress

from celery import Celery
from celery.signals import worker_ready
from kombu.entity import Queue
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

from worker import process
from worker.crew import Crew
from worker.database import connect
from worker.errors import DATABASE_AWAY, cause_of
from worker.ledger import Ledger
from worker.settings import Settings
from worker.store import Store
from worker.transport import LOCAL, Listener

log = logging.getLogger("cavity.broker")
TASK, DONE = "cavity.run_job", "cavity.done"
TIMEOUT = 2


def _celery(url: str) -> Celery:
    """Messages are acknowledged at once and never sent again by Celery: the job table's leases do the recovery."""
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]  # they are meant for another program, and Celery puts them before its arguments
    celery = Celery("cavity", broker=url, fixups=[])
    verified = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    celery.conf.update(
        broker_use_ssl=verified if url.startswith("rediss:") else None,
        broker_transport_options={
            "ack_emulation": False,
            "socket_connect_timeout": TIMEOUT,
            "socket_keepalive": True,
            "max_retries": 0,
        },
        broker_connection_max_retries=None,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=0,  # a solo worker fetches only between jobs, and a limit would only delay that
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
    )
    return celery


def _queue_of(worker_id: str) -> Queue:
    """Declaring it would leave a key in Redis for every process that ever ran."""
    return Queue(f"cavity.{worker_id}", no_declare=True)  # type: ignore[no-untyped-call]


def _redis(url: str) -> Redis:
    return Redis.from_url(
        url, socket_connect_timeout=TIMEOUT, socket_timeout=TIMEOUT, health_check_interval=10, retry=None
    )


class Broker:
    """The API's end."""

    team: str | None = None

    def __init__(self, url: str) -> None:
        self._celery, self._redis = _celery(url), _redis(url)

    def open(self, on_done: Listener, on_death: Listener) -> None:
        threading.Thread(target=self._listen, args=(on_done,), daemon=True).start()

    def _listen(self, listener: Listener) -> None:
        logged = None
        while True:
            try:
                with self._redis.pubsub() as channel:
                    channel.subscribe(DONE)
                    logged = None
                    while True:
                        if message := channel.get_message(ignore_subscribe_messages=True, timeout=1):
                            listener(message["data"].decode())
            except RedisError as error:
                if logged != (cause := cause_of(error)):
                    log.error("Redis cannot be used: %s", logged := cause)
            time.sleep(0.5)

    def reaches(self, team: str) -> bool:
        return not team.startswith(LOCAL)

    def send(self, job_id: str, worker_id: str) -> None:
        try:
            self._celery.send_task(TASK, (job_id,), queue=_queue_of(worker_id), ignore_result=True)
        except (OperationalError, RedisError) as error:
            log.warning("job=%s waits for Redis: %s", job_id, cause_of(error))

    def trouble(self) -> str | None:
        try:
            self._redis.ping()
        except RedisError as error:
            if isinstance(error.__context__, ssl.SSLCertVerificationError):
                return f"Redis's certificate is not trusted: {error.__context__.verify_message}"
            return "Redis is not answering. Jobs are accepted, and wait for it."
        return None

    def close(self) -> None:
        self._celery.close()


def work(settings: Settings, team: str) -> None:
    """Keep a Celery worker alive for each slot, until SIGTERM or Ctrl-C."""
    stopping, ledger = threading.Event(), Ledger(Store(connect(settings), settings))
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())

    def bury(worker_id: str) -> None:
        if not stopping.is_set():
            with suppress(*DATABASE_AWAY):  # then the lease runs out
                ledger.bury(worker_id)

    crew = Crew(settings, team, __name__)
    crew.on_death = bury
    while not stopping.is_set():
        time.sleep(0.2)
    crew.close()


def _consume() -> None:
    """A worker process's life."""
    process.Parent()
    runner, url = process.warm_runner(), Settings().broker_url
    assert url
    celery, redis = _celery(url), _redis(url)

    def run_job(job_id: str) -> None:
        runner.run_job(job_id)
        with suppress(RedisError):  # the API also looks for itself, a little later
            redis.publish(DONE, job_id)

    celery.task(run_job, name=TASK)
    celery.conf.task_queues = [_queue_of(runner.id)]
    worker_ready.connect(lambda **_: runner.report_for_work(), weak=False)
    alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    celery.Worker(pool_cls="solo", quiet=True, **alone).start()  # its command line would read BROKER_URL and more


if __name__ == "__main__":
    _consume()
