"""For load balancers and Prometheus."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST

from app.openapi import file_of
from app.service import Services
from worker.errors import Refusal

router = APIRouter(tags=["operation"])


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
