"""What an owner does alike to a graph and to a job: rename it, share it, and take that back."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, TypeVar

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Path, Request, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from app.body import receive_body
from app.openapi import body_of
from app.service import Service, Services, User
from worker.database import Row
from worker.jobs.fields import Renaming
from worker.sharing import Readers, Sharing, share, sharing_of
from worker.tables import noun_of

Fields = TypeVar("Fields", bound=BaseModel)


async def _fields(request: Request, service: Service, model: type[Fields]) -> Fields:
    """The guard keeps these bodies small, so they need not be parsed aside."""
    async with receive_body(request, service.store.drafts) as body:
        return model.model_validate(await run_in_threadpool(body.fields, model, service.settings.limits))


def add_owners_routes(
    router: APIRouter, table: sa.Table, reply_model: Any, reply: Callable[[Service, str, Row], Awaitable[Response]]
) -> None:
    noun = noun_of(table)
    here = f"/{{{noun}_id}}"

    def owned(item_id: Annotated[str, Path(alias=f"{noun}_id")], service: Services, user: User) -> Row:
        return service.store.owned(table, user, item_id)

    @router.patch(
        here, name=f"rename_{noun}", response_model=reply_model, openapi_extra=body_of(Renaming, {"name": "karate"})
    )
    async def rename(request: Request, item: Annotated[Row, Depends(owned)], service: Services) -> Response:
        name = (await _fields(request, service, Renaming)).name
        return await reply(service, item.owner, await run_in_threadpool(service.store.rename, table, item, name))

    @router.get(f"{here}/sharing", name=f"show_{noun}_sharing")
    def show_sharing(item: Annotated[Row, Depends(owned)], service: Services) -> Sharing:
        """Only its owner sees whom it is shared with."""
        return sharing_of(service.store, table, item)

    @router.put(f"{here}/sharing", name=f"share_{noun}", openapi_extra=body_of(Readers, {"users": ["ann"]}))
    async def set_sharing(request: Request, item: Annotated[Row, Depends(owned)], service: Services) -> Sharing:
        """These, and no others, may now read it and run their own jobs on it."""
        await run_in_threadpool(share, service.store, table, item, await _fields(request, service, Readers))
        return await run_in_threadpool(sharing_of, service.store, table, item)

    @router.delete(f"{here}/sharing", name=f"unshare_{noun}", status_code=204)
    def end_sharing(item: Annotated[Row, Depends(owned)], service: Services) -> None:
        """Takes it back from all. Their unfinished jobs that need it fail."""
        share(service.store, table, item, Readers())
