"""A request's fields, whether it is a form, JSON, or a bare file with options in the query."""

import asyncio
import io
import re
from collections.abc import AsyncGenerator, AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from app.problems import unknown_field
from core.formats.content import JSON_LINES, parse_json
from core.formats.json_graphs import EDGE_KEYS
from core.formats.options import Limits
from core.things.errors import InputError, blame
from worker.jobs.fields import Form, Upload, forms_of
from worker.new_graph import new_id
from worker.refusal import Refusal

IN_MEMORY = 1 << 20  # a larger body goes to the disk as it arrives
MAX_PARTS = 40


@dataclass(frozen=True)
class Body:
    parts: list[tuple[str, str | Upload]]  # from the query and the form
    whole: Upload | None = None

    def fields(self, request: type[BaseModel], limits: Limits) -> dict[str, Any]:
        fields, forms = dict[str, Any](), forms_of(request)
        given = [
            (name, _parsed(name, value, forms[name], limits) if name in forms else value)
            for name, value in self.parts
            if not _is_blank(value)
        ]
        for name, value in [*given, *(_whole_fields(self.whole, forms, limits).items() if self.whole else ())]:
            if name not in forms:
                raise InputError(unknown_field(name, forms))
            if name in fields and not forms[name].repeats:
                raise InputError(f"{name}: it is given twice. Send it once.")
            if value is None:
                continue
            if forms[name].repeats and forms[name].is_file:
                fields.setdefault(name, []).extend(value if isinstance(value, list) else [value])
            else:
                fields[name] = f"{fields[name]},{value}" if name in fields else value
        return fields


@dataclass(frozen=True)
class RawBody:
    """As it arrived. The API only holds it, and it is parsed aside."""

    query: list[tuple[str, str]]
    content_type: str
    content: bytes | Path

    def fields(self, request: type[BaseModel], limits: Limits) -> dict[str, Any]:
        if self.content_type.lower().startswith("multipart/form-data"):
            return Body([*self.query, *asyncio.run(self._form(limits))]).fields(request, limits)
        with self._open() as file:
            data = file.read()
        if len(data) < IN_MEMORY and re.fullmatch(rb"[a-z_]+=[^\r\n]*", data):  # curl -d name=value
            return Body([*self.query, *parse_qsl(data.decode(errors="replace"))[:MAX_PARTS]]).fields(request, limits)
        return Body([*self.query], Upload(None, io.BytesIO(data), len(data)) if data else None).fields(request, limits)

    def _open(self) -> IO[bytes]:
        return self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)

    async def _form(self, limits: Limits) -> list[tuple[str, str | Upload]]:
        async def chunks() -> AsyncGenerator[bytes]:
            with self._open() as file:
                while chunk := file.read(IN_MEMORY):
                    yield chunk

        parser = MultiPartParser(
            Headers({"content-type": self.content_type}),
            chunks(),
            max_files=MAX_PARTS,
            max_fields=MAX_PARTS,
            max_part_size=limits.markup_bytes,
        )
        parser.spool_max_size = 0  # never to the disk again: each file is about to be read whole
        try:
            form = await parser.parse()
        except MultiPartException as error:
            raise Refusal(400, error.message) from None
        return [(name, part if isinstance(part, str) else _upload(part)) for name, part in form.multi_items()]


@asynccontextmanager
async def receive_body(request: Request, drafts: Path) -> AsyncIterator[RawBody]:
    """A large one waits in the folder `drafts`, until the block ends."""
    query, content_type = request.query_params.multi_items(), request.headers.get("content-type", "")
    waiting, size, file = list[bytes](), 0, None
    try:
        async for chunk in request.stream():
            waiting.append(chunk)
            if (size := size + len(chunk)) > IN_MEMORY:  # each write to the disk costs a change of thread
                file = file or (drafts / new_id()).open("xb")
                await run_in_threadpool(file.writelines, waiting)
                waiting, size = [], 0
        if file:
            await run_in_threadpool(_finish, file, waiting)
        yield RawBody(query, content_type, Path(file.name) if file else b"".join(waiting))
    finally:
        if file:
            await run_in_threadpool(_discard, file)


def _finish(file: IO[bytes], rest: list[bytes]) -> None:
    with file:
        file.writelines(rest)


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # a full disk fails this too
        file.close()
    Path(file.name).unlink(missing_ok=True)


def _upload(part: UploadFile) -> Upload:
    data = part.file._file.getvalue()  # type: ignore[attr-defined]  # unlike a read, this makes no copy
    return Upload((part.filename or "")[:255] or None, io.BytesIO(data), len(data))


def _is_blank(value: str | Upload) -> bool:
    """A browser sends the inputs that were left empty."""
    return not (value.name or value.size) if isinstance(value, Upload) else not value


def _parsed(name: str, value: str | Upload, form: Form, limits: Limits) -> Any:
    """In a form, a nested value is JSON text."""
    if isinstance(value, Upload):
        if form.is_file:
            return value
        limits.check("markup_bytes", value.size, f"{name} has {value.size:,} bytes")
        value = value.read().decode("utf-8-sig", "replace").strip()
    if form.is_nested and value.lstrip()[:1] in ("{", "["):
        with blame(name):
            return parse_json(value.encode(), limits)
    return value


def _whole_fields(body: Upload, known: Collection[str], limits: Limits) -> dict[str, Any]:
    """A JSON object holds the request's fields, unless it is itself a graph. Anything else is the graph's file."""
    body.file.seek(0)
    if not re.match(rb"(\xef\xbb\xbf)?\s*\{", head := body.file.read(IN_MEMORY)) or JSON_LINES.match(head):
        if "graph" not in known:
            raise InputError("The body must be a JSON object or a form.")
        return {"graph": body}
    limits.check("markup_bytes", body.size, f"The JSON has {body.size:,} bytes")
    document: dict[str, Any] = parse_json(body.read(), limits)
    edges = document.get("edges")
    if isinstance(edges, list) and "graph" not in document and all(isinstance(edge, list) for edge in edges[:1]):
        return {"graph": {"edges": document.pop("edges")}, **document}
    is_map = len(document) > 1 and document.keys() & set(known) <= {"source", "target", "weight", "label", "name"}
    is_map = is_map and all(isinstance(value, dict | list) for value in document.values())  # of columns or neighbours
    if (is_map or document.keys() & {*EDGE_KEYS, "elements", "adjacency", "graphs"}) and "graph" in known:
        return {"graph": document}
    return document
