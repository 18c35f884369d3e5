"""Who is running what: workers' heartbeats, and the claims and leases on jobs."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from worker.database import Row
from worker.errors import Problem
from worker.settings import Lane
from worker.store import IS_ACTIVE, Store
from worker.tables import NOW, jobs, workers

HEARTBEAT = 1.5  # seconds
SILENT_AFTER = 3 * HEARTBEAT
RESEND_AFTER = 5.0
MAX_LOSSES = 3
_LOST = Problem.of(
    507,
    f"The job's worker died {MAX_LOSSES} times while running it, most likely out of memory. "
    "Ask for fewer groups, or use a larger machine.",
)

_JOB = jobs.c.id == sa.bindparam("job_id")
_QUEUED, _RUNNING = jobs.c.status == "queued", jobs.c.status == "running"
_HELD = sa.and_(_JOB, _RUNNING, jobs.c.attempt == sa.bindparam("held_attempt"))
_BACK: dict[str, Any] = {"status": "queued", "stage": "queued", "fraction": 0, "sent_at": None}
_CLAIM = (
    jobs.update()
    .where(_JOB, _QUEUED)
    .values(status="running", stage="loading", attempt=jobs.c.attempt + 1, started_at=NOW, renewed_at=NOW)
    .returning(jobs)
)
_RENEW = jobs.update().where(_HELD).values(renewed_at=NOW)
_SUCCEED = jobs.update().where(_HELD).values(status="succeeded", stage="done", fraction=1, finished_at=NOW)
_SEND = (
    jobs.update()
    .where(jobs.c.number == sa.bindparam("job_number"), _QUEUED, jobs.c.sent_at.is_(None))
    .values(sent_at=NOW)
    .returning(jobs.c.id)
)
_WARM = (
    sa.select(workers.c.lane, sa.func.count()).where(workers.c.seen_at > NOW - SILENT_AFTER).group_by(workers.c.lane)
)
_BUSY = sa.union_all(
    sa.select(jobs.c.lane, jobs.c.owner).where(_QUEUED, jobs.c.sent_at > 0),
    sa.select(jobs.c.lane, jobs.c.owner).where(_RUNNING, jobs.c.renewed_at > NOW - SILENT_AFTER),
)
_FIRST_IN_LINE = (
    sa.select(jobs.c.lane, jobs.c.owner, sa.func.min(jobs.c.number).label("number"))
    .where(_QUEUED, jobs.c.sent_at.is_(None))
    .group_by(jobs.c.lane, jobs.c.owner)
)


def _held(job: Row) -> dict[str, Any]:
    return {"job_id": job.id, "held_attempt": job.attempt}


def hand_back(engine: sa.Engine, team: str) -> None:
    """A team that was told to stop gives its jobs back, and that counts as no loss."""
    with engine.begin() as connection:
        connection.execute(workers.delete().where(workers.c.team == team))
        connection.execute(jobs.update().where(_RUNNING, jobs.c.team == team).values(_BACK))


def is_warm(engine: sa.Engine, team_prefix: str) -> bool:
    with engine.connect() as connection:
        return connection.execute(_WARM.where(workers.c.team.startswith(team_prefix))).first() is not None


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store, self._engine = store, store.engine

    def beat(self, worker_id: str, team: str, lane: Lane) -> None:
        with self._engine.begin() as connection:
            if not connection.execute(workers.update().where(workers.c.id == worker_id).values(seen_at=NOW)).rowcount:
                connection.execute(workers.insert().values(id=worker_id, team=team, lane=lane, seen_at=NOW))

    def warm_workers(self, team: str | None = None) -> Counter[str]:
        """How many there are in each lane."""
        with self._engine.connect() as connection:
            rows = connection.execute(_WARM.where(workers.c.team == team) if team else _WARM)
            return Counter(dict(rows.all()))

    def first_in_line(self) -> list[Row]:
        """Each owner's oldest unsent job in each lane."""
        with self._engine.connect() as connection:
            return list(connection.execute(_FIRST_IN_LINE))

    def busy(self) -> list[Row]:
        """The lane and owner of each job that is running or on its way to a worker."""
        with self._engine.connect() as connection:
            return list(connection.execute(_BUSY))

    def mark_sent(self, number: int) -> str | None:
        """The job's id, unless it was canceled or another API process was quicker."""
        with self._engine.begin() as connection:
            job_id: str | None = connection.scalar(_SEND, {"job_number": number})
            return job_id

    def claim(self, job_id: str, team: str) -> Row | None:
        """Of all who are told of a job, one gets it."""
        with self._engine.begin() as connection:
            return connection.execute(_CLAIM, {"job_id": job_id, "team": team}).first()

    def renew(self, job: Row, stage: str, fraction: float) -> bool:
        """False once the job is canceled, deleted or given to another worker."""
        with self._engine.begin() as connection:
            return bool(connection.execute(_RENEW, {**_held(job), "stage": stage, "fraction": fraction}).rowcount)

    def succeed(self, connection: sa.Connection, job: Row, **values: Any) -> bool:
        return bool(connection.execute(_SUCCEED, {**_held(job), **values}).rowcount)

    def fail(self, job: Row, problem: Problem) -> None:
        with self._engine.begin() as connection:
            self._store.end(
                connection, sa.and_(jobs.c.id == job.id, _RUNNING, jobs.c.attempt == job.attempt), "failed", problem
            )

    def recover(self, job_id: str | None = None) -> list[str]:
        """Queue again the jobs whose lease ran out or whose message was lost, or one whose worker has died."""
        lease = self._store.settings.lease_seconds
        lost = sa.and_(_RUNNING, jobs.c.id == job_id if job_id else jobs.c.renewed_at < NOW - lease)
        unheard = sa.and_(_QUEUED, jobs.c.id == job_id if job_id else jobs.c.sent_at < NOW - RESEND_AFTER)
        with self._engine.begin() as connection:
            connection.execute(jobs.update().where(unheard).values(sent_at=None))
            connection.execute(workers.delete().where(workers.c.seen_at < NOW - lease))
            failed = self._store.end(connection, sa.and_(lost, jobs.c.losses >= MAX_LOSSES - 1), "failed", _LOST)
            return [
                *failed,
                *connection.scalars(
                    jobs.update().where(lost).values(**_BACK, losses=jobs.c.losses + 1).returning(jobs.c.id)
                ),
            ]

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
