"""POST /v1/classify"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse

from core.fitting.degrees import node_degrees
from core.formats.beliefs import read_potential, read_priors
from core.formats.features import read_features
from core.formats.sided_ids import SidedIds
from core.tasks.classify.classifiers import Classifier
from core.tasks.classify.folds import FOLDS
from core.tasks.classify.iterative import DEFAULT_AGGREGATES, Aggregate
from core.tasks.classify.memory import Sizes
from core.tasks.classify.problem import DIMENSIONS, MAX_CELLS
from core.tasks.classify.request import Method, check_request, chosen_method
from core.tasks.classify.task import classify
from core.things.arrays import Ints
from core.things.errors import blame
from core.things.fit import Partitioning
from core.things.scores import UNKNOWN
from worker.answers import Answers
from worker.arrayfile import Bundle
from worker.jobs.digest import Digest, counted, percent
from worker.jobs.fields import ONE_OR_MORE, ScoredRequest, Table, content
from worker.jobs.infer import TRIANGLES
from worker.jobs.kind import Kind, Outcome, Plan, Submission, Work, size_of
from worker.jobs.labels import Scored, add_labels, note, scored, show_reading
from worker.jobs.memory import check_memory
from worker.jobs.parts import Validation


class ClassifyRequest(ScoredRequest):
    known: Table = Field(description="The labels that some nodes have, in any form that `truth` takes.")
    features: Table = Field(
        default=None, description="A table keyed by node id, or a matrix (.npz, .npy, .mtx) whose rows follow `nodes`."
    )
    method: Method | None = Field(default=None, description="By default `auto`, or the method whose options are given.")
    classifier: Classifier | None = Field(default=None, description="For `iterative`. By default logistic regression.")
    aggregates: Annotated[list[Aggregate], Field(min_length=1, max_length=5), ONE_OR_MORE] | None = Field(
        default=None, description="For `iterative`. By default proportion and count."
    )
    potential: list[list[float]] | dict[str, dict[str, float]] | None = Field(
        default=None,
        description="For `belief_propagation`: how well two neighbours' classes go together. By default learnt.",
    )
    priors: Table = Field(
        default=None, description="For `belief_propagation`: a number for each class, or such numbers for each node."
    )
    estimate: bool = Field(
        default=False,
        description="Estimate the accuracy of `relational`, `iterative` or `belief_propagation`, by five more runs. "
        "The other methods always do.",
    )


class LabelledNode(BaseModel):
    id: str
    label: str
    marginals: list[float]
    probability: float = Field(description="Of its own label.")
    degree: int | None = Field(description="Its edges, in and out. Null in jobs of release 0.1.")
    side: int | None = Field(default=None, description="0 or 1. Only in a two-sided graph.")


class ClassifyResult(Scored):
    """The scores leave out the known nodes."""

    classes: list[str] = Field(description="The order of the marginals.")
    method: Method
    known_nodes: int
    validation: list[Validation] = Field(
        description="Each candidate's accuracy on known nodes that were hidden from it."
    )
    estimated_accuracy: float | None = Field(description="The share of the unknown nodes that should be right.")
    estimated_accuracy_interval: Annotated[list[float], Field(min_length=2, max_length=2)] | None = Field(
        default=None, description="Holds that share 95 times in 100. Missing from jobs of earlier releases."
    )
    converged: bool
    sweeps: int
    notes: list[str]
    node_count: int
    nodes: list[LabelledNode] | None = Field(
        default=None, description="Up to 10,000 nodes. For more, follow the job's links."
    )


def plan(request: ClassifyRequest, submission: Submission) -> Plan:
    network, limits, inputs = submission.network, submission.settings.limits, Bundle()
    assert network
    graph, arrays, sided = network.graph, inputs.arrays, SidedIds.of(network.graph)
    options = {name: getattr(request, name) for name in ("classifier", "aggregates", "potential", "priors")}
    request.method = chosen_method(request.method, **options)
    add_labels(inputs, "known", request.known, submission)
    if request.potential is not None:
        with blame("potential"):
            classes, arrays["potential"] = read_potential(request.potential, inputs.meta["known"])
        arrays["known"], inputs.meta["known"] = _recoded(arrays["known"], inputs.meta["known"], classes), classes
    if request.truth is not None:
        add_labels(inputs, "truth", request.truth, submission)
    count, cells = len(inputs.meta["known"]), 0
    check_request(graph, count, request.method, arrays.get("potential"))
    simple = request.method == "relational"
    sizes = Sizes(graph, count, int(np.count_nonzero(arrays["known"] != UNKNOWN)))
    check_memory(_memory(request, sizes), submission.settings)  # now: one row of priors gives every node a row
    if request.priors is not None:
        with blame("priors"):
            arrays["priors"], reading = read_priors(
                content(request.priors), inputs.meta["known"], network.ids, limits, sided
            )
        show_reading(inputs, "priors", reading)
    if request.features is not None:
        with blame("features"):
            features, notes, reading = read_features(
                content(request.features), network.ids, network.listed, limits, sided
            )
        show_reading(inputs, "features", reading)
        arrays |= {"values": features.data, "columns": features.indices, "rows": features.indptr}
        inputs.meta["width"] = features.shape[1]
        cells = features.nnz + min(graph.node_count * min(features.shape[1], DIMENSIONS), MAX_CELLS)
        sizes = replace(sizes, feature_columns=features.shape[1], feature_entries=features.nnz)
        note(inputs, *notes)
        if request.method == "relational" or (request.priors is not None):
            note(
                inputs,
                "features: they are not used, since the relational method and given priors leave no place for them.",
            )
    return Plan(
        _memory(request, sizes),
        (size_of(graph) * max(count, 4) + cells) * (2 * (1 + FOLDS * request.estimate) if simple else 30),
        graph.node_count * (16 + 4 * count),
        inputs,
    )


def _memory(request: ClassifyRequest, sizes: Sizes) -> int:
    aggregates = len(request.aggregates or DEFAULT_AGGREGATES)
    return sizes.memory(request.method or "auto", request.classifier, aggregates, request.potential is not None)


def _recoded(codes: Ints, names: list[str], into: list[str]) -> Ints:
    position = {name: index for index, name in enumerate(into)}
    return np.array([*(position[name] for name in names), UNKNOWN], np.int16)[codes]


def run(request: ClassifyRequest, work: Work) -> Outcome:
    arrays, meta, graph = work.inputs.arrays, work.inputs.meta, work.network.graph
    known, classes, features = arrays["known"].astype(np.int32), meta["known"], None
    if "values" in arrays:
        features = sparse.csr_array(
            (arrays["values"], arrays["columns"], arrays["rows"]), shape=(graph.node_count, meta["width"])
        )
    options = request.model_dump(include={"method", "classifier", "aggregates", "estimate", "seed"}, exclude_none=True)
    options |= {name: arrays.get(name) for name in ("potential", "priors")}
    found = classify(graph, known, features, classes=len(classes), control=work.control, **options)
    scores = Scored()
    if "truth" in arrays:
        names = list(dict.fromkeys(classes + meta["truth"]))
        truth = np.where(known == UNKNOWN, _recoded(arrays["truth"], meta["truth"], names), UNKNOWN)
        scores = scored(truth, names, found.assignment, len(classes), matched=False)
    interval = found.estimated_accuracy_interval
    result = ClassifyResult(
        **dict(scores),
        classes=classes,
        node_count=graph.node_count,
        method=options["method"],
        known_nodes=int(np.count_nonzero(known != UNKNOWN)),
        validation=list(map(Validation.model_validate, found.validation)),
        estimated_accuracy=found.estimated_accuracy,
        estimated_accuracy_interval=None if interval is None else list(interval),
        converged=found.converged,
        sweeps=found.sweeps,
        notes=meta.get("notes", []),
    )
    levels = [Partitioning(found.memberships, [])]
    return Outcome(result, Answers(work.network.ids, node_degrees(graph), levels, len(classes), classes, graph.side))


def digest(result: ClassifyResult, _: ClassifyRequest) -> Digest:
    ends = result.estimated_accuracy_interval  # jobs of release 0.1 have none
    interval = f"{percent(ends[0])} to {percent(ends[1])}" if ends else None
    if result.estimated_accuracy is None:
        explanation = (
            "There is no estimate of the accuracy: that takes more than two known nodes a class, "
            "and the auto or diffusion method or else estimate=true."
        )
    else:
        caveat = f"and very likely {interval}" if interval else "if the other nodes are like the known ones"
        explanation = f"About {percent(result.estimated_accuracy)} of the new labels should be right, {caveat}."
    facts = [
        ("Classes", f"{len(result.classes):,}"),
        ("Method", result.method.replace("_", " ")),
        ("Estimated accuracy", percent(result.estimated_accuracy)),
        ("Its 95% interval", interval),
        ("Accuracy", percent(result.accuracy)),
    ]
    labelled = counted(result.node_count - result.known_nodes, "node")
    return Digest(f"{labelled} labelled from {result.known_nodes:,} known", explanation, facts)


_EXAMPLE = {"graph": TRIANGLES, "known": {"a": "red", "f": "blue"}}
CLASSIFY = Kind("classify", "Fill in missing node labels", ClassifyRequest, ClassifyResult, plan, run, digest, _EXAMPLE)
