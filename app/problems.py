"""Every error leaves as application/problem+json."""

import difflib
import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from worker.errors import Problem, explain
from worker.refusal import Refusal

MEDIA_TYPE = "application/problem+json"
LONGEST_DETAIL = 10_000  # characters. It may quote a cell of any length
log = logging.getLogger("cavity.api")
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "2"}}
_PLAINER = {"extra_forbidden": "there is no such field", "missing": "it is required, but is missing or empty"}
_ROUTING = {
    404: "There is no such route. /docs lists them.",
    405: "This route does not take that method. /docs lists what it takes.",
}


def reply(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    headers = {**_HEADERS.get(problem.status, {}), **(headers or {})}
    return Response(problem.model_dump_json(exclude_none=True), problem.status, headers, MEDIA_TYPE)


async def handle(_: Request, error: Exception) -> Response:
    return reply_to(error)


def reply_to(error: Exception) -> Response:
    return reply(problem_of(error), error.headers if isinstance(error, HTTPException) else None)


def problem_of(error: BaseException) -> Problem:
    """It logs what the sender is not to blame for."""
    if isinstance(error, HTTPException):
        return Problem.of(error.status_code, _ROUTING.get(error.status_code, error.detail))
    if isinstance(error, ValidationError | RequestValidationError):
        return Problem.of(422, _invalid(error.errors()))
    problem = explain(error)
    if problem.status >= 500 and not isinstance(error, Refusal):
        log.error("%s", problem.detail, exc_info=error if problem.status == 500 else None)
    return problem.model_copy(update={"detail": problem.detail[:LONGEST_DETAIL]})


def unknown_field(name: str, known: Collection[str]) -> str:
    near = difflib.get_close_matches(name[:100].lower(), known, 1)
    return f"{name[:100]}: there is no such field. " + (
        f"Did you mean `{near[0]}`?" if near else f"This route takes {', '.join(known) or 'none'}."
    )


def _invalid(errors: Sequence[Mapping[str, Any]]) -> str:
    def described(error: Mapping[str, Any]) -> str:
        parts = [str(part)[:100] for part in error["loc"] if part not in ("query", "path", "header")]
        place = ".".join(
            part for part in parts if "<" not in part and "[" not in part
        )  # the rest name branches of a union
        return f"{place}: {_PLAINER.get(error['type'], error['msg'])}."

    return " ".join(dict.fromkeys(map(described, errors[:5])))
