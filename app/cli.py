"""The `cavity` command. Imports wait until a command needs them, so that `--help` is quick."""

import hashlib
import os
import secrets
import socket
import sys
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from app.local import start
from app.local.wording import without_http
from core.things.errors import InputError

if TYPE_CHECKING:
    from sqlalchemy import Engine

    from worker.settings import Settings
    from worker.tokens import Tokens
    from worker.transport import Transport

cli = typer.Typer(
    help="Find the groups in a network.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
token = typer.Typer(help="Access tokens. Once one exists, every request needs one.", no_args_is_help=True)
cli.add_typer(token, name="token")


def _job(context: typer.Context) -> None:
    """Stands in for a kind's own command, which is built only when it is called."""
    assert context.info_name
    start.run_command(context.info_name, sys.argv[2:], _settings)


for _name, _summary in start.summaries():
    cli.command(
        _name,
        help=f"{without_http(_summary)}.",
        add_help_option=False,
        context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
        rich_help_panel="Jobs, which need no server",
    )(_job)


def _settings() -> "Settings":
    from pydantic import ValidationError

    from worker.process import start_logging
    from worker.settings import Settings

    start_logging()
    try:
        return Settings()
    except ValidationError as error:
        sys.exit("\n".join(f"CAVITY_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors()))


def _database(settings: "Settings") -> "Engine":
    from worker.database import connect, migrate

    engine = connect(settings)
    migrate(engine, settings)
    return engine


def _tokens() -> "Tokens":
    from worker.process import loading

    with loading():
        from worker.tokens import Tokens

        return Tokens(_database(_settings()))


def _transport(settings: "Settings") -> "Transport":
    if settings.broker_url:
        from worker.broker import Broker

        return Broker(settings.broker_url)
    from worker.pool import LocalPool

    return LocalPool(settings)


@cli.command()
def serve(host: str = "127.0.0.1", port: Annotated[int, typer.Option(min=0, max=65535)] = 8000) -> None:
    """Run the API. Without CAVITY_BROKER_URL it also runs the jobs."""
    from app import side_start
    from worker.process import loading

    settings = _settings()
    transport = _transport(settings)  # first, so that workers warm up while the API loads
    side_start.start_template()
    try:
        with loading():
            from app import main
            from app.guard import is_loopback
            from app.service import Service

            service = Service(settings, _database(settings), transport)
        if not is_loopback(host) and not service.tokens.all():
            raise InputError(
                f"Anyone who can reach {host} could use this server. "
                "Run `cavity token add NAME` first, or leave out --host."
            )
        main.serve(service, host, port)
    finally:
        transport.close()


@cli.command()
def worker(
    check: Annotated[
        bool, typer.Option(help="Only tell, by the exit status, whether one is warm on this host.")
    ] = False,
) -> None:
    """Run jobs that come through Celery and Redis."""
    from worker.process import loading

    with loading():
        from worker import broker
        from worker.errors import DATABASE_AWAY
        from worker.ledger import hand_back, is_warm

    settings, host = _settings(), hashlib.sha256(socket.gethostname().encode()).hexdigest()[:12]
    if not settings.broker_url:
        raise InputError(
            "A worker needs CAVITY_BROKER_URL, such as redis://localhost:6379. "
            "Without one, `cavity serve` runs the jobs itself."
        )
    engine, team = _database(settings), host + secrets.token_hex(10)
    if check:
        raise typer.Exit(0 if is_warm(engine, host) else 1)
    broker.work(settings, team)
    with suppress(*DATABASE_AWAY):  # then the leases run out
        hand_back(engine, team)


@cli.command()
def warm() -> None:
    """Compile the kernels now, so that the first start need not."""
    from core.warm import warm_up

    warm_up()


@token.command()
def add(
    name: str, adopt: Annotated[bool, typer.Option(help="Give NAME what was stored before there were tokens.")] = False
) -> None:
    """Print a new token, once. Tokens with the same name share their graphs and jobs."""
    tokens = _tokens()
    print(tokens.add(name, adopt=adopt))
    if count := tokens.unowned():
        print(
            f"{count} graphs and jobs from before there were tokens are kept, but nobody sees them. "
            "--adopt gives them to a name.",
            file=sys.stderr,
        )


@token.command("list")
def list_tokens() -> None:
    """Show each token's name, when it was made, and whether it is valid."""
    for row in _tokens().all():
        print(
            f"{row.name}\t{datetime.fromtimestamp(row.created_at, UTC):%Y-%m-%d %H:%M} "
            f"UTC\t{'revoked' if row.revoked_at else 'valid'}"
        )


@token.command()
def revoke(name: str) -> None:
    """End all of NAME's tokens. Their data stays, and a new token with that name sees it again."""
    _tokens().revoke(name)


def main() -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its threads would spin as NumPy loads, and no command uses them
    try:
        cli()
    except OSError as error:
        sys.exit(f"Cavity cannot start: {error}")
    except Exception as error:
        from worker.errors import explain

        if (problem := explain(error)).status == 500:
            raise
        sys.exit(f"{problem.detail} {getattr(error, 'orig', '')}".strip())
