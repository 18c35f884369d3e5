"""Who may read what, as SQL. Every look at a graph or a job on a user's behalf goes through these conditions."""

from typing import Any

import sqlalchemy as sa

from worker.tables import graphs, jobs, shares

EVERYONE = "*"  # as a reader. No token can have this name
USER = sa.bindparam("user", type_=sa.Text)  # who asks

_GIVEN = sa.select(shares.c.item).where(sa.or_(shares.c.reader == USER, shares.c.reader == EVERYONE))
_SHARED_GRAPH = graphs.c.id.in_(_GIVEN)
_READS_ITS_GRAPH = sa.exists().where(graphs.c.id == jobs.c.graph, sa.or_(graphs.c.owner == USER, _SHARED_GRAPH))
# An answer names the graph's nodes, so a job on someone else's graph reaches only those who may read that graph.
_SHARED_JOB = sa.and_(jobs.c.id.in_(_GIVEN), sa.or_(~jobs.c.borrowed, _READS_ITS_GRAPH))
_KNOWS_ITS_GRAPH = sa.or_(jobs.c.graph.is_(None), sa.and_(jobs.c.owner == USER, ~jobs.c.borrowed), _READS_ITS_GRAPH)

SHARED = {graphs: _SHARED_GRAPH, jobs: _SHARED_JOB}
READABLE = {table: sa.or_(table.c.owner == USER, shared) for table, shared in SHARED.items()}
# A row as the user may see it. Users know their own graphs even after deleting them.
SHOWN: dict[sa.Table, list[sa.ColumnElement[Any]]] = {
    graphs: list(graphs.c),
    jobs: [
        *(column for column in jobs.c if column.name != "reading"),
        sa.case((_KNOWS_ITS_GRAPH, jobs.c.reading)).label("reading"),
        _KNOWS_ITS_GRAPH.label("knows_graph"),
    ],
}


def may_read(connection: sa.Connection, table: sa.Table, user: str, item_id: str) -> bool:
    readable = sa.select(table.c.id).where(table.c.id == item_id, READABLE[table])
    return connection.scalar(readable, {"user": user}) is not None
