"""What a kind of job consists of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import polars as pl
from pydantic import BaseModel

from core.fitting.meaning import pair_kinds
from core.formats.network import Network
from core.things.control import Control
from core.things.graph import Graph
from worker.answers import Answers
from worker.arrayfile import Bundle, pack_frame
from worker.jobs.digest import Digest
from worker.jobs.fields import JobRequest
from worker.new_graph import NewGraph
from worker.settings import Lane, Settings

Request = TypeVar("Request", bound=JobRequest)
SMALL_WORK = 1_000_000  # at most a second or two on one core


@dataclass(frozen=True)
class Submission:
    """What a request is checked against, in the API."""

    network: Network | None
    settings: Settings
    answers_of: Callable[[str], Answers]  # of a job, by its id. Refuses unless the sender may use them


@dataclass(frozen=True)
class Plan:
    memory: int  # bytes, at the job's peak
    work: float  # about (edges + nodes) × groups × fits
    stored: int = 0  # bytes that the answer will take
    inputs: Bundle = field(default_factory=Bundle)  # the request's tables, matched to the graph's nodes

    @property
    def lane(self) -> Lane:
        return "small" if self.work <= SMALL_WORK else "large"


@dataclass(frozen=True)
class Work:
    """What a job runs on, in a worker."""

    stored_network: Network | None
    inputs: Bundle
    control: Control
    max_memory: int

    @property
    def network(self) -> Network:
        assert self.stored_network
        return self.stored_network


@dataclass(frozen=True)
class Outcome:
    result: BaseModel
    answers: Answers | None = None
    graph: NewGraph | None = None
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)  # those of `Kind.tables`, in place of answers

    def pack(self) -> Bundle | None:
        if self.answers:
            return self.answers.pack()
        return Bundle({name: pack_frame(table) for name, table in self.tables.items()}) if self.tables else None


@dataclass(frozen=True)
class Kind(Generic[Request]):
    name: str  # also its route
    summary: str
    request: type[Request]
    result: type[BaseModel]
    plan: Callable[[Request, Submission], Plan]  # refuses what it can before anything is stored
    run: Callable[[Request, Work], Outcome]
    digest: Callable[[Any, Request], Digest]  # of a result
    example: dict[str, Any]
    tables: dict[str, str] = field(default_factory=dict)  # each is downloaded as NAME.csv, and this says what it holds

    @property
    def has_nodes(self) -> bool:
        """Whether it answers for each node."""
        return "nodes" in self.result.model_fields


def size_of(graph: Graph) -> int:
    return graph.edge_count + graph.node_count + 16 * pair_kinds(graph)
