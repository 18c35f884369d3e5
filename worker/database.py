"""Connect to the database, and bring its tables up to date."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from worker.errors import Refusal
from worker.settings import Settings

Row = sa.Row[*tuple[Any, ...]]


def connect(settings: Settings) -> sa.Engine:
    url = sa.make_url(
        settings.database_url or sa.URL.create("sqlite", database=str(settings.folder("database") / "cavity.db"))
    )
    if url.get_backend_name() == "postgresql":
        url, patience = url.set(drivername="postgresql+psycopg"), {"connect_timeout": 5}
        return sa.create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=patience)
    return sa.create_engine(url, hide_parameters=True, pool_size=16, connect_args={"timeout": 30})


def migrate(engine: sa.Engine, settings: Settings) -> None:
    """Processes that start together take turns. Each migration is one transaction."""
    from alembic import command, config, util  # worker processes need not wait for this import

    options = config.Config()
    options.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with FileLock(settings.folder() / "migration.lock"), engine.begin() as connection:
        if engine.dialect.name == "postgresql":
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(0xCA717)))
        else:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver begins no transaction for DDL
        options.attributes["connection"] = connection
        try:
            command.upgrade(options, "head")
        except util.CommandError as error:
            raise Refusal(409, f"The database was written by a newer Cavity ({error}). Upgrade this one.") from None
