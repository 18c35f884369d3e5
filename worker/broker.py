"""Jobs run by `cavity worker`. Celery carries a job's id through Redis, and nothing else."""

import logging
import signal
import threading
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

from celery import Celery
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

from worker import process
from worker.settings import Lane, Settings
from worker.transport import Listener

log = logging.getLogger("cavity.broker")
TASK, DONE = "cavity.run_job", "cavity.done"
TIMEOUT = 2


def _celery(url: str) -> Celery:
    """Messages are acknowledged at once and never sent again by Celery: the job table's leases do the recovery."""
    celery = Celery("cavity", broker=url)
    celery.conf.update(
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


def _redis(url: str) -> Redis:
    return Redis.from_url(
        url, socket_connect_timeout=TIMEOUT, socket_timeout=TIMEOUT, health_check_interval=10, retry=None
    )


class Broker:
    """The API's end."""

    team: str | None = None

    def __init__(self, url: str) -> None:
        self._celery, self._redis = _celery(url), _redis(url)

    def open(self, listener: Listener) -> None:
        threading.Thread(target=self._listen, args=(listener,), daemon=True).start()

    def _listen(self, listener: Listener) -> None:
        while True:
            with suppress(RedisError), self._redis.pubsub() as channel:
                channel.subscribe(DONE)
                while True:
                    if message := channel.get_message(ignore_subscribe_messages=True, timeout=1):
                        listener(message["data"].decode(), False)
            time.sleep(0.5)

    def send(self, job_id: str, lane: Lane) -> None:
        try:
            self._celery.send_task(TASK, (job_id,), queue=f"cavity.{lane}", ignore_result=True)
        except (OperationalError, RedisError):
            log.warning("job=%s waits, since Redis is not answering", job_id)

    def upkeep(self) -> None:
        """Celery reconnects by itself."""

    def connected(self) -> bool:
        try:
            return bool(self._redis.ping())
        except RedisError:
            return False

    def close(self) -> None:
        self._celery.close()


def _consume(url: str, lane: Lane, team: str) -> None:
    process.start(lane, team)
    celery, redis = _celery(url), _redis(url)

    def run_job(job_id: str) -> None:
        process.run_job(job_id)
        with suppress(RedisError):  # the API also looks for itself, a little later
            redis.publish(DONE, job_id)

    celery.task(run_job, name=TASK)
    options = ["--pool=solo", "--without-gossip", "--without-mingle", "--without-heartbeat"]
    celery.worker_main(["--quiet", "worker", f"--queues=cavity.{lane}", *options])


def work(settings: Settings, url: str, team: str) -> None:
    """Keep a Celery worker alive for each slot, until SIGTERM or Ctrl-C."""
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    children: dict[int, BaseProcess] = {}
    while not stopping.is_set():
        for slot, lane in enumerate(settings.slots):
            if slot not in children or not children[slot].is_alive():
                children[slot] = process.SPAWN.Process(target=_consume, args=(url, lane, team))
                children[slot].start()
        time.sleep(0.2)
    process.kill_children()
