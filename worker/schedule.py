"""Which job runs where, and which gives way. It decides from a few rows, and changes nothing itself.

A worker of the large lane keeps its job to the end. The small lane is for whatever proves short, so a job that waits
for the large lane is tried there too. One that outstays its turn gives way to a job that has not had one, and starts
again later: in the large lane, or in the small one while that is idle, until it has proved long. In each lane owners
take turns, and a job starts only if its memory fits beside that of the others on its machine.

This is a multi-level feedback queue (Corbató, Merwin-Daggett and Daley 1962), for jobs that can only start anew.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from worker.settings import Lane

TURN = 0.5  # seconds of the processor, so that neither a pause nor a crowded machine uses it up
LONGEST_TRIAL = 10.0
TRIAL_MEMORY = 2 << 30  # a larger job takes seconds for one step, and could not give way in time


class Length(IntEnum):
    """What a job has shown of itself in the small lane."""

    UNKNOWN = 0
    PAST_ITS_TURN = 1
    LONG = 2

    @classmethod
    def after(cls, seconds: float) -> "Length":
        return cls.UNKNOWN if seconds < TURN else cls.PAST_ITS_TURN if seconds < LONGEST_TRIAL else cls.LONG


@dataclass(frozen=True)
class Worker:
    id: str
    team: str  # the processes that one command started
    lane: Lane
    host: str
    memory: int  # bytes for jobs on its host, beyond what an idle process holds
    warm: bool = True


@dataclass(frozen=True)
class Job:
    number: int
    id: str
    owner: str
    lane: Lane  # in which it queues
    memory: int  # bytes, beyond what an idle process holds
    length: int = Length.UNKNOWN
    worker: str | None = None  # that runs it, or was sent it
    leaving: bool = False  # it was asked to give way
    rested: bool = True  # its last try is long enough ago for another


class Turns:
    """Next in a lane is the owner with the fewest jobs running there, and then the one served longest ago."""

    def __init__(self, workers: Iterable[Worker], placed: Iterable[Job], served: Mapping[tuple[str, str], float]):
        lanes = {worker.id: worker.lane for worker in workers}
        self._running = Counter((lanes[job.worker], job.owner) for job in placed if job.worker in lanes)
        self._served = served

    def rank(self, lane: Lane, owner: str) -> tuple[int, float]:
        return self._running[lane, owner], self._served.get((lane, owner), 0)

    def take(self, lane: Lane, owner: str) -> None:
        self._running[lane, owner] += 1


class Round:
    """What to do now: the jobs to `start`, each with its worker, and those that are to `leave` the small lane.

    `placed` jobs have a worker, and `waiting` ones have none. Of two free `workers`, the earlier is chosen.
    """

    def __init__(self, workers: Sequence[Worker], placed: Sequence[Job], waiting: Sequence[Job], turns: Turns) -> None:
        self._waiting, self._turns = list(waiting), turns
        by_id, busy = {worker.id: worker for worker in workers}, {job.worker for job in placed}
        self._free = [worker for worker in workers if worker.warm and worker.id not in busy]
        self._small_workers = sum(worker.warm and worker.lane == "small" for worker in workers)
        running = {job: by_id[job.worker] for job in placed if job.worker in by_id}
        self._on_host: dict[str, dict[Job, Lane]] = defaultdict(dict)
        for job, worker in running.items():
            self._on_host[worker.host][job] = worker.lane
        self._overstayers = {
            job: worker for job, worker in running.items() if worker.lane == "small" and worker.warm and job.length
        }
        self.start: list[tuple[Job, Worker]] = []
        self.leave = {job for job in self._overstayers if job.leaving or job.length == Length.LONG}
        self._fill_large_lane()
        self._fill_small_lane()
        self._clear_small_lane()

    def _fill_large_lane(self) -> None:
        """A worker waits for the job whose turn it is. Others would otherwise pass a large one for ever."""
        line = [job for job in (*self._waiting, *self._overstayers) if job.lane == "large"]
        for worker in self._free:
            if worker.lane != "large" or not line:
                continue
            job = min(line, key=lambda job: (self._turns.rank("large", job.owner), job.number))
            passing = [other for other, lane in self._on_host[worker.host].items() if lane == "small"]
            if not self._fits(job, worker, without=passing) or self._would_shut_out_an_older(job, worker):
                continue
            if job in self._overstayers:
                self.leave.add(job)
            elif self._fits(job, worker):
                self.start.append((job, worker))
            else:
                self.leave.update(self._overstayers.keys() & passing)
            line.remove(job)
            self._reserve(job, worker)

    def _would_shut_out_an_older(self, job: Job, worker: Worker) -> bool:
        """A run of jobs that each fill the memory must not keep a small one waiting for ever."""
        older = (other for other in self._waiting if other.lane == "small" and other.number < job.number)
        return any(other.memory + job.memory > worker.memory for other in older)

    def _fill_small_lane(self) -> None:
        for worker in self._free:
            if worker.lane == "small" and (job := self._next_trial(worker)):
                self.start.append((job, worker))
                self._reserve(job, worker)

    def _clear_small_lane(self) -> None:
        """One job gives way for each that waits for its first turn.

        Where there are several workers, the eldest such job stays. Else a stream of short ones would starve them all.
        """
        eldest = min(self._overstayers, key=lambda job: job.number, default=None) if self._small_workers > 1 else None
        for overstayer in sorted(self._overstayers, key=lambda job: (job not in self.leave, -job.number)):
            if overstayer is eldest and overstayer not in self.leave:
                continue
            job = self._next_trial(self._overstayers[overstayer], without=[overstayer])
            if job and job.length == Length.UNKNOWN:
                self.leave.add(overstayer)
                self._waiting.remove(job)

    def _next_trial(self, worker: Worker, without: Sequence[Job] = ()) -> Job | None:
        return min(
            (job for job in self._waiting if _may_be_short(job) and self._fits(job, worker, without)),
            key=lambda job: (job.length, self._turns.rank("small", job.owner), job.lane != "small", job.number),
            default=None,
        )

    def _fits(self, job: Job, worker: Worker, without: Sequence[Job] = ()) -> bool:
        """A job that is alone always starts. If it is too large for this worker, it fails and says so."""
        others = [other.memory for other in self._on_host[worker.host] if other not in without]
        return not others or sum(others) + job.memory <= worker.memory

    def _reserve(self, job: Job, worker: Worker) -> None:
        self._waiting = [other for other in self._waiting if other != job]
        self._on_host[worker.host][job] = worker.lane
        self._turns.take(worker.lane, job.owner)


def _may_be_short(job: Job) -> bool:
    if job.lane == "small":
        return True
    return job.memory <= TRIAL_MEMORY and (job.length == Length.UNKNOWN or (job.length < Length.LONG and job.rested))


def position(earlier: int, ahead: Iterable[int], behind: Iterable[int]) -> int:
    """In a lane, from 1, of a job whose owner has so many `earlier` ones waiting there.

    Each owner gets one job in each turn. `ahead` and `behind` count the waiting jobs of the owners whose turn comes
    before and after this one's.
    """
    return 1 + earlier + sum(min(n, earlier + 1) for n in ahead) + sum(min(n, earlier) for n in behind)
