"""The database's tables. A change here needs a migration in migrations/versions."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

metadata = sa.MetaData()

graphs = sa.Table(
    "graphs",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("bytes", sa.BigInteger, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),  # JSON. The name and the owner are the columns'
    sa.Column("name", sa.Text),
    sa.Column("idempotency_key", sa.String(64)),
    sa.Column("fingerprint", sa.String(64)),  # of the request that came with the key
    sa.Index("graphs_by_owner", "owner", "number", "bytes"),
    sa.Index("graphs_by_key", "owner", "idempotency_key", unique=True),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String(32), nullable=False, unique=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("lane", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("graph", sa.String(32)),
    sa.Column("bytes", sa.BigInteger, nullable=False),
    sa.Column("idempotency_key", sa.String(64)),
    sa.Column("fingerprint", sa.String(64)),  # of the request that came with the key
    sa.Column("stage", sa.Text, nullable=False),
    sa.Column("fraction", sa.Double, nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),  # counts claims, so that a superseded worker cannot write
    sa.Column("losses", sa.Integer, nullable=False),
    sa.Column("team", sa.String(32)),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("sent_at", sa.Double),
    sa.Column("started_at", sa.Double),
    sa.Column("renewed_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("load_s", sa.Double),
    sa.Column("compute_s", sa.Double),
    sa.Column("request", sa.Text, nullable=False),  # this and the next three are JSON
    sa.Column("reading", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("result", sa.Text),
    sa.Column("memory", sa.BigInteger, nullable=False, server_default="0"),  # the estimate, in bytes
    sa.Column("length", sa.Integer, nullable=False, server_default="0"),  # a schedule.Length
    sa.Column("leaving", sa.Boolean, nullable=False, server_default=sa.false()),  # it was asked to give way
    sa.Column("worker", sa.String(32)),  # that it was sent to
    sa.Column("name", sa.Text),
    sa.Column("borrowed", sa.Boolean, nullable=False, server_default=sa.false()),  # its graph is someone else's
    sa.Index("jobs_by_owner", "owner", "number", "bytes"),
    sa.Index("jobs_by_status", "status", "sent_at", "lane", "owner", "number"),
    sa.Index("jobs_by_end", "finished_at"),
    sa.Index("jobs_by_key", "owner", "idempotency_key", unique=True),
)

shares = sa.Table(
    "shares",
    metadata,
    sa.Column("item", sa.String(32), primary_key=True),  # a graph's id or a job's
    sa.Column("reader", sa.Text, primary_key=True),  # a token's name, or access.EVERYONE
    sa.Index("shares_by_reader", "reader", "item"),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("team", sa.String(32), nullable=False),  # the processes that one command started
    sa.Column("lane", sa.Text, nullable=False),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("memory", sa.BigInteger, nullable=False),  # for all the jobs on its host
    sa.Column("seen_at", sa.Double, nullable=False),
)

turns = sa.Table(
    "turns",
    metadata,
    sa.Column("lane", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("served_at", sa.Double, nullable=False),
)

IN_SMALL_LANE = jobs.c.worker.in_(sa.select(workers.c.id).where(workers.c.lane == "small"))


def noun_of(table: sa.Table) -> str:
    return table.name.removesuffix("s")


class _Now(FunctionElement[float]):
    """Unix time by the database's clock, which is the only one that all machines share."""

    type = sa.Double()
    inherit_cache = True


@compiles(_Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(_Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "extract(epoch from clock_timestamp())::float8"


NOW = _Now()
