"""The OpenAPI page. Bodies come in three forms and are parsed by `app.body`, so FastAPI must be told of them."""

import functools
import operator
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, create_model
from pydantic.json_schema import models_json_schema

from app.problems import MEDIA_TYPE
from app.replies import Job
from worker.errors import Problem
from worker.jobs import KINDS
from worker.jobs.fields import GraphFields
from worker.jobs.kind import Kind

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary"}
_JOB_MODELS = {
    name: create_model(f"{name.title().replace('-', '')}Job", __base__=Job[kind.result])  # type: ignore[name-defined]
    for name, kind in KINDS.items()
}
ANY_JOB = functools.reduce(operator.or_, _JOB_MODELS.values())


def job_model(kind: Kind[Any]) -> Any:
    return _JOB_MODELS[kind.name]


def file_of(media_type: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {}}}}


CSV = file_of("text/csv")


def body_of(model: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    schema = {"$ref": _REFERENCE.format(model=model.__name__)}
    form = {"$ref": _REFERENCE.format(model=f"{model.__name__}Form")}
    content = {"application/json": {"schema": schema, "example": example}, "multipart/form-data": {"schema": form}}
    if "graph" in model.model_fields:
        content["application/octet-stream"] = {"schema": _FILE}
    return {"requestBody": {"required": True, "content": content}}


def _as_form(schema: dict[str, Any]) -> dict[str, Any]:
    """A table is a file and a nested value is JSON text. Swagger sends an empty input for each that is left alone."""

    def part(field: dict[str, Any]) -> dict[str, Any]:
        first = field.get("anyOf", [field])[0]
        simple = first if first.get("type") in ("integer", "number", "boolean", "string") else {"type": "string"}
        return {**simple, "description": field.get("description", ""), "example": field.get("default", "")}

    return {
        **schema,
        "title": f"{schema['title']}Form",
        "properties": {name: part(field) for name, field in schema["properties"].items()},
    }


def complete(app: FastAPI) -> None:
    """Add what FastAPI cannot see, when the page is first asked for."""
    generate = app.openapi

    @functools.cache
    def page() -> dict[str, Any]:
        document = generate()
        requests: list[type[BaseModel]] = [GraphFields, *(kind.request for kind in KINDS.values())]
        described: list[type[BaseModel]] = [*requests, Problem]
        schemas = document["components"]["schemas"]
        schemas |= models_json_schema([(model, "validation") for model in described], ref_template=_REFERENCE)[1][
            "$defs"
        ]
        schemas |= {f"{model.__name__}Form": _as_form(schemas[model.__name__]) for model in requests}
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
