"""Connect to the database, and bring its tables up to date.

All SQL must run on SQLite 3.34, which RHEL 9 has. That rules out RETURNING and DROP COLUMN.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from worker.refusal import Refusal
from worker.settings import Settings

Row = sa.Row[*tuple[Any, ...]]
_LOCK = sa.select(sa.func.pg_advisory_xact_lock(0xCA717))


def connect(settings: Settings) -> sa.Engine:
    url = sa.make_url(
        settings.database_url or sa.URL.create("sqlite", database=str(settings.folder("database") / "cavity.db"))
    )
    if url.get_backend_name() == "postgresql":
        url, patience = url.set(drivername="postgresql+psycopg"), {"connect_timeout": 5}
        try:
            return sa.create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=patience)
        except ImportError:
            advice = "In Cavity's folder, run: pip install '.[postgresql]'"
            raise Refusal(503, f"CAVITY_DATABASE_URL names PostgreSQL, whose driver is missing. {advice}") from None
    return sa.create_engine(url, hide_parameters=True, pool_size=16, connect_args={"timeout": 30})


@contextmanager
def alone(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction that no other of its kind overlaps, in any process."""
    with engine.begin() as connection:
        if engine.dialect.name == "postgresql":
            connection.execute(_LOCK)
        else:
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver begins none for a query or for DDL
        yield connection


def migrate(engine: sa.Engine, settings: Settings) -> None:
    """Processes that start together take turns. Each migration is one transaction."""
    from alembic import command, config, util  # worker processes need not wait for this import

    options = config.Config()
    options.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with FileLock(settings.folder() / "migration.lock"):
        if engine.dialect.name == "sqlite":
            with engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        with alone(engine) as connection:
            options.attributes["connection"] = connection
            try:
                command.upgrade(options, "head")
            except util.CommandError as error:
                detail = f"The database was written by a newer Cavity ({error}). Upgrade this one."
                raise Refusal(409, detail) from None
