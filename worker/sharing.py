"""Give others a graph or a job to read, and take it back. access.py says what they then see."""

from typing import Annotated

import sqlalchemy as sa
from pydantic import BaseModel, Field

from core.things.errors import InputError
from worker.access import EVERYONE, may_read
from worker.database import Row
from worker.errors import missing
from worker.jobs.fields import ONE_OR_MORE, Strict
from worker.refusal import Refusal
from worker.store import IS_ACTIVE, TAKEN_BACK, Store, takes_labels_of
from worker.tables import graphs, jobs, noun_of, shares
from worker.tokens import NOBODY, without_tokens


class Readers(Strict):
    """They replace those that it had."""

    users: Annotated[list[str], ONE_OR_MORE] = Field(
        default=[], max_length=1000, description="Their names, as `GET /v1/me` tells each of them."
    )
    everyone: bool = Field(default=False, description="Everyone with a token, now or later.")


class Sharing(BaseModel):
    users: list[str]
    everyone: bool
    notes: list[str] = Field(description="What these readers will not see.")


def sharing_of(store: Store, table: sa.Table, item: Row) -> Sharing:
    with store.engine.connect() as connection:
        readers = _readers(connection, item)
    notes = []
    if table is jobs and item.borrowed:
        notes.append("Its graph is someone else's, so only those who may read that graph see this job.")
    elif table is jobs and item.graph:
        notes.append(
            "Readers see the answer, with the nodes' ids. For the edges, the attributes and the report's pictures, "
            f"share /v1/graphs/{item.graph} too."
        )
    return Sharing(users=sorted(readers - {EVERYONE}), everyone=EVERYONE in readers, notes=notes)


def share(store: Store, table: sa.Table, item: Row, readers: Readers) -> None:
    """Those who lose the item also lose their unfinished jobs that need it."""
    if item.owner == NOBODY and (readers.users or readers.everyone):
        raise Refusal(
            409,
            "This server has no tokens, so it has no users to share with. "
            "Run `cavity token add YOUR_NAME --adopt`, and `cavity token add NAME` for each of the others.",
        )
    users = set(readers.users) - {item.owner}
    with store.engine.begin() as connection:
        # This locks the row, so that the item is not deleted meanwhile, and no job on it slips in.
        if not connection.execute(table.update().where(table.c.id == item.id).values(name=table.c.name)).rowcount:
            raise missing(noun_of(table))
        if unknown := without_tokens(connection, users - (_readers(connection, item) - {EVERYONE})):
            raise InputError(
                f"users: nobody with a valid token is called {', '.join(repr(name[:70]) for name in unknown[:5])}. "
                "Nothing was changed. `GET /v1/me` tells each user their name, whose case matters."
            )
        connection.execute(shares.delete().where(shares.c.item == item.id))
        if rows := [{"item": item.id, "reader": reader} for reader in [*users, *[EVERYONE] * readers.everyone]]:
            connection.execute(shares.insert(), rows)
        needs_it = jobs.c.graph == item.id if table is graphs else takes_labels_of(item.id)
        for user in connection.scalars(sa.select(jobs.c.owner).where(IS_ACTIVE, needs_it).distinct()).all():
            if not may_read(connection, table, user, item.id):
                store.end(connection, sa.and_(needs_it, jobs.c.owner == user), "failed", TAKEN_BACK)


def _readers(connection: sa.Connection, item: Row) -> set[str]:
    return set(connection.scalars(sa.select(shares.c.reader).where(shares.c.item == item.id)))
