"""A bound on the bytes that a classification takes at its peak. benchmarks/limits.py sets it beside peaks."""

from dataclasses import dataclass

from core.fitting.meaning import has_foes
from core.searching.memory import BASE_MEMORY, matrix_memory, message_memory, sweep_memory
from core.tasks.classify.classifiers import MAX_EXAMPLES, Classifier
from core.tasks.classify.folds import ENOUGH_HELD_OUT, PROBES
from core.tasks.classify.problem import DIMENSIONS, MAX_CELLS
from core.tasks.classify.request import Method
from core.tasks.classify.task import FOREST_UP_TO, TREES_UP_TO
from core.things.graph import Graph

LIBRARY_MEMORY = 60 << 20  # scikit-learn


@dataclass(frozen=True)
class Sizes:
    """Of a request to label the nodes of `graph` with so many `classes`, from so many that are `known`."""

    graph: Graph
    classes: int
    known: int
    feature_columns: int = 0
    feature_entries: int = 0  # that are not zero

    def memory(self, method: Method, classifier: Classifier | None, aggregates: int, has_potential: bool) -> int:
        """For this `method`, with a `classifier` of so many `aggregates` if it is iterative, and if `has_potential`."""
        graph = self.graph
        if method == "relational":
            ties = 130 if graph.weight is not None or graph.directed or graph.label_count > 1 else 30
            return BASE_MEMORY + ties * graph.edge_count + 200 * graph.node_count + 6 * self._table + self._of_inputs
        by_messages = sweep_memory(graph.edge_count, graph.node_count, self.classes) - BASE_MEMORY
        by_messages += matrix_memory(graph, self.classes) + has_potential * message_memory(
            graph.edge_count, self.classes
        )
        if method == "belief_propagation":
            own = by_messages + 60 * graph.edge_count * (graph.weight is not None)
        elif method == "iterative":
            own = self._by_classifier(aggregates) + (classifier == "trees") * self._of_forest(
                MAX_EXAMPLES, self.classes
            )
        else:
            own = max(
                self._by_classifier(2), by_messages * (method == "auto") + 80 * graph.edge_count + 2 * self._table
            )
            own += self._of_diffusion + self._of_forest(FOREST_UP_TO, min(self.classes, TREES_UP_TO))
        trials = 200 * self.classes * (min(self.known, 4 * ENOUGH_HELD_OUT) + min(graph.node_count, PROBES))
        return BASE_MEMORY + LIBRARY_MEMORY + own + trials + self._of_features

    @property
    def _table(self) -> int:
        return 4 * self.graph.node_count * self.classes

    @property
    def _relations(self) -> int:
        return (1 + self.graph.directed) * (1 + has_foes(self.graph))

    @property
    def _of_inputs(self) -> int:
        return 16 * self.feature_entries

    @property
    def _of_features(self) -> int:
        """Copies of them, and the 25 or so vectors of coefficients that L-BFGS keeps."""
        return self._of_inputs + 60 * self.feature_entries + 250 * self.feature_columns * self.classes

    @property
    def _of_diffusion(self) -> int:
        """The compact features, smoothed and averaged over each kind of neighbour, and the room for their SVD."""
        width = min(self.feature_columns, DIMENSIONS, max(MAX_CELLS // self.graph.node_count, 16))
        return 4 * width * ((8 + 2 * self._relations) * self.graph.node_count + 4 * self.feature_columns)

    def _by_classifier(self, aggregates: int) -> int:
        """Each aggregate of each kind of neighbour is a table, in several copies. Sparse ones are larger."""
        tables = 10 + aggregates * self._relations * (10 if self.feature_columns else 4)
        return 150 * self.graph.edge_count + 100 * self.graph.node_count + tables * self._table

    def _of_forest(self, examples: int, classes: int) -> int:
        """Sixty trees, each with more nodes than examples, and a number for each class at each node."""
        return 80 * min(self.known, examples) * (64 + 8 * classes) * bool(self.feature_columns)
