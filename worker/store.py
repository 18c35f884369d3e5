"""Users' graphs and jobs: a row in the database and files in the data folder, which come and go together."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import polars as pl
import sqlalchemy as sa

from core.formats.network import Network
from worker import arrayfile
from worker.access import READABLE, SHARED, SHOWN, USER, may_read
from worker.answers import Answers
from worker.arrayfile import Bundle, Draft
from worker.database import Row
from worker.errors import Problem, missing
from worker.layouts import Layouts, cached_bytes
from worker.new_graph import NewGraph
from worker.refusal import Refusal
from worker.settings import Settings
from worker.stored_graph import unpack_network
from worker.tables import IN_SMALL_LANE, NOW, graphs, jobs, noun_of, shares

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
ACTIVE = ("queued", "running")
IS_ACTIVE = sa.or_(*(jobs.c.status == status for status in ACTIVE))
TAKEN_BACK = Problem.of(410, "A graph or a job that this job needs is no longer shared with its owner.")
ABANDONED_AFTER = 3600  # seconds without a write to a draft

_OWNER, _ID = sa.bindparam("owner", type_=sa.Text), sa.bindparam("id", type_=sa.Text)
_ONE = {table: sa.select(*SHOWN[table]).where(table.c.id == _ID, READABLE[table]) for table in (graphs, jobs)}
_USAGE = sa.select(
    *(
        sa.select(sa.func.coalesce(sa.func.sum(t.c.bytes), 0)).where(t.c.owner == _OWNER).scalar_subquery()
        for t in (graphs, jobs)
    )
)
_ON_TRIAL = sa.and_(jobs.c.status == "running", jobs.c.lane == "large", IN_SMALL_LANE)  # it keeps its place in line
# `|| ''` keeps the planner off the index by owner, which holds every job that has ever ended.
_WAITING = sa.select(sa.func.count()).where(sa.or_(jobs.c.status == "queued", _ON_TRIAL), jobs.c.owner + "" == _OWNER)
_NEW_JOB = jobs.insert().values(status="queued", stage="queued", fraction=0, attempt=0, losses=0, created_at=NOW)


def _usage(connection: sa.Connection, owner: str) -> int:
    return int(sum(connection.execute(_USAGE, {"owner": owner}).one()))


def takes_labels_of(job_id: str) -> sa.ColumnElement[bool]:
    return jobs.c.request.contains(f"/v1/jobs/{job_id}")


def _delete_row(connection: sa.Connection, table: sa.Table, item_id: str) -> None:
    connection.execute(table.delete().where(table.c.id == item_id))
    connection.execute(shares.delete().where(shares.c.item == item_id))


class Store:
    """A method that takes a user sees only what is that user's own, or is shared with them."""

    def __init__(self, engine: sa.Engine, settings: Settings) -> None:
        self.engine, self.settings = engine, settings
        self.drafts = settings.folder("drafts")
        self._folders = {name: settings.folder(name) for name in ("graphs", "inputs", "results")}
        self._layouts = Layouts(settings.data_dir / "layouts", self._folders["graphs"], self.drafts)

    def path(self, folder: Literal["graphs", "inputs", "results"], item_id: str) -> Path:
        return self._folders[folder] / f"{item_id}.cavity"

    def network(self, graph_id: str) -> Network:
        return unpack_network(arrayfile.read(self.path("graphs", graph_id)))

    def network_to_fit(self, graph_id: str) -> Network:
        """With its layout at hand."""
        try:
            network = self.network(graph_id)
        except Refusal:
            if self.path("graphs", graph_id).exists():
                raise
            # The file goes before the jobs are ended, so one that is just starting may notice first.
            raise Refusal(410, "The graph was deleted, or CAVITY_DATA_DIR is not the folder that holds it.") from None
        self._layouts.provide(self.path("graphs", graph_id).name, network.graph)
        return network

    def cache_layout(self, graph: NewGraph) -> None:
        """Once a graph is stored, so that its first job need not wait."""
        self._layouts.save(self.path("graphs", graph.summary.id).name, graph.network.graph)

    def answers(self, job_id: str) -> Answers:
        return Answers.unpack(arrayfile.read(self.path("results", job_id)))

    def table(self, job_id: str, name: str) -> pl.DataFrame:
        return arrayfile.unpack_frame(arrayfile.read(self.path("results", job_id)).arrays[name])

    def graph(self, user: str, graph_id: str) -> Row:
        return self._one(graphs, user, graph_id)

    def graph_if_any(self, user: str, graph_id: str) -> Row | None:
        """None if it was deleted, or the user may not read it."""
        return self._find(graphs, user, graph_id)

    def job(self, user: str, job_id: str) -> Row:
        return self._one(jobs, user, job_id)

    def succeeded_job(self, user: str, job_id: str) -> Row:
        job = self.job(user, job_id)
        if job.status != "succeeded":
            raise Refusal(409, f"The job has no answer: its status is {job.status}. GET /v1/jobs/{job_id} says more.")
        return job

    def owned(self, table: sa.Table, user: str, item_id: str) -> Row:
        item = self._one(table, user, item_id)
        if item.owner != user:
            raise Refusal(403, f"This {noun_of(table)} is shared with you to read. Only {item.owner} may do that.")
        return item

    def _one(self, table: sa.Table, user: str, item_id: str) -> Row:
        if (item := self._find(table, user, item_id)) is None:
            raise missing(noun_of(table))
        return item

    def _find(self, table: sa.Table, user: str, item_id: str) -> Row | None:
        with self.engine.connect() as connection:
            return connection.execute(_ONE[table], {"id": item_id, "user": user}).first() if item_id.isalnum() else None

    def with_key(self, table: sa.Table, owner: str, key: str) -> Row | None:
        chosen = table.c.owner == owner, table.c.idempotency_key == key
        with self.engine.connect() as connection:
            return connection.execute(sa.select(table.c.id, table.c.fingerprint).where(*chosen)).first()

    def page(
        self, table: sa.Table, user: str, offset: int, limit: int, *, shared: bool, **filters: str | None
    ) -> tuple[list[Row], int]:
        """The user's own, or else those that others share: newest first, without jobs' results, and how many in all."""
        chosen = [table.c.owner != USER, SHARED[table]] if shared else [table.c.owner == USER]
        chosen += [table.c[name] == value for name, value in filters.items() if value is not None]
        columns = [sa.null().label("result") if column.key == "result" else column for column in SHOWN[table]]
        rows = sa.select(*columns).where(*chosen).order_by(table.c.number.desc()).offset(offset).limit(limit)
        count, asking = sa.select(sa.func.count()).select_from(table).where(*chosen), {"user": user}
        with self.engine.connect() as connection:
            return list(connection.execute(rows, asking)), connection.execute(count, asking).scalar_one()

    def rename(self, table: sa.Table, item: Row, name: str) -> Row:
        with self.engine.begin() as connection:
            connection.execute(table.update().where(table.c.id == item.id).values(name=name))
        return self._one(table, item.owner, item.id)

    def add(
        self,
        owner: str,
        graph: NewGraph | None,
        job: dict[str, Any] | None = None,
        inputs: Bundle | None = None,
        reserve: int = 0,
        *,
        key: Mapping[str, str] = {},
        borrowed: Mapping[str, sa.Table] = {},
    ) -> None:
        """Store a graph, a job or both, or nothing at all.

        `reserve` is what the job's answer will take, and `borrowed` has the ids of what it uses of other users'.
        The columns of an idempotency `key` go with the job, if there is one.
        """
        with (
            arrayfile.draft(graph.pack() if graph else None, self.drafts) as graph_file,
            arrayfile.draft(inputs, self.drafts) as inputs_file,
            self.engine.begin() as connection,
        ):
            if self.engine.dialect.name == "postgresql":  # SQLite has one writer at a time anyway
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(owner))))
            if job:
                size = reserve + (inputs_file.size if inputs_file else 0)
                connection.execute(_NEW_JOB, {**job, **key, "owner": owner, "bytes": size})
                self._check_queue(connection, owner)
                self._check_still_shared(connection, owner, borrowed)
            if graph and graph_file:
                self.insert_graph(connection, owner, graph, graph_file, {} if job else key)
            else:
                self._check_space(connection, owner)
            if job and inputs_file:
                inputs_file.publish(self.path("inputs", job["id"]))
        if graph:
            self.cache_layout(graph)

    def insert_graph(
        self, connection: sa.Connection, owner: str, graph: NewGraph, file: Draft, key: Mapping[str, str] = {}
    ) -> None:
        summary, size = graph.summary, file.size + cached_bytes(graph.network.graph)
        row = {"id": summary.id, "owner": owner, "name": summary.name, "bytes": size, **key}
        connection.execute(graphs.insert(), row | {"summary": summary.model_dump_json(exclude={"name", "owner"})})
        self._check_space(connection, owner)
        file.publish(self.path("graphs", summary.id))

    def _check_still_shared(self, connection: sa.Connection, user: str, borrowed: Mapping[str, sa.Table]) -> None:
        """Something may have been taken back while the job was planned. If that comes later, it waits for the job."""
        for item_id, table in borrowed.items():
            connection.execute(sa.select(table.c.id).where(table.c.id == item_id).with_for_update(read=True))
            if not may_read(connection, table, user, item_id):
                raise missing(noun_of(table))

    def _check_queue(self, connection: sa.Connection, owner: str) -> None:
        if connection.execute(_WAITING, {"owner": owner}).scalar_one() > (limit := self.settings.max_queued_jobs):
            raise Refusal(
                429,
                f"You have {limit:,} jobs queued, which is the limit (CAVITY_MAX_QUEUED_JOBS). "
                "Wait for some to end, or cancel some.",
            )

    def stored_bytes(self, owner: str) -> int:
        with self.engine.connect() as connection:
            return _usage(connection, owner)

    def _check_space(self, connection: sa.Connection, owner: str) -> None:
        if (used := _usage(connection, owner)) > (limit := self.settings.max_stored_bytes):
            detail = (
                f"With this you would store {used:,} bytes, past your limit of {limit:,} (CAVITY_MAX_STORED_BYTES)."
            )
            raise Refusal(413, f"{detail} Delete graphs or jobs that you no longer need.")

    def cancel(self, owner: str, job_id: str) -> Row:
        """Its worker notices at its next renewal. A job that has ended stays as it is."""
        self.owned(jobs, owner, job_id)
        with self.engine.begin() as connection:
            self.end(connection, jobs.c.id == job_id, "canceled")
        return self.job(owner, job_id)

    def end(
        self, connection: sa.Connection, which: sa.ColumnElement[bool], status: Status, problem: Problem | None = None
    ) -> list[str]:
        """End the active jobs among `which` without a result."""
        values = {
            "status": status,
            "stage": status,
            "error": problem and problem.model_dump_json(),
            "bytes": 0,
            "finished_at": NOW,
        }
        ending = jobs.update().where(which, IS_ACTIVE, jobs.c.id == sa.bindparam("job_id")).values(values)
        found = connection.scalars(sa.select(jobs.c.id).where(which, IS_ACTIVE)).all()
        ended = [job_id for job_id in found if connection.execute(ending, {"job_id": job_id}).rowcount]
        for job_id in ended:
            self.path("inputs", job_id).unlink(missing_ok=True)
        return ended

    def delete_graph(self, owner: str, graph_id: str) -> None:
        """Jobs that still need it fail, with that as their reason. Finished ones keep their answers."""
        self.owned(graphs, owner, graph_id)
        self.path("graphs", graph_id).unlink(missing_ok=True)  # first, since a full disk takes no transaction
        self._layouts.remove(self.path("graphs", graph_id).name)
        with self.engine.begin() as connection:
            _delete_row(connection, graphs, graph_id)
            self.end(
                connection,
                jobs.c.graph == graph_id,
                "failed",
                Problem.of(410, "The job's graph was deleted before it had finished."),
            )

    def delete_job(self, owner: str, job_id: str) -> None:
        self.owned(jobs, owner, job_id)
        files = self.path("inputs", job_id), self.path("results", job_id)
        files[1].unlink(missing_ok=True)
        with self.engine.begin() as connection:
            _delete_row(connection, jobs, job_id)
            self.end(connection, sa.and_(takes_labels_of(job_id), jobs.c.owner != owner), "failed", TAKEN_BACK)
        for file in files:  # the job may have finished meanwhile
            file.unlink(missing_ok=True)

    def remove_abandoned_files(self) -> None:
        """What killed processes left behind."""
        self._layouts.remove_orphans()
        for path in self.drafts.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - ABANDONED_AFTER:
                    path.unlink()
