"""Jobs of every kind, on graphs that are hard on time or on memory, planned and run as a worker does it."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import polars as pl
from scipy import sparse
from scipy.spatial import KDTree

from core.formats.network import Network
from core.formats.reading import Reading
from core.kernels.layout import layout_of
from core.things.graph import Graph
from tests.graphs import heavy_tail
from worker.jobs import KINDS
from worker.jobs.fields import Upload
from worker.jobs.kind import Submission, Work
from worker.settings import Settings

MAX_MEMORY = 8 << 30


@dataclass(frozen=True)
class Family:
    """Graphs in which the share `inner` of the edges is drawn within groups, and the others anywhere."""

    groups: int
    mean_degree: int = 10
    inner: float = 0.7
    labels: int = 0
    directed: bool = False
    weighted: bool = False
    two_sided: bool = False
    hubs: bool = False
    in_a_plane: bool = False


@cache
def network_of(family, edges):
    """Its nodes have the attributes `group`, `known` (a tenth of those), `other` and `fine`."""
    rng, groups = np.random.default_rng(0), family.groups
    size = max(edges // family.mean_degree // groups, 1)  # of one side of a group
    nodes = np.arange(2 * size * groups)
    truth, is_inner = nodes // 2 % groups, rng.random(edges) < family.inner
    weights = heavy_tail(len(nodes), rng) if family.hubs else np.ones(len(nodes))
    source, target = rng.choice(len(nodes), (2, edges), p=weights / weights.sum())
    target = np.where(is_inner, target + 2 * (truth[source] - truth[target]), target)
    if family.two_sided:
        source, target = source & ~1, target | 1
    if family.in_a_plane:
        points = rng.standard_normal((groups, 2))[truth] * groups + rng.standard_normal((len(nodes), 2))
        near = KDTree(points).query(points, 1 + family.mean_degree // 2)[1][:, 1:]
        source, target = np.repeat(nodes, near.shape[1]), near.ravel()
    graph = Graph.from_edges(
        len(nodes),
        source,
        target,
        weight=rng.lognormal(is_inner) if family.weighted else None,
        label=rng.integers(family.labels, size=edges, dtype=np.uint8) if family.labels else None,
        edge_labels=tuple(map(str, range(family.labels))),
        directed=family.directed,
        one_way=family.directed,
        side=nodes % 2 if family.two_sided else None,
    )
    graph = graph if family.weighted else graph.without_weights()
    table = pl.DataFrame({"node": nodes, "group": truth, "other": rng.permutation(truth), "fine": nodes // 40})
    table = table.with_columns(known=pl.when(pl.Series(rng.random(len(nodes)) < 0.1)).then("group"))
    return Network(graph, table, nodes, Reading("generated", {}, "", []))


def words(network, columns=20_000, each=30):
    rng, truth = np.random.default_rng(0), np.repeat(network.nodes["group"].to_numpy(), each)
    places = np.arange(len(truth)) // each, (rng.geometric(10 / columns, len(truth)) + 100 * truth) % columns
    sparse.save_npz(file := io.BytesIO(), sparse.csr_array((np.ones(len(truth)), places)), compressed=False)
    return Upload("features.npz", file, file.tell())


def numbers(network, columns=100):
    truth = network.nodes["group"].to_numpy()
    values = np.random.default_rng(0).standard_normal((len(truth), columns), np.float32)
    values[np.arange(len(truth)), truth % columns] += 2
    np.save(file := io.BytesIO(), values)
    return Upload("features.npy", file, file.tell())


def planted_model(groups, labels=0, **options):
    if not labels:
        return {"groups": groups, "mean_degree": 10, "epsilon": 0.4 / groups, **options}
    noise = np.random.default_rng(0).random((labels, groups, groups))
    matrices = (noise + noise.swapaxes(1, 2) + 2 * groups * np.eye(groups)) * 3 / labels
    affinity = {str(label): matrix for label, matrix in enumerate(matrices.tolist())}
    return {"group_sizes": [1 / groups] * groups, "affinity": affinity}


@dataclass(frozen=True)
class Job:
    """On a graph of `family` with so many `edges`. A field that is a function is called with the network."""

    name: str
    kind: str
    family: Family | None = None
    edges: int = 0
    fields: dict = field(default_factory=dict)

    def scaled(self, factor):
        fields = {name: int(value * factor) if name == "node_count" else value for name, value in self.fields.items()}
        return replace(self, edges=int(self.edges * factor), fields=fields)

    def planned(self):
        """The request as it is stored, the network and the plan."""
        kind, network = KINDS[self.kind], self.family and network_of(self.family, self.edges)
        fields = {name: value(network) if isinstance(value, Callable) else value for name, value in self.fields.items()}
        request = kind.request.model_validate(fields | ({"graph": "stored"} if network else {}))
        plan = kind.plan(request, Submission(network, Settings(max_job_memory=MAX_MEMORY), None))
        if network:
            layout_of(network.graph)  # which is stored with the graph
        return request.model_dump_json(exclude_none=True), network, plan

    def run(self, request, network, plan, control):
        """All but the writing. Returns the result."""
        kind = KINDS[self.kind]
        outcome = kind.run(kind.request.model_validate_json(request), Work(network, plan.inputs, control, MAX_MEMORY))
        outcome.pack()
        outcome.result.model_dump_json()
        return outcome.result


def _job(name, kind, family=None, edges=0, **fields):
    return Job(name, kind, family, edges, fields)


def _classify(name, family, edges=500_000, **fields):
    return _job(name, "classify", family, edges, known="known", **fields)


M = 1_000_000
FEW, MANY = Family(3), Family(300, inner=0.8)
JOBS = (
    _job("3 groups", "infer", FEW, 2 * M),
    _job("q = 9, directed", "infer", Family(9, directed=True), M, groups=9, truth="group"),
    _job("q = 65, faint", "infer", Family(65, 4, inner=0.5), M // 4, groups=65),
    _job("q = 256", "infer", Family(256), M, groups=256),
    _job("300 groups, hubs", "infer", replace(MANY, hubs=True), M),
    _job("clouds", "infer", Family(20, in_a_plane=True), M),
    _job("64 labels, q = 128", "infer", Family(4, labels=64), M // 10, groups=128),
    _job("8 labels, directed", "infer", Family(4, labels=8, directed=True), M),
    _job("weights", "infer", Family(8, weighted=True), M),
    _job("two sides", "infer", Family(8, two_sided=True, hubs=True), M),
    _job("model of 65", "infer", Family(65), M // 2, model=planted_model(65)),
    _job("model of 64, 32 labels", "infer", Family(64, labels=32), M // 10, model=planted_model(64, 32)),
    _job("start", "infer", Family(12), M, start="group"),
    _job("known", "infer", Family(12), M, known="known"),
    _job("mean field, q = 33", "infer", Family(33), M // 2, groups=33, method="mean_field"),
    _job("q = 3", "cluster", FEW, 3 * M, groups=3),
    _job("spectral, q = 130", "cluster", Family(130), M // 2, groups=130, method="spectral"),
    _job("4 partitions", "compare", FEW, M, partitions=["group", "other", "fine", "group"]),
    _classify("auto", Family(10), M),
    _classify("auto, 20,000 words", Family(10), M // 4, features=words),
    _classify("auto, 100 numbers", Family(10), features=numbers),
    _classify("relational, 200 classes", Family(200), method="relational"),
    _classify("propagation, 130 classes", Family(130), M // 4, method="belief_propagation"),
    _classify("trees, 50 classes", Family(50), M // 10, classifier="trees"),
    _classify("forest, 20,000 words", Family(10), M // 4, classifier="trees", features=words),
    _classify("svm, 50 classes", Family(50), classifier="svm"),
    _classify("nearest neighbours", Family(20, directed=True), classifier="nearest_neighbours"),
    _job("256 groups", "detectability", model=planted_model(256), node_count=M),
    _job("64 groups, 32 labels", "detectability", model=planted_model(64, 32), node_count=M),
    _job("of a graph", "detectability", Family(12), M),
    _job("2 groups", "generate", model=planted_model(2), node_count=2 * M),
    _job("hubs, directed", "generate", model=planted_model(2, directed=True, degree_corrected=True), node_count=M // 2),
    _job("q = 33", "phase-diagram", groups=33, mean_degree=10, epsilon=0.01, node_count=M // 10, trials=1),
)
