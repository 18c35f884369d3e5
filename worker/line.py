"""The line of waiting jobs, as the tables hold it: what the schedule decides from, and where a job stands."""

from collections.abc import Sequence
from itertools import starmap

import sqlalchemy as sa

from core.searching.memory import BASE_MEMORY
from worker.database import Row
from worker.ledger import QUEUED, RUNNING, WARM
from worker.schedule import Job, Turns, Worker, position
from worker.settings import LANES
from worker.tables import IN_SMALL_LANE, NOW, jobs, turns, workers


def _beyond_idle(memory: sa.ColumnElement[int]) -> sa.ColumnElement[int]:
    """Every estimate includes the process itself, which is there whether it has a job or not."""
    return sa.case((memory > BASE_MEMORY, memory - BASE_MEMORY), else_=0)


_UNSENT = sa.and_(QUEUED, jobs.c.sent_at.is_(None))
_RESTED = sa.func.coalesce(jobs.c.renewed_at, 0) + jobs.c.attempt < NOW  # a second more after each try
_JOBS = sa.select(
    *jobs.c["number", "id", "owner", "lane"],
    _beyond_idle(jobs.c.memory),
    *jobs.c["length", "worker", "leaving"],
    _RESTED,
)
_PLACED = sa.union_all(_JOBS.where(QUEUED, jobs.c.sent_at > 0), _JOBS.where(RUNNING))
# Of an owner's jobs that are alike to the schedule, only the oldest can be next.
_OLDEST = sa.select(sa.func.min(jobs.c.number)).where(_UNSENT).correlate(None)
_WAITING = _JOBS.where(jobs.c.number.in_(_OLDEST.group_by(*jobs.c["lane", "owner", "memory", "length"], _RESTED)))
_ANYTHING = sa.select(sa.exists().where(_UNSENT) | sa.exists().where(RUNNING, jobs.c.length > 0, IN_SMALL_LANE))
_WORKERS = sa.select(*workers.c["id", "team", "lane", "host"], _beyond_idle(workers.c.memory), WARM)
_SERVED = sa.select(turns)
_SEND = jobs.update().where(jobs.c.number == sa.bindparam("job_number"), _UNSENT).values(sent_at=NOW)
_SERVE = (
    turns.update()
    .where(turns.c.lane == sa.bindparam("in_lane"), turns.c.owner == sa.bindparam("of_owner"))
    .values(served_at=NOW)
)
_QUEUES = (
    sa.select(jobs.c.lane, jobs.c.owner, sa.func.count().label("size"), sa.func.min(jobs.c.number).label("oldest"))
    .where(_UNSENT)
    .group_by(jobs.c.lane, jobs.c.owner)
)
_QUEUE = (
    sa.select(jobs.c.number)
    .where(_UNSENT, jobs.c.lane == sa.bindparam("lane"), jobs.c.owner == sa.bindparam("owner"))
    .order_by(jobs.c.number)
)


def anything_to_decide(engine: sa.Engine) -> bool:
    """Whether a job waits, or has outstayed its turn. Asking takes no lock."""
    with engine.connect() as connection:
        return bool(connection.scalar(_ANYTHING))


class Line:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self.workers = list(starmap(Worker, connection.execute(_WORKERS)))
        self.placed = list(starmap(Job, connection.execute(_PLACED)))
        served = {(lane, owner): moment for lane, owner, moment in connection.execute(_SERVED)}
        self.turns = Turns(self.workers, self.placed, served)

    def waiting(self) -> list[Job]:
        return list(starmap(Job, self._connection.execute(_WAITING)))

    def assign(self, job: Job, worker: Worker) -> bool:
        """False if the job was canceled meanwhile."""
        if not self._connection.execute(_SEND, {"job_number": job.number, "worker": worker.id}).rowcount:
            return False
        if not self._connection.execute(_SERVE, {"in_lane": worker.lane, "of_owner": job.owner}).rowcount:
            self._connection.execute(turns.insert().values(lane=worker.lane, owner=job.owner, served_at=NOW))
        return True

    def ask_to_leave(self, job: Job) -> None:
        still_there = jobs.c.number == job.number, RUNNING, jobs.c.worker == job.worker
        self._connection.execute(jobs.update().where(*still_there).values(leaving=True))

    def positions(self, owner: str) -> dict[int, int]:
        """Of the owner's jobs that wait for a worker, by their numbers."""
        found = {}
        queues = self._connection.execute(_QUEUES).all()
        for lane in LANES:
            ranked = sorted(
                (self.turns.rank(lane, row.owner), row.oldest, row.owner, row.size)
                for row in queues
                if row.lane == lane
            )
            owners, sizes = [entry[2] for entry in ranked], [entry[3] for entry in ranked]
            if owner in owners:
                turn = owners.index(owner)
                for earlier, number in enumerate(self._connection.scalars(_QUEUE, {"lane": lane, "owner": owner})):
                    found[number] = position(earlier, sizes[:turn], sizes[turn + 1 :])
        return found


def queue_positions(engine: sa.Engine, shown: Sequence[Row]) -> list[int | None]:
    """For each of these jobs that is queued. One that is on its way to a worker is first."""
    found: dict[int, int] = {}
    if owners := {job.owner for job in shown if job.status == "queued" and job.sent_at is None}:
        with engine.connect() as connection:
            line = Line(connection)
            for owner in owners:
                found |= line.positions(owner)
    return [found.get(job.number, 1) if job.status == "queued" else None for job in shown]
