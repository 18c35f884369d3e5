"""From a request's fields to a stored graph or a queued job. Everything is checked before anything is stored."""

import hashlib
import json
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy.exc import IntegrityError

from core.formats.network import Network, revised
from core.formats.options import ReadOptions
from core.kernels.layout import layout_of
from core.things.errors import InputError, LimitError
from worker import storing
from worker.answers import Answers
from worker.database import Row
from worker.errors import Refusal
from worker.jobs import KINDS
from worker.jobs.fields import GraphFields, Upload, content
from worker.jobs.kind import Kind, Submission
from worker.layouts import cached_bytes
from worker.planning import plan_job, read_graph
from worker.store import NewGraph, Store, new_id
from worker.summary import GraphSummary

LONGEST_SUMMARY = 1 << 22  # characters. The API holds it whole, whenever it shows or lists the graph or job


def add_graph(store: Store, owner: str, fields: dict[str, Any]) -> GraphSummary:
    _, graph = _network(store, owner, GraphFields.model_validate(fields))
    if graph is None:
        raise InputError("graph: that is a stored graph's id, and nothing is asked to change. Send a file or edges.")
    _get_ready_to_store(graph)
    store.add(owner, graph)
    return graph.summary


def add_job(store: Store, owner: str, kind: Kind[Any], fields: dict[str, Any], idempotency_key: str | None) -> str:
    """The id of the new job, or of the one that already has this key."""
    request, key, fingerprint = kind.request.model_validate(fields), None, None
    if idempotency_key:
        key, fingerprint = _digest(idempotency_key), _digest([kind.name, fields])
        if earlier := store.job_with_key(owner, key):
            return _repeated(earlier, fingerprint)
    network, graph = None, None
    if isinstance(request, GraphFields) and (request.model_fields_set & GraphFields.model_fields.keys()):
        network, graph = _network(store, owner, request)
        request.graph = graph.summary.id if graph else request.graph
    plan, reading = plan_job(kind, request, Submission(network, store.settings, partial(_answers_of, store, owner)))
    job = {
        "id": new_id(),
        "kind": kind.name,
        "lane": plan.lane,
        "memory": plan.memory,
        "graph": network and request.graph,
        "request": request.model_dump_json(exclude_none=True),
        "reading": reading and reading.model_dump_json(exclude_none=True),
        "idempotency_key": key,
        "fingerprint": fingerprint,
    }
    _get_ready_to_store(graph, job["reading"])
    try:
        store.add(owner, graph, job, plan.inputs if request.has_tables else None, plan.stored)
    except IntegrityError:  # the same key, at the same moment
        if not (key and (earlier := store.job_with_key(owner, key))):
            raise
        return _repeated(earlier, fingerprint)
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


def _network(store: Store, owner: str, fields: GraphFields) -> tuple[Network, NewGraph | None]:
    """The network that the fields mean, and the graph to store if it is a new one."""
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
        return network, None
    network = revised(network, options, content(fields.nodes), limits)
    return network, NewGraph.of(network, json.loads(stored.summary)["name"])


def _answers_of(store: Store, owner: str, job_id: str) -> Answers:
    job = store.succeeded_job(owner, job_id)
    if not KINDS[job.kind].has_nodes:
        raise InputError(f"A {job.kind} job has no answer for each node, so it cannot stand for labels.")
    return store.answers(job.id)


def _repeated(job: Row, fingerprint: str | None) -> str:
    if job.fingerprint != fingerprint:
        raise Refusal(422, f"This Idempotency-Key was used for a different request (job {job.id}). Use a new key.")
    return str(job.id)


def _digest(value: Any) -> str:
    def of_file(upload: Upload) -> str:
        return hashlib.sha256(upload.read()).hexdigest()

    return hashlib.sha256(json.dumps(value, sort_keys=True, default=of_file).encode()).hexdigest()
