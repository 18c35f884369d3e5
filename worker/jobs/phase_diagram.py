"""POST /v1/phase-diagram"""

from typing import Annotated

from pydantic import BaseModel, Field

from core.searching.memory import forecast_memory, sweep_memory
from core.tasks.phase_diagram import Grid, phase_diagram
from core.things.errors import LimitError
from core.things.model import MAX_GROUPS
from worker.jobs.digest import Digest, Listing, counted, decimal
from worker.jobs.fields import ONE_OR_MORE, JobRequest, NodeCount
from worker.jobs.generate import checked_edges, generation_memory
from worker.jobs.kind import Kind, Outcome, Plan, Submission, Work
from worker.jobs.models import Rate
from worker.jobs.parts import Boundary, Point

MAX_POINTS = 500
MAX_WORK = 2e10  # hours, on a few cores
Values = Annotated[list[Rate], Field(min_length=1, max_length=MAX_POINTS), ONE_OR_MORE]


class PhaseDiagramRequest(JobRequest):
    groups: int = Field(ge=2, le=MAX_GROUPS)
    mean_degree: Values = Field(description="One value or a list.")
    epsilon: Values | None = Field(default=None, description="c_out / c_in. One value or a list.")
    c_in: Values | None = Field(default=None, description="In place of `epsilon`. A colouring has 0.")
    node_count: NodeCount = 10_000
    trials: int = Field(default=3, ge=1, le=100, description="Graphs at each point.")


class PhaseDiagramResult(BaseModel):
    points: list[Point]
    boundaries: list[Boundary] = Field(default=[], description="Between the points, along the axis with more values.")
    converged: bool = Field(description="False if the time limit left points out.")


def plan(request: PhaseDiagramRequest, submission: Submission) -> Plan:
    grid = Grid.of(request.groups, request.mean_degree, request.epsilon, request.c_in)
    if (count := len(grid.mean_degrees) * len(grid.contrasts)) > MAX_POINTS:
        raise LimitError(
            f"The grid has {count:,} points, past the limit of {MAX_POINTS}. Use fewer values, or several jobs."
        )
    nodes, groups = request.node_count, request.groups
    model = max(grid.models(nodes).values(), key=lambda model: model.mean_degree)
    edges = checked_edges(model, nodes, submission.settings.limits)
    if (work := count * (request.trials * (edges + nodes) * groups + 100_000 * groups)) > MAX_WORK:
        raise LimitError(
            f"Points × trials × (edges + nodes) × groups is {work:.2g}, past the limit of {MAX_WORK:.0g}. "
            "Lower one of them."
        )
    stages = (
        generation_memory(model, edges, nodes),
        sweep_memory(edges, nodes, groups),
        forecast_memory(1, False, groups),
    )
    return Plan(max(stages) + count * model.affinity.nbytes, work)


def run(request: PhaseDiagramRequest, work: Work) -> Outcome:
    points = phase_diagram(**request.model_dump(exclude={"time_limit"}), control=work.control)
    return Outcome(
        PhaseDiagramResult(
            points=list(map(Point.model_validate, points)),
            boundaries=list(map(Boundary.model_validate, points.boundaries)),
            converged=not work.control.cut_short,
        )
    )


def _coordinates(place: Point | Boundary) -> list[str]:
    return [f"{place.mean_degree:.4g}", "∞" if place.epsilon is None else f"{place.epsilon:.4g}"]


def digest(result: PhaseDiagramResult, request: PhaseDiagramRequest) -> Digest:
    easy = sum(point.phase == "easy" for point in result.points)
    explanation = f"Belief propagation ran with the true model on {counted(request.trials, 'graph')} at each point."
    rows = [
        [
            *_coordinates(point),
            point.phase,
            f"{decimal(point.overlap, 3)} ± {decimal(point.overlap_std, 3)}",
            decimal(point.predicted_overlap, 3),
            decimal(point.informed_overlap, 3),
            decimal(point.sweeps, 0),
        ]
        for point in result.points
    ]
    begins = [[*_coordinates(boundary), boundary.phase] for boundary in result.boundaries]
    return Digest(
        f"The groups can be found at {easy:,} of {counted(len(result.points), 'point')}",
        explanation + " The time limit left some points out." * (not result.converged),
        [("Groups", f"{request.groups:,}"), ("Nodes", f"{request.node_count:,}")],
        listings=[
            *[Listing("Where each phase begins", ["Mean degree", "ε", "Phase"], begins)] * bool(begins),
            Listing("Each point", ["Mean degree", "ε", "Phase", "Overlap", "Predicted", "Informed", "Sweeps"], rows),
        ],
    )


_EXAMPLE = {"groups": 2, "mean_degree": 3, "epsilon": [0.1, 0.2, 0.3], "node_count": 5000}
PHASE_DIAGRAM = Kind(
    "phase-diagram",
    "Measure the overlap over a grid of models",
    PhaseDiagramRequest,
    PhaseDiagramResult,
    plan,
    run,
    digest,
    _EXAMPLE,
)
