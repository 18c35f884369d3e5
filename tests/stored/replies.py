"""Requests and replies as JSON can hold them, for the recorder and for the test that reads its folders."""

import json
import re

import polars as pl


def send(http, request):
    """POST a request: its `route`, then `json` or else `files` of text and `data`, and perhaps `headers`."""
    files = {field: (f"{field}.csv", text.encode()) for field, text in request.get("files", {}).items()}
    options = {name: request.get(name) for name in ("json", "data", "headers")}
    return http.post(f"/v1/{request['route']}", files=files or None, **options)


def media_type(reply):
    return reply.headers["content-type"].partition(";")[0]


def body_of(reply):
    match media_type(reply):
        case "application/json":
            return reply.json()
        case "text/event-stream":
            events = re.findall(r"^event: (.*)\ndata: (.*)$", reply.text, re.MULTILINE)
            return [{"event": event, "data": json.loads(data)} for event, data in events]
        case "application/vnd.apache.parquet":  # its bytes depend on the writer's version
            return [[column.name, str(column.dtype), column.to_list()] for column in pl.read_parquet(reply.content)]
    return reply.text
