"""Who is running what: workers' heartbeats, and the claims and leases on jobs."""

import logging
import socket
from collections import Counter
from typing import Any, Literal

import sqlalchemy as sa

from worker.database import Row, alone
from worker.errors import Problem
from worker.schedule import Length
from worker.settings import Lane
from worker.store import IS_ACTIVE, Store
from worker.tables import NOW, jobs, workers

log = logging.getLogger("cavity.dispatch")
HEARTBEAT = 1.5  # seconds
SILENT_AFTER = 3 * HEARTBEAT
MAX_LOSSES = 3
_LOST = Problem.of(
    507,
    f"The job's worker died {MAX_LOSSES} times while running it, most likely out of memory. "
    "Ask for fewer groups, or use a larger machine.",
)

Order = Literal["go on", "give way", "stop"]
QUEUED, RUNNING = jobs.c.status == "queued", jobs.c.status == "running"
WARM = workers.c.seen_at > NOW - SILENT_AFTER
_JOB = jobs.c.id == sa.bindparam("job_id")
# A job whose lease ran out is still its worker's, until another claims it.
_HELD = sa.and_(_JOB, IS_ACTIVE, jobs.c.attempt == sa.bindparam("held_attempt"))
_BACK: dict[str, Any] = {
    "status": "queued",
    "stage": "queued",
    "fraction": 0,
    "sent_at": None,
    "worker": None,
    "leaving": False,
    "lane": sa.case((jobs.c.length > 0, "large"), else_=jobs.c.lane),
}
_CLAIM = (
    jobs.update()
    .where(_JOB, QUEUED, jobs.c.worker == sa.bindparam("claimant"))
    .values(status="running", stage="loading", attempt=jobs.c.attempt + 1, started_at=NOW, renewed_at=NOW)
)
_CLAIMED = sa.select(jobs).where(_JOB)
_RENEW = jobs.update().where(_HELD).values(status="running", renewed_at=NOW)
_LEAVING = sa.select(jobs.c.leaving).where(_JOB)
_GIVE_WAY = jobs.update().where(_HELD).values({**_BACK, "lane": "large", "attempt": jobs.c.attempt + 1})
_SUCCEED = jobs.update().where(_HELD).values(status="succeeded", stage="done", fraction=1, finished_at=NOW)
_WARM_BY_LANE = sa.select(workers.c.lane, sa.func.count()).where(WARM).group_by(workers.c.lane)
_SIGNS = sa.select(*jobs.c["id", "status", "worker", "attempt", "sent_at", "renewed_at"])
_SIGNS_OF_LIFE = sa.union_all(_SIGNS.where(QUEUED, jobs.c.sent_at > 0), _SIGNS.where(RUNNING))


def _held(job: Row) -> dict[str, Any]:
    return {"job_id": job.id, "held_attempt": job.attempt}


def hand_back(engine: sa.Engine, team: str) -> None:
    """A team that was told to stop gives its jobs back, and that counts as no loss."""
    its_own = jobs.c.worker.in_(sa.select(workers.c.id).where(workers.c.team == team))
    with engine.begin() as connection:
        connection.execute(
            jobs.update().where(IS_ACTIVE, sa.or_(its_own, RUNNING & (jobs.c.team == team))).values(_BACK)
        )
        connection.execute(workers.delete().where(workers.c.team == team))


def is_warm(engine: sa.Engine, team_prefix: str) -> bool:
    with engine.connect() as connection:
        return connection.execute(_WARM_BY_LANE.where(workers.c.team.startswith(team_prefix))).first() is not None


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store, self._engine = store, store.engine

    def beat(self, worker_id: str, team: str, lane: Lane) -> None:
        with self._engine.begin() as connection:
            if not connection.execute(workers.update().where(workers.c.id == worker_id).values(seen_at=NOW)).rowcount:
                machine = {"host": socket.gethostname(), "memory": int(self._store.settings.max_job_memory)}
                connection.execute(workers.insert().values(id=worker_id, team=team, lane=lane, seen_at=NOW, **machine))

    def warm_workers(self, team: str | None = None) -> Counter[str]:
        """How many there are in each lane."""
        with self._engine.connect() as connection:
            rows = connection.execute(_WARM_BY_LANE.where(workers.c.team == team) if team else _WARM_BY_LANE)
            return Counter(dict(rows.all()))

    def claim(self, job_id: str, worker_id: str, team: str) -> Row | None:
        """Only the worker to which the job was last sent gets it, and only once."""
        with self._engine.begin() as connection:
            if not connection.execute(_CLAIM, {"job_id": job_id, "claimant": worker_id, "team": team}).rowcount:
                return None
            return connection.execute(_CLAIMED, {"job_id": job_id}).one()

    def renew(self, job: Row, stage: str, fraction: float, length: Length) -> Order:
        """The worker is to stop once the job is canceled, deleted or claimed by another.

        A worker that was given up for dead, and is heard from again, takes back the loss that was counted.
        """
        progress = {"stage": stage, "fraction": fraction, "length": int(length)}
        with self._engine.begin() as connection:
            if connection.execute(
                _RENEW, {**_held(job), **progress, "worker": job.worker, "losses": job.losses}
            ).rowcount:
                return "give way" if length and connection.scalar(_LEAVING, {"job_id": job.id}) else "go on"
        return "stop"

    def was_not_lost(self, job: Row) -> None:
        """Its worker was only silent, and has woken to find that another has the job."""
        with self._engine.begin() as connection:
            counted = jobs.c.id == job.id, jobs.c.losses > job.losses
            connection.execute(jobs.update().where(*counted).values(losses=jobs.c.losses - 1))

    def give_way(self, job: Row, length: Length) -> None:
        with self._engine.begin() as connection:
            connection.execute(_GIVE_WAY, {**_held(job), "length": int(length)})

    def succeed(self, connection: sa.Connection, job: Row, **values: Any) -> bool:
        return bool(connection.execute(_SUCCEED, {**_held(job), **values}).rowcount)

    def fail(self, job: Row, problem: Problem) -> None:
        with self._engine.begin() as connection:
            self._store.end(connection, sa.and_(jobs.c.id == job.id, jobs.c.attempt == job.attempt), "failed", problem)

    def signs_of_life(self, connection: sa.Connection) -> list[Row]:
        """A row for each job that has a worker. It changes whenever that worker is heard from."""
        return list(connection.execute(_SIGNS_OF_LIFE))

    def take_back(self, connection: sa.Connection, sign: Row) -> None:
        """Queue a job again, unless it has moved on since this sign. If it was running, that is a loss."""
        unchanged = sa.and_(*(jobs.c[name] == getattr(sign, name) for name in ("id", "status", "worker", "attempt")))
        if sign.status == "queued":
            connection.execute(jobs.update().where(unchanged).values(_BACK))
        elif (
            self._store.end(connection, sa.and_(unchanged, jobs.c.losses >= MAX_LOSSES - 1), "failed", _LOST)
            or connection.execute(jobs.update().where(unchanged).values(**_BACK, losses=jobs.c.losses + 1)).rowcount
        ):
            log.warning("job=%s lost its worker", sign.id)

    def bury(self, worker_id: str) -> None:
        """The worker's process has ended, so there is no need to wait for its lease."""
        with alone(self._engine) as connection:
            connection.execute(workers.delete().where(workers.c.id == worker_id))
            for sign in self.signs_of_life(connection):
                if sign.worker == worker_id:
                    self.take_back(connection, sign)

    def forget_silent_workers(self, connection: sa.Connection, but: list[str]) -> None:
        """One that is alive after all comes back with its next heartbeat."""
        connection.execute(workers.delete().where(~WARM, workers.c.id.not_in(but)))

    def depths(self) -> list[Row]:
        """The number of active jobs, by status and lane."""
        with self._engine.connect() as connection:
            return list(
                connection.execute(
                    sa.select(jobs.c.status, jobs.c.lane, sa.func.count())
                    .where(IS_ACTIVE)
                    .group_by(jobs.c.status, jobs.c.lane)
                )
            )

    def ended_after(self, moment: float) -> list[Row]:
        columns = jobs.c["kind", "status", "created_at", "started_at", "finished_at"]
        with self._engine.connect() as connection:
            return list(
                connection.execute(sa.select(*columns).where(jobs.c.finished_at > moment).order_by(jobs.c.finished_at))
            )
