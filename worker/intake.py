"""From a request's fields to a stored graph or a queued job. Everything is checked before anything is stored."""

from dataclasses import replace
from functools import partial
from typing import Any

import sqlalchemy as sa

from core.formats.network import Network, revised
from core.formats.options import ReadOptions
from core.kernels.layout import layout_of
from core.things.errors import InputError, LimitError
from worker import storing
from worker.answers import Answers
from worker.database import Row
from worker.idempotency import once
from worker.jobs import KINDS
from worker.jobs.fields import GraphFields, JobRequest, content
from worker.jobs.kind import Kind, Submission
from worker.layouts import cached_bytes
from worker.new_graph import NewGraph, new_id
from worker.planning import plan_job, read_graph
from worker.refusal import Refusal
from worker.store import Store
from worker.tables import graphs, jobs

LONGEST_SUMMARY = 1 << 22  # characters. The API holds it whole, whenever it shows or lists the graph or job


def add_graph(store: Store, owner: str, fields: dict[str, Any], idempotency_key: str | None) -> str:
    """The id of the new graph, or of the one that already has this key."""
    add = partial(_add_graph, store, owner, GraphFields.model_validate(fields))
    return once(store, graphs, owner, idempotency_key, fields, add)


def add_job(store: Store, owner: str, kind: Kind[Any], fields: dict[str, Any], idempotency_key: str | None) -> str:
    """The id of the new job, or of the one that already has this key."""
    add = partial(_add_job, store, owner, kind, kind.request.model_validate(fields))
    return once(store, jobs, owner, idempotency_key, [kind.name, fields], add)


def _add_graph(store: Store, owner: str, fields: GraphFields, key: dict[str, str]) -> str:
    _, graph = _network(store, owner, fields)
    if not isinstance(graph, NewGraph):
        raise InputError(
            "graph: that is a stored graph's id, and nothing is asked to change. Send a file or edges. "
            f"To rename it, use PATCH /v1/graphs/{graph.id}."
        )
    _get_ready_to_store(graph)
    store.add(owner, graph.named(fields.name), key=key)
    return graph.summary.id


def _add_job(store: Store, owner: str, kind: Kind[Any], request: JobRequest, key: dict[str, str]) -> str:
    network, new_graph, graph_id, graph_name = None, None, None, None
    borrowed: dict[str, sa.Table] = {}
    if isinstance(request, GraphFields) and request.speaks_of_graph:
        network, graph = _network(store, owner, request)
        if isinstance(graph, NewGraph):
            graph_id, graph_name = graph.summary.id, graph.summary.name
            new_graph = graph.named(graph_name or request.name)
        else:
            graph_id, graph_name = graph.id, graph.name
            borrowed |= {graph.id: graphs} if graph.owner != owner else {}
        request.graph = graph_id

    def answers_of(job_id: str) -> Answers:
        job = store.succeeded_job(owner, job_id)
        if not KINDS[job.kind].has_nodes:
            raise InputError(f"A {job.kind} job has no answer for each node, so it cannot stand for labels.")
        borrowed.update({job.id: jobs} if job.owner != owner else {})
        return store.answers(job.id)

    plan, reading = plan_job(kind, request, Submission(network, store.settings, answers_of))
    job = {
        "id": new_id(),
        "name": request.name or graph_name,
        "kind": kind.name,
        "lane": plan.lane,
        "memory": plan.memory,
        "graph": graph_id,
        "borrowed": graph_id in borrowed,
        "request": request.model_dump_json(exclude_none=True),
        "reading": reading and reading.model_dump_json(exclude_none=True),
    }
    _get_ready_to_store(new_graph, job["reading"])
    inputs = plan.inputs if request.has_tables else None
    store.add(owner, new_graph, job, inputs, plan.stored, key=key, borrowed=borrowed)
    return str(job["id"])


def _get_ready_to_store(graph: NewGraph | None, reading: Any = None) -> None:
    """The last heavy work is done here, while it can still be ended without a trace."""
    size = max(len(graph.summary.model_dump_json()) if graph else 0, len(reading or ""))
    if size > LONGEST_SUMMARY:
        raise LimitError(
            f"The names of the columns and labels take {size:,} characters, past the limit of {LONGEST_SUMMARY:,}. "
            "Shorten them."
        )
    if graph and cached_bytes(graph.network.graph):
        layout_of(graph.network.graph)
    storing.begin()


def _network(store: Store, owner: str, fields: GraphFields) -> tuple[Network, NewGraph | Row]:
    """The network that the fields mean, and either the graph to store or the stored one's row."""
    given, options, limits = fields.graph, fields.read_options, store.settings.limits
    if given is None:
        raise InputError("graph: it is missing. Send a file, edges as JSON, or a stored graph's id.")
    if not isinstance(given, str):
        graph = read_graph(fields, limits)
        return graph.network, graph
    if not given.isalnum():
        raise InputError(
            f"graph: {given[:100]!r} is not a graph's id. To send a file with curl, put @ before its name."
        )
    stored = store.graph(owner, given)
    network = store.network_to_fit(given)
    as_stored = options.directed in (None, network.graph.directed)
    as_stored &= options.bipartite in (None, network.graph.side is not None)
    if (
        fields.nodes is None
        and as_stored
        and replace(options, directed=None, bipartite=None, encoding=None) == ReadOptions()
    ):
        return network, stored
    if stored.owner != owner:  # a copy could be passed on, and could not be taken back
        raise Refusal(
            403,
            f"graph: it is shared with you as it is, and `nodes` or an option on how to read it would store a copy. "
            f"Leave those out, or ask {stored.owner} to share it in that form.",
        )
    network = revised(network, options, content(fields.nodes), limits)
    return network, NewGraph.of(network, stored.name)
