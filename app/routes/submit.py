"""One POST route for each kind of job."""

from typing import Any

from fastapi import APIRouter, Request, Response

from app import problems
from app.body import RawBody, receive_body
from app.openapi import body_of, job_model
from app.replies import Key, Wait, job_reply
from app.service import Services, User
from worker.errors import Problem
from worker.intake import add_job
from worker.jobs import KINDS
from worker.jobs.kind import Kind
from worker.store import ACTIVE, Store

DEFAULT_WAIT = 30
router = APIRouter(tags=["run a job"])


def _add_job(store: Store, user: str, kind_name: str, body: RawBody, key: str | None) -> str:
    kind = KINDS[kind_name]
    return add_job(store, user, kind, body.fields(kind.request, store.settings.limits), key)


def _add_route(kind: Kind[Any]) -> None:
    async def submit(
        request: Request, service: Services, user: User, wait: Wait, idempotency_key: Key = None
    ) -> Response:
        """Waits up to 30 s. The reply is the finished job (200), or the job so far (202)."""
        async with receive_body(request, service.store.drafts) as body:
            job_id = await service.aside(user, _add_job, user, kind.name, body, idempotency_key)
        service.dispatcher.wake()
        job = await service.wait(user, job_id, DEFAULT_WAIT if wait is None else wait)
        if job.status == "failed":
            problem = Problem.model_validate_json(job.error).model_copy(update={"job": job_id})
            return problems.reply(problem, {"Location": f"/v1/jobs/{job_id}"})
        return await job_reply(service, user, job, 202 if job.status in ACTIVE else 200)

    model = job_model(kind)
    router.add_api_route(
        f"/{kind.name}",
        submit,
        methods=["POST"],
        name=kind.name.replace("-", "_"),
        summary=kind.summary,
        response_model=model,
        responses={202: {"model": model, "description": "Still queued or running. Follow `Location`."}},
        openapi_extra=body_of(kind.request, kind.example),
    )


for _kind in KINDS.values():
    _add_route(_kind)
