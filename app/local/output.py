"""A finished job on standard output, or in files that are whole or absent."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from app.exports import as_json, graphml_of
from app.local import terminal
from app.local.inputs import Inputs
from core.formats.export import edge_frames, pieces, write_csv, write_parquet
from core.things.errors import InputError
from worker.answers import Answers
from worker.jobs.digest import Digest
from worker.jobs.fields import JobRequest
from worker.jobs.kind import Kind, Outcome
from worker.new_graph import NewGraph
from worker.summary import JobReading


@dataclass(frozen=True)
class Style:
    """What a download's query says over HTTP."""

    view: int | None = None
    no_escape: bool = False
    loops: bool = False


@dataclass(frozen=True)
class Finished:
    kind: Kind[JobRequest]
    request: JobRequest
    graph: NewGraph | None  # that was read, or else made
    reading: JobReading | None
    outcome: Outcome
    digest: Digest


def _makes_graph(kind: Kind[JobRequest]) -> bool:
    return "graph" in kind.result.model_fields


def extensions_of(kind: Kind[JobRequest]) -> list[str]:
    """The first is that of standard output."""
    has_graph = kind.has_nodes or _makes_graph(kind)
    tables = [".csv", ".parquet"] if has_graph or kind.tables else []
    return [*tables, *[".graphml"] * has_graph, ".json", ".html"]


def printed_by(kind: Kind[JobRequest]) -> str:
    if kind.has_nodes:
        return "each node's answer as CSV"
    if kind.tables:
        return f"the table of {next(iter(kind.tables))} as CSV"
    return "the graph's edges as CSV" if _makes_graph(kind) else "the result as JSON"


def check_place(path: Path, kind: Kind[JobRequest], inputs: Inputs) -> None:
    """Refuse before the work what could not be written after it."""
    if path.suffix.lower() not in (extensions := extensions_of(kind)):
        raise InputError(f"output: {str(path)!r} must end in {', '.join(extensions[:-1])} or {extensions[-1]}.")
    with _writing(repr(str(path))):
        if inputs.include(path):
            raise InputError(f"output: {str(path)!r} is also an input. Choose another name.")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"output: {str(path)!r} is there already, and is no file that can be written over.")
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


def write(job: Finished, style: Style, path: Path) -> None:
    """An earlier file stays as it is until the new one is whole, and passes on who may read it."""
    destination = path.resolve()
    draft = destination.with_name(f".cavity-{secrets.token_hex(8)}.part")
    terminal.on_signal.callback(draft.unlink, missing_ok=True)
    with _writing(repr(str(path))):
        try:
            with draft.open("xb") as file:
                with suppress(FileNotFoundError):
                    shutil.copymode(destination, draft)
                file.writelines(_content(job, style, path.suffix.lower()))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)


def show(job: Finished, style: Style) -> None:
    """On standard output. A reader such as `head` may stop early."""
    with (
        _writing("Standard output"),
        suppress(BrokenPipeError),
        open(sys.stdout.fileno(), "wb", closefd=False) as out,
    ):
        for piece in _content(job, style, extensions_of(job.kind)[0]):
            out.write(terminal.printable(piece.decode()).encode() if out.isatty() else piece)


@contextmanager
def _writing(place: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{place} cannot be written: {error.strerror}.") from None


def _content(job: Finished, style: Style, extension: str) -> Iterable[bytes]:
    answers = job.outcome.answers and job.outcome.answers.viewed(style.view)
    match extension:
        case ".csv":
            return write_csv(_frames(job, answers), escape=not style.no_escape)
        case ".parquet":
            return [write_parquet(_frames(job, answers))]
        case ".graphml":
            assert job.graph
            return graphml_of(job.graph.network, answers, style.loops)
        case ".json":
            return [as_json(_result(job) | ({"nodes": _all_nodes(answers)} if answers else {})), b"\n"]
    return [_report(job).encode()]


def _frames(job: Finished, answers: Answers | None) -> Iterable[pl.DataFrame]:
    if answers:
        return answers.frames()
    if made := job.outcome.graph:
        return edge_frames(made.network.graph, made.network.ids, loops=False)
    table = job.outcome.tables[next(iter(job.kind.tables))]
    return (table[rows] for rows in pieces(*table.shape))


def _result(job: Finished) -> dict[str, Any]:
    result: dict[str, Any] = orjson.loads(job.outcome.result.model_dump_json())
    return result | ({"graph": None} if job.outcome.graph else {})  # nothing is stored under that id


def _all_nodes(answers: Answers) -> orjson.Fragment:
    """However many they are, since there are no links to follow. As Python objects, they come piece by piece."""
    lists = (as_json(answers.records(rows)) for rows in pieces(len(answers.ids), 32))
    return orjson.Fragment(b"[%s]" % b",".join(listed[1:-1] for listed in lists))


def _report(job: Finished) -> str:
    from app.report_page import page_data, page_text  # Jinja is slow to import

    fields: dict[str, Any] = {
        "name": job.request.name or (job.graph and job.graph.summary.name),
        "kind": job.kind.name,
        "created_at": datetime.now(UTC),
        "request": orjson.Fragment(job.request.model_dump_json(exclude_none=True)),
        "reading": job.reading and orjson.Fragment(job.reading.model_dump_json(exclude_none=True)),
        "links": {},
    }
    summary, network = (job.graph.summary.model_dump(), job.graph.network) if job.graph else (None, None)
    return page_text(page_data(fields, _result(job), job.digest, summary, network, job.outcome.answers))
