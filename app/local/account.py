"""What a command says of its job: how the files were read, the verdict, and the notes."""

from collections.abc import Iterator

from app.local.output import Finished
from app.local.wording import option, reworded
from worker.jobs.digest import Listing, counted
from worker.jobs.fields import forms_of
from worker.summary import GraphReading, GraphSummary, TableReading


def account_of(job: Finished) -> Iterator[str]:
    """Its lines. The verdict comes late, where a terminal still shows it."""
    fields, digest = forms_of(job.kind.request), job.digest
    if job.reading and job.graph:
        for field, reading in job.reading:
            is_graph = isinstance(reading, GraphReading)
            yield _how_read(job.graph.summary.name or "The graph" if is_graph else option(field), reading)
            notes = [*_of_graph(job.graph.summary, reading), *reading.notes] if is_graph else reading.notes
            yield from (f"  {reworded(note, fields)}" for note in notes)
        yield ""
    yield f"{digest.headline}."
    yield reworded(digest.explanation, fields)
    yield from _columns([[f"  {name}", value] for name, value in digest.facts if value is not None])
    for listing in digest.listings:
        yield from _listed(listing)
    yield from (f"Note: {reworded(note, fields)}" for note in getattr(job.outcome.result, "notes", ()))


def _how_read(name: str, reading: GraphReading | TableReading) -> str:
    columns = ", ".join(f"{role}: {column}" for role, column in reading.columns.items())
    is_table = isinstance(reading, TableReading) and reading.format == "edgelist"  # as any delimited text is called
    return f"{name} was read as {'a table' if is_table else reading.format}{f' ({columns})' if columns else ''}."


def _of_graph(summary: GraphSummary, reading: GraphReading) -> Iterator[str]:
    yield f"It has {counted(summary.node_count, 'node')} and {counted(summary.edge_count, 'edge')}."
    yield reading.direction
    if cleanup := [f"{name.replace('_', ' ')}: {count:,}" for name, count in reading.cleanup if count]:
        yield f"Rows set aside or joined ({', '.join(cleanup)})."


def _listed(listing: Listing) -> Iterator[str]:
    yield ""
    yield f"{listing.title}:"
    rows = [[cell or "" for cell in row] for row in (listing.headings, *listing.rows)]
    yield from (f"  {line}" for line in _columns(rows))


def _columns(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
