"""What a kind of job consists of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from core.fitting.meaning import pair_kinds
from core.formats.network import Network
from core.things.control import Control
from core.things.graph import Graph
from worker.answers import Answers
from worker.arrayfile import Bundle
from worker.jobs.fields import JobRequest
from worker.settings import Lane, Settings
from worker.store import NewGraph

Request = TypeVar("Request", bound=JobRequest)
SMALL_WORK = 1_000_000  # at most a second or two on one core


@dataclass(frozen=True)
class Submission:
    """What a request is checked against, in the API."""

    network: Network | None
    settings: Settings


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


@dataclass(frozen=True)
class Kind(Generic[Request]):
    name: str  # also its route
    summary: str
    request: type[Request]
    result: type[BaseModel]
    plan: Callable[[Request, Submission], Plan]  # refuses what it can before anything is stored
    run: Callable[[Request, Work], Outcome]
    example: dict[str, Any]


def size_of(graph: Graph) -> int:
    return graph.edge_count + graph.node_count + 16 * pair_kinds(graph)
