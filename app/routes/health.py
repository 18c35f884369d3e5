"""How the server stands: for load balancers, for Prometheus, and for each user."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel, Field

from app.openapi import file_of
from app.service import Services, User
from worker.refusal import Refusal

router = APIRouter(tags=["operation"])


class Account(BaseModel):
    name: str | None = Field(description="By which others share with you. Null on a server without tokens.")
    stored_bytes: int = Field(description="Of your own graphs and jobs. What is shared with you does not count.")
    max_stored_bytes: int


@router.get("/v1/me")
def show_account(service: Services, user: User) -> Account:
    used, limit = service.store.stored_bytes(user), service.settings.max_stored_bytes
    return Account(name=user or None, stored_bytes=used, max_stored_bytes=limit)


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The API is alive."""
    return {"status": "alive"}


@router.get("/readyz")
def readiness(service: Services) -> dict[str, str]:
    """200 while jobs reach warm workers, else 503 with the reason."""
    if reason := service.dispatcher.not_ready():
        raise Refusal(503, reason)
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses=file_of("text/plain"))
def metrics(service: Services) -> Response:
    return Response(service.metrics.render(), media_type=CONTENT_TYPE_LATEST)
