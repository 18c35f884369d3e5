"""POST /v1/detectability"""

from dataclasses import replace

from pydantic import Field

from core.judging.grouping import check_groups
from core.searching.memory import forecast_memory, labels_of
from core.tasks.detectability import detectability
from core.tasks.infer import infer
from core.things.errors import InputError, LimitError
from core.things.model import MAX_GROUPS
from worker.jobs.digest import NO_ANSWER_HEADLINES, PHASE_HEADLINES, Digest, conclusion_of, decimal, recovery_facts
from worker.jobs.fields import NodeCount, Table
from worker.jobs.grouping import SearchRequest, plan_search
from worker.jobs.kind import Kind, Outcome, Plan, Submission, Work
from worker.jobs.models import FittedModel, ModelFields
from worker.jobs.parts import CONCLUSION, Conclusion, Part, Phase, Recovery, Verdict

DEFAULT_MAX_GROUPS = 100  # population dynamics costs the square of their number


class DetectabilityRequest(SearchRequest):
    """Give a `model`, or a `graph` whose model is learnt first, by default with at most 100 groups."""

    graph: Table = Field(default=None, description="A file, edges as JSON, or a stored graph's id.")
    model: ModelFields | None = None
    node_count: NodeCount | None = Field(
        default=None, description="The size at which to judge exact recovery. By default the graph's."
    )


class Forecast(Part):
    phase: Phase
    conclusion: Conclusion | None = Field(default=None, description=CONCLUSION)
    explanation: str
    kesten_stigum: float = Field(description="cλ². Above 1, belief propagation finds the groups.")
    eigenvalues: list[float]
    free_energy_gain: float
    predicted_overlap: float = Field(description="What belief propagation reaches on a large graph.")
    best_overlap: float = Field(description="What any method could reach.")
    critical_epsilon: float | None = Field(
        description="For a symmetric model: the ε at which cλ² = 1, on its own side of ε = 1. Null if there is none."
    )
    critical_epsilon_assortative: float | None = Field(default=None, description="The ε below which cλ² > 1.")
    critical_epsilon_disassortative: float | None = Field(description="The ε above which cλ² > 1.")
    degrees_differ: bool = Field(description="Whether degree alone tells the groups apart in part.")
    recovery: Recovery | None
    converged: bool


class DetectabilityResult(Forecast):
    model: FittedModel


def plan(request: DetectabilityRequest, submission: Submission) -> Plan:
    if (request.model is None) == (submission.network is None):
        raise InputError("Give either a `model`, or a `graph` whose model is to be learnt.")
    if submission.network:
        check_groups(submission.network.graph, request.groups)
        request.max_groups = request.max_groups or DEFAULT_MAX_GROUPS
        if max(request.groups or 1, request.max_groups) > MAX_GROUPS:
            raise LimitError(
                f"A model to predict from has at most {MAX_GROUPS} groups. Lower `groups` or `max_groups`."
            )
        graph, plan = submission.network.graph, plan_search(request, submission, request.groups)
        theory = forecast_memory(labels_of(graph), graph.directed, request.groups or request.max_groups)
        return replace(plan, memory=max(plan.memory, theory), stored=0)
    assert request.model
    if stray := request.model_fields_set & {"groups", "max_groups", "weights"}:
        raise InputError(f"`{min(stray)}` says how to learn a graph's model. With a `model`, leave it out.")
    model = request.model.build()
    if request.node_count:
        model.check_probabilities(request.node_count)
    channels = len(model.affinity) * (1 + model.directed)
    return Plan(forecast_memory(len(model.affinity), model.directed, model.groups), 50_000 * channels * model.groups)


def run(request: DetectabilityRequest, work: Work) -> Outcome:
    if request.model:
        model, fitted, node_count = request.model.build(), None, request.node_count
    else:
        options = request.model_dump(include={"groups", "max_groups", "weights", "seed"})
        fitted = infer(work.network.graph, max_memory=work.max_memory, control=work.control, **options)
        assert fitted.model
        model, node_count = fitted.model, request.node_count or work.network.graph.node_count
    fields = dict(Forecast.model_validate(detectability(model, node_count, seed=request.seed, control=work.control)))
    if fitted and fitted.detectability.conclusion != "groups":  # a model fitted to noise looks detectable
        fields |= dict(Verdict.model_validate(fitted.detectability), predicted_overlap=0, best_overlap=0, recovery=None)
    fields["converged"] = not work.control.cut_short
    return Outcome(DetectabilityResult(**fields, model=FittedModel.of(model)))


def digest(result: DetectabilityResult, _: DetectabilityRequest) -> Digest:
    headline = NO_ANSWER_HEADLINES.get(result.conclusion or "groups", PHASE_HEADLINES[result.phase])
    facts = [
        ("Phase", result.phase),
        ("Expected overlap", decimal(result.predicted_overlap)),
        ("Best possible overlap", decimal(result.best_overlap)),
        ("Critical ε", decimal(result.critical_epsilon, 3)),
        *recovery_facts(result.recovery),
    ]
    return Digest(headline, result.explanation, facts, conclusion_of(result.conclusion, result.phase) != "groups")


_EXAMPLE = {"model": {"groups": 5, "c_in": 0, "c_out": 18}, "node_count": 100_000}
DETECTABILITY = Kind(
    "detectability",
    "Tell whether groups can be found, and how well",
    DetectabilityRequest,
    DetectabilityResult,
    plan,
    run,
    digest,
    _EXAMPLE,
)
