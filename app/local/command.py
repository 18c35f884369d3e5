"""A kind of job as a command. Its options and their help are read from its request."""

import inspect
from collections.abc import Iterator
from typing import Any

import typer

from app.local.job import run_job
from app.local.output import Style, extensions_of, printed_by
from app.local.wording import option, reworded, without_http
from worker.jobs.fields import GraphFields, JobRequest, forms_of
from worker.jobs.kind import Kind
from worker.settings import Settings

_FILE_HELP = "The graph, in any format that Cavity reads. `-` is standard input."


def command_of(kind: Kind[JobRequest], settings: Settings) -> typer.Typer:
    def command(output: list[str] | None, **given: Any) -> None:
        style = Style(**{name: given.pop(name) for name in vars(Style()) if name in given})
        run_job(kind, {name: value for name, value in given.items() if value is not None}, output, style, settings)

    command.__signature__ = inspect.Signature([*_of_output(kind), *_of_request(kind)])  # type: ignore[attr-defined]
    # Boxes would leave the help of so many options too little room.
    single = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    about = f"{without_http(kind.summary)}.\n\nPrints {printed_by(kind)}. The verdict goes to standard error."
    single.command(help=about)(command)
    return single


def _parameter(name: str, annotation: Any, declared: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declared, annotation=annotation)


def _of_request(kind: Kind[JobRequest]) -> Iterator[inspect.Parameter]:
    """Values stay text, as in a form, so that the request's model alone checks them."""
    schema, forms = kind.request.model_json_schema(), forms_of(kind.request)
    for name in sorted(forms, key=GraphFields.model_fields.__contains__):  # the job's own come first
        field = schema["properties"][name]
        default, form = ... if name in schema.get("required", ()) else None, forms[name]
        if name == "graph":
            metavar = option(name) if default else f"[{option(name)}]"
            yield _parameter(name, str | None, typer.Argument(default, metavar=metavar, help=_FILE_HELP))
            continue
        first = field.get("anyOf", [field])[0]
        value = first["items"] if form.repeats else first
        sentences = [reworded(field.get("description", ""), forms)]
        if "enum" in value:
            sentences.append(f"One of {', '.join(f'`{choice}`' for choice in value['enum'])}.")
        if field.get("default") is not None:
            sentences.append(f"By default `{str(field['default']).lower()}`.")
        if form.repeats:
            sentences.append("It may be repeated." if form.is_file else "Put commas between several.")
        shown: dict[str, Any] = {"help": " ".join(sentences).strip(), "show_default": False}
        if first.get("type") == "boolean":
            yield _parameter(
                name, bool | None, typer.Option(default, f"{option(name)}/{option(f'no_{name}')}", **shown)
            )
            continue
        metavar = "TABLE" if form.is_file else "JSON" if form.is_nested and not form.repeats else _metavar(value)
        declared = typer.Option(default, option(name), metavar=metavar, **shown)
        yield _parameter(name, list[str] | None if form.repeats else str | None, declared)


def _metavar(schema: dict[str, Any]) -> str:
    return {"integer": "N", "number": "NUMBER"}.get(schema.get("type", ""), "TEXT")


def _of_output(kind: Kind[JobRequest]) -> Iterator[inspect.Parameter]:
    def declared(default: Any, *names: str, help: str, metavar: str | None = None) -> Any:
        return typer.Option(default, *names, help=help, metavar=metavar, show_default=False)

    extensions = extensions_of(kind)
    where = f"Write a file in place of standard output: {', '.join(extensions)}. It may be repeated."
    yield _parameter("output", list[str] | None, declared(None, "--output", "-o", help=where, metavar="PATH"))
    if "levels" in kind.result.model_fields:
        view = "Give the nodes in this many groups, up to the finest level's. By default as recommended."
        yield _parameter("view", int | None, declared(None, "--view", help=view, metavar="N"))
    if ".csv" in extensions:
        escape = "Put no apostrophe before text that a spreadsheet would run as a formula."
        yield _parameter("no_escape", bool, declared(False, "--no-escape", help=escape))
    if kind.has_nodes:
        loops = "Add to GraphML the edges from a node to itself, which no model uses."
        yield _parameter("loops", bool, declared(False, "--loops", help=loops))
