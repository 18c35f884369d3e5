"""A request's fields, whether it is a form, JSON, or a bare file with options in the query."""

import re
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel
from starlette.datastructures import UploadFile

from app.problems import unknown_field
from core.formats.content import JSON_LINES, parse_json
from core.formats.json_graphs import EDGE_KEYS
from core.formats.options import Limits
from core.things.errors import InputError, blame
from worker.jobs.fields import Form, Upload, forms_of

IN_MEMORY = 1 << 20  # a larger body goes to the disk as it arrives
MAX_PARTS = 40


@dataclass(frozen=True)
class Body:
    parts: list[tuple[str, str | Upload]]  # from the query and the form
    whole: Upload | None = None

    @property
    def size(self) -> int:
        return sum(
            value.size if isinstance(value, Upload) else len(value)
            for _, value in [*self.parts, ("", self.whole or "")]
        )

    def fields(self, request: type[BaseModel], limits: Limits) -> dict[str, Any]:
        """This parses, so it belongs in a thread."""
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


@asynccontextmanager
async def receive_body(request: Request, limits: Limits) -> AsyncIterator[Body]:
    query: list[tuple[str, str | Upload]] = [*request.query_params.multi_items()]
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=MAX_PARTS, max_fields=MAX_PARTS, max_part_size=limits.markup_bytes) as form:
            yield Body(
                query + [(name, part if isinstance(part, str) else _upload(part)) for name, part in form.multi_items()]
            )
        return
    with SpooledTemporaryFile(IN_MEMORY) as file:
        spool = UploadFile(cast(BinaryIO, file), size=0)
        waiting = bytearray()
        async for chunk in request.stream():
            waiting += chunk
            if len(waiting) > IN_MEMORY:  # each write to the disk costs a change of thread
                await spool.write(bytes(waiting))
                waiting.clear()
        await spool.write(bytes(waiting))
        file.seek(0)
        if (spool.size or 0) < IN_MEMORY and re.fullmatch(
            rb"[a-z_]+=[^\r\n]*", text := file.read()
        ):  # curl -d name=value
            yield Body([*query, *parse_qsl(text.decode(errors="replace"))[:MAX_PARTS]])
        else:
            yield Body(query, _upload(spool) if spool.size else None)


def _upload(part: UploadFile) -> Upload:
    return Upload((part.filename or "")[:255] or None, part.file, part.size or 0)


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
    is_map = len(document) > 1 and document.keys() & set(known) <= {"source", "target", "weight", "label"}
    is_map = is_map and all(isinstance(value, dict | list) for value in document.values())  # of columns or neighbours
    if (is_map or document.keys() & {*EDGE_KEYS, "elements", "adjacency", "graphs"}) and "graph" in known:
        return {"graph": document}
    return document
