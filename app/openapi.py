"""The OpenAPI page. Bodies come in three forms and are parsed by `app.body`, so FastAPI must be told of them."""

import functools
import json
import operator
from typing import Any, Literal

from fastapi import FastAPI
from pydantic import BaseModel, create_model
from pydantic.json_schema import models_json_schema

from app.problems import MEDIA_TYPE
from app.replies import Job
from worker.errors import Problem
from worker.jobs import KINDS
from worker.jobs.fields import GraphFields, JobRequest, Renaming, forms_of
from worker.jobs.kind import Kind
from worker.sharing import Readers

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary"}
_BYTES = "application/octet-stream"
# By its `kind`, a generated client tells which of them a reply is.
_JOB_MODELS = {
    name: create_model(
        f"{name.title().replace('-', '')}Job",
        __base__=Job[kind.result],  # type: ignore[name-defined]
        kind=(Literal[name], ...),  # type: ignore[arg-type]
    )
    for name, kind in KINDS.items()
}
ANY_JOB = functools.reduce(operator.or_, _JOB_MODELS.values())


def job_model(kind: Kind[Any]) -> Any:
    return _JOB_MODELS[kind.name]


def file_of(media_type: str) -> dict[int | str, dict[str, Any]]:
    """Client generators leave out a reply whose type they do not know, unless it is also declared as plain bytes."""
    if media_type == "text/event-stream":  # a schema would be taken for that of each event
        return {200: {"content": {media_type: {}}}}
    if media_type.startswith("text/"):
        return {200: {"content": {media_type: {"schema": {"type": "string"}}}}}
    return {200: {"content": {name: {"schema": _FILE} for name in (media_type, _BYTES)}}}


CSV = file_of("text/csv")


def body_of(model: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """Only graphs and jobs are declared as forms too.

    openapi-python-client writes broken code for a choice of bodies on a route without an optional parameter.
    """
    schema = {"$ref": _REFERENCE.format(model=model.__name__)}
    form = {"$ref": _REFERENCE.format(model=f"{model.__name__}Form")}
    content = {"application/json": {"schema": schema, "example": example}}
    if issubclass(model, GraphFields | JobRequest):
        content["multipart/form-data"] = {"schema": form}
    if "graph" in model.model_fields:
        content[_BYTES] = {"schema": _FILE}
    return {"requestBody": {"required": True, "content": content}}


def _without_defaults(request: dict[str, Any]) -> dict[str, Any]:
    """Clients send every default that they are told of, and a request may refuse a field that has no place in it."""

    def in_words(field: dict[str, Any]) -> dict[str, Any]:
        rest = {key: value for key, value in field.items() if key != "default"}
        if field.get("default") is not None:
            rest["description"] = f"{field.get('description', '')} By default `{json.dumps(field['default'])}`.".strip()
        return rest

    return {**request, "properties": {name: in_words(field) for name, field in request["properties"].items()}}


def _as_json(schema: Any) -> Any:
    """JSON holds no file. There, a table's text is a stored graph's id, an attribute's name or a job's address."""
    if isinstance(schema, dict):
        return {key: _as_json(value) for key, value in schema.items() if (key, value) != ("format", "binary")}
    return list(map(_as_json, schema)) if isinstance(schema, list) else schema


def _as_form(schema: dict[str, Any], request: type[BaseModel]) -> dict[str, Any]:
    """A table is a file and a nested value is JSON text. Swagger sends an empty input for each that is left alone."""

    def part(name: str, field: dict[str, Any]) -> dict[str, Any]:
        first, form = field.get("anyOf", [field])[0], forms_of(request)[name]
        if form.is_file and form.repeats:
            return {"type": "array", "items": _FILE, "description": field.get("description", "")}
        simple = first if first.get("type") in ("integer", "number", "boolean", "string") else {"type": "string"}
        return {**simple, "description": field.get("description", ""), "example": ""}

    return {
        **schema,
        "title": f"{schema['title']}Form",
        "properties": {name: part(name, field) for name, field in schema["properties"].items()},
    }


def _in_query(form: dict[str, Any]) -> list[dict[str, Any]]:
    """The options that go with a bare file."""
    return [
        {
            "name": name,
            "in": "query",
            "description": f"With a bare file. {field['description']}",
            "schema": {key: field[key] for key in ("type", "enum") if key in field},
        }
        for name, field in form["properties"].items()
        if field.get("format") != "binary"
    ]


def complete(app: FastAPI) -> None:
    """Add what FastAPI cannot see, when the page is first asked for."""
    generate = app.openapi

    @functools.cache
    def page() -> dict[str, Any]:
        document = generate()
        requests: list[type[BaseModel]] = [GraphFields, Renaming, Readers, *(kind.request for kind in KINDS.values())]
        described: list[type[BaseModel]] = [*requests, Problem]
        schemas = document["components"]["schemas"]
        schemas |= models_json_schema([(model, "validation") for model in described], ref_template=_REFERENCE)[1][
            "$defs"
        ]
        for model in requests:
            schema = _without_defaults(schemas[model.__name__])
            schemas[model.__name__] = _as_json(schema)
            if issubclass(model, GraphFields | JobRequest):
                schemas[f"{model.__name__}Form"] = _as_form(schema, model)
        document["paths"]["/v1/graphs"]["post"].setdefault("parameters", []).extend(
            _in_query(schemas["GraphFieldsForm"])
        )
        del schemas["HTTPValidationError"], schemas["ValidationError"]
        document["components"]["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer", "description": "Needed once a token exists."}
        }
        problem = {
            "description": "What went wrong, and what to do.",
            "content": {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}},
        }
        for path, operations in document["paths"].items():
            for operation in operations.values():
                operation["responses"].pop("422", None)
                operation["responses"] |= {"4XX": problem, "5XX": problem}
                operation["security"] = [{"token": []}, {}] if path.startswith("/v1") else []
        return document

    app.openapi = page  # type: ignore[method-assign]
