"""Why a request or a job failed, as an RFC 9457 problem."""

import errno
from http import HTTPStatus

from pydantic import BaseModel
from sqlalchemy.exc import InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from core.things.errors import InputError, LimitError
from worker.refusal import Refusal

DATABASE_AWAY = (OperationalError, InterfaceError, PoolTimeout)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    job: str | None = None

    @classmethod
    def of(cls, status: int, detail: str) -> "Problem":
        return cls(title=HTTPStatus(status).phrase, status=status, detail=detail)


def missing(what: str) -> Refusal:
    """The same whether it never existed, was deleted or is someone else's."""
    return Refusal(404, f"There is no such {what}. It may have been deleted; GET /v1/{what}s lists yours.")


def cause_of(error: BaseException) -> str:
    """One line for whoever runs the server. Of a database's error it holds the driver's words, and not the query."""
    cause = getattr(error, "orig", None) or error
    return f"{type(cause).__name__}: {cause}".splitlines()[0]


def explain(error: BaseException) -> Problem:
    """Status 500 means that nobody foresaw it, so the caller should log it."""
    if isinstance(error, Refusal):
        return Problem.of(error.status, str(error))
    if isinstance(error, InputError):
        return Problem.of(413 if isinstance(error, LimitError) else 422, str(error))
    if isinstance(error, MemoryError):
        return Problem.of(507, "The server ran out of memory. Ask for fewer groups, or send a smaller graph.")
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if full or (isinstance(error, OperationalError) and "disk is full" in str(error.orig)):
        return Problem.of(
            507, "The server's disk is full. Delete graphs or jobs that you no longer need, and try again."
        )
    if isinstance(error, DATABASE_AWAY):
        return Problem.of(503, "The database is not answering. Try again in a moment.")
    return Problem.of(500, "Cavity met a fault of its own. The server's log has the details.")
