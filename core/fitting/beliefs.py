"""The messages on one graph, and sweeps over them."""

import math
from typing import NamedTuple

import numpy as np

from core.kernels import sweep as kernels
from core.kernels.layout import PARTS, layout_of
from core.kernels.likeliest import likeliest
from core.kernels.vector import aligned, padded, rows, width_for
from core.things.arrays import Array, Floats, Ints
from core.things.control import Control
from core.things.graph import Graph
from core.things.scores import UNKNOWN

IMPOSSIBLE = -1e30  # log₂ of the prior of a group that a node cannot be in
MAX_LOG_RANGE = 40 * kernels.LN2  # of the entries of one matrix
SAFE_LOG_RANGE = 60 * kernels.LN2  # of a product of factors
PACKED_ABOVE = 1 << 19  # lanes of messages. Past the fast caches, 16-bit messages are worth their rounding
PACKED_TOLERANCE = 2e-4
THREADED_LANES = 1 << 14
FALSE_SHARING_ROWS = 16
KIND_BYTES = 4 * PARTS + 56  # for a cell of a kind of pair: the parts' sums, their total, its matrix, and logarithms
PIECE_WORK = 1 << 31  # products of two lanes between two looks at the clock: about a quarter of a second


class Couplings(NamedTuple):
    """A model as the sweep sees it."""

    log_priors: Floats  # sides × q
    log_factors: Floats  # labels × q × q: what an edge from group a to group b brings
    repulsion: Floats  # q × q: the energy of every ordered pair of nodes, for each unit of θ_out θ_in
    fraction: float = 1.0  # of an edge that a cavity message leaves out


class Marginals(NamedTuple):
    """Node i's marginal is `table[row_of[i]]`. So a few rows can serve all nodes, and none need be reordered."""

    table: Floats
    row_of: Ints

    @classmethod
    def of_nodes(cls, table: Floats) -> "Marginals":
        """From a `table` with a row for each node."""
        return cls(table, np.arange(len(table), dtype=np.int32))

    def by_node(self) -> Floats:
        """A row for each node."""
        return np.take(self.table, self.row_of, axis=0)


class Measurement(NamedTuple):
    """What the E-step gives."""

    log_likelihood: float  # −N f
    edge_counts: Floats  # labels × q × q. Undirected edges count in both orders


def kind_matrices(graph: Graph, log_factors: Floats) -> Floats:
    """For each kind of pair in `graph`, the sum of its channels' `log_factors`.

    Each is sender's group × receiver's group, flattened.
    """
    channels = log_factors.transpose(0, 2, 1)
    if graph.directed:
        channels = np.concatenate([channels, log_factors])
    return np.asarray(layout_of(graph).kind_channels @ channels.reshape(len(channels), -1))


def _shortcut(factors: Floats, width: int) -> Floats:
    """A message sums to 1, so its product with a diagonal plus equal rows takes q steps and not q²."""
    matrix, lines = factors[0], np.zeros((2, width), np.float32)
    common = np.append(matrix[-1, :-1], matrix[0, -1])
    if len(factors) > 1 or not ((matrix == common) | np.eye(len(matrix), dtype=bool)).all():
        return lines[:0]
    lines[1], lines[:, : len(matrix)] = 1, (matrix.diagonal() - common, common)
    return lines if lines.min() >= 0 else lines[:0]  # a negative diagonal would cancel digits


class Beliefs:
    """The messages and marginals on one graph. Call `couple` and `start`, then `sweep`.

    Parameters
    ----------
    graph, groups
        What the messages run on, and how long each is.
    degree_corrected
        Whether each node has the weight θ_i, its degree over the mean degree.
    node_priors
        Nodes × groups, in place of the couplings' one prior. A zero rules a group out for that node.
    pins
        For each node, the group that it is in for certain, or UNKNOWN.
    tolerance, packed
        Messages are packed into 16 bits if asked, or where that pays and the tolerance allows it.
    control
        Under a time limit, a long sweep goes in pieces. It stops once the time is up, and sets `stopped_midway`.
    """

    def __init__(
        self,
        graph: Graph,
        groups: int,
        *,
        degree_corrected: bool = False,
        node_priors: Floats | None = None,
        pins: Ints | None = None,
        tolerance: float = 0,
        packed: bool = False,
        control: Control | None = None,
    ) -> None:
        self._graph, self.groups = graph, groups
        self._layout = layout = layout_of(graph)
        self._width = width = width_for(groups)
        self._control, self.stopped_midway = control or Control(), False
        work = width * (layout.slot_count * max(width, 16) + PARTS**2 * len(layout.kind_slots) * width)
        pieces = min(math.ceil(work / PIECE_WORK), len(layout.cuts)) if self._control.has_limit else 1
        self._pieces = np.array_split(layout.cuts, pieces)
        self._weights = np.empty((0, 1), np.float32)
        if degree_corrected:
            self._weights = layout.degrees / np.float32(graph.mean_degree or 1)
        self._node_priors = None
        if node_priors is not None:
            with np.errstate(divide="ignore"):
                self._node_priors = self._as_priors(np.log(layout.from_graph_order(node_priors)))
        self._side = None if graph.side is None else layout.from_graph_order(graph.side)
        self._pins = None if pins is None else layout.from_graph_order(pins)
        self._marginals = aligned(graph.node_count, width)
        self._totals = np.zeros((kernels.SUMS, width))
        self._matrices = aligned(len(layout.kind_slots) * width, width)
        self._matrices[:, groups:] = 1
        self._pairs = np.zeros(self._matrices.shape)
        lengths = (2, PARTS * kernels.SUMS, PARTS * (len(self._pairs) + FALSE_SHARING_ROWS))
        field, sums, pair_sums = (aligned(length, width) for length in lengths)
        self._lanes = field, sums, pair_sums
        packed |= layout.slot_count * width > PACKED_ABOVE and tolerance >= PACKED_TOLERANCE
        messages = aligned(layout.slot_count, width, np.uint16 if packed else np.float32)
        kept = aligned(PARTS * (kernels.KEPT + FALSE_SHARING_ROWS), width)
        self._state = kernels.State(*map(rows, (messages, self._marginals, field, kept, sums, pair_sums)))

    @property
    def marginals(self) -> Marginals:
        """ψ^i, which the next sweep changes."""
        return Marginals(self._marginals[:, : self.groups], self._layout.position)

    def likeliest(self) -> Ints:
        """Each node's group with the largest marginal."""
        return self._layout.to_graph_order(likeliest(self.marginals.table)[0])

    @property
    def group_sizes(self) -> Floats:
        """The mean marginal."""
        mass = np.maximum(self._totals[0, : self.groups], 0)
        return np.asarray(mass / mass.sum())

    def start(self, marginals: Marginals) -> None:
        """Give each node these `marginals`, and let it send them to all its neighbours."""
        layout, state, table = self._layout, self._state, marginals.table
        choice = layout.from_graph_order(marginals.row_of.astype(np.int32, copy=False))
        offsets = np.zeros_like(layout.offsets) if self._must_stop() else layout.offsets  # no sweep will need messages
        kernels.begin(
            offsets, layout.neighbour, rows(padded(table, self._width)), choice, state.messages, state.marginals
        )
        self._totals[:3, : self.groups] = np.bincount(choice, minlength=len(table)) @ table
        if len(self._weights):
            for row, column in ((1, 0), (2, -1)):
                self._totals[row, : self.groups] = np.bincount(choice, self._weights[:, column], len(table)) @ table

    def couple(self, couplings: Couplings) -> None:
        """Use these `couplings` from the next sweep on."""
        layout, groups, width = self._layout, self.groups, self._width
        logs = couplings.fraction * kind_matrices(self._graph, couplings.log_factors)
        top = logs.max(axis=1, keepdims=True)
        logs = np.maximum(logs - top, -MAX_LOG_RANGE)
        ranges = -logs.min(axis=1, keepdims=True)
        self._factors = np.exp(logs + ranges / 2).reshape(-1, groups, groups)
        self._matrices.reshape(-1, width, width)[:, :groups, :groups] = self._factors
        self._shortcut = rows(_shortcut(self._factors, width))
        self._log_scale = float(layout.kind_slots @ (top - ranges / 2).ravel()) / 2 / couplings.fraction
        self._safe_run = int(SAFE_LOG_RANGE / max(ranges.max(), 1e-3))
        # numba would compile the sweep again for a transposed matrix.
        self._couplings = couplings._replace(repulsion=np.ascontiguousarray(couplings.repulsion))
        priors = self._priors_of(couplings.log_priors) if self._node_priors is None else self._node_priors
        self._wiring = kernels.Wiring(
            layout.offsets,
            layout.opposite,
            layout.kind,
            layout.cuts,
            self._weights,
            priors,
            THREADED_LANES // max(width, 8),
        )

    def _priors_of(self, log_priors: Floats) -> Array:
        """One for all nodes, or one for each. A pinned node takes up one of the N n_a places in its group."""
        if self._pins is None:
            return self._as_priors(log_priors) if self._side is None else self._as_priors(log_priors).take(self._side)
        pins, priors = self._pins, np.exp(log_priors)
        side = np.zeros(len(pins), np.int8) if self._side is None else self._side
        taken = np.bincount(pins + 1, minlength=self.groups + 1)[1:]
        places = np.maximum(priors * np.bincount(side)[:, None] - taken, priors)
        with np.errstate(divide="ignore"):
            table = np.log(np.vstack([places / places.sum(axis=1, keepdims=True), np.eye(self.groups)]))
        return self._as_priors(table).take(np.where(pins == UNKNOWN, side, len(priors) + pins))

    def _as_priors(self, logs: Floats) -> Array:
        return rows(padded(np.maximum(logs / kernels.LN2, IMPOSSIBLE), self._width, IMPOSSIBLE))

    def sweep(self, *, damping: float = 0.0, cavity: bool = True, measure: bool = False) -> float:
        """Update every node once, and return the root-mean-square change of the marginals.

        `damping` is the old message's share in the new. Without `cavity`, nodes send their marginals: mean field.
        With `measure`, a `measurement` can follow, unless it has `stopped_midway`.
        """
        repulsion, power = self._couplings.repulsion, 1 / self._couplings.fraction
        shortcut = self._shortcut[:0] if measure else self._shortcut  # it takes a rounded message to sum to 1
        rules = kernels.Rules(
            rows(self._matrices), shortcut, repulsion, self._safe_run, power, damping, cavity, measure
        )
        self._totals[3], self._log_z = 0, 0.0
        if measure:
            self._pairs[:] = 0
        for cuts in self._pieces:
            if self._must_stop():
                return math.inf
            wiring = self._wiring._replace(cuts=cuts)
            self._log_z += kernels.sweep(wiring, rules, self._state, self._lanes, self._totals, self._pairs)
        return float(np.sqrt(self._totals[3].sum() / self._graph.node_count))

    def _must_stop(self) -> bool:
        self.stopped_midway = len(self._pieces) > 1 and self._control.expired()
        return self.stopped_midway

    def measurement(self) -> Measurement:
        """The Bethe free energy f and the expected edges e_ab, by the last sweep, which must have measured.

            f    = −(1/N) Σ_i ln Z^i + (1/N) Σ_edges ln Z^ij − c/2
            e_ab = Σ_edges c_ab (ψ^(i→j)_a ψ^(j→i)_b + ψ^(i→j)_b ψ^(j→i)_a) / Z^ij

        Both are from Decelle et al. (2011). Z^i normalises node i's marginal, and Z^ij = Σ_ab c_ab ψ^(i→j)_a ψ^(j→i)_b.
        At a fixed point −N f estimates the log-likelihood, summed over all partitions, less a constant of the graph.
        """
        layout, groups, width = self._layout, self.groups, self._width
        out_mass, in_mass = self._totals[1:3, :groups]
        log_likelihood = self._log_z + self._log_scale - out_mass @ self._couplings.repulsion @ in_mass
        if self._couplings.fraction < 1:  # in a dense graph it matters that no node is its own pair
            beliefs = self._marginals[:, :groups]
            log_likelihood += np.vdot(beliefs @ self._couplings.repulsion, beliefs)
        by_kind = self._pairs.reshape(-1, width, width)[:, :groups, :groups] * self._factors
        by_channel = (layout.kind_channels.T @ by_kind.reshape(len(by_kind), -1)).reshape(-1, groups, groups)
        # Each edge is seen from both its ends. Rows are the sender's group: the target's, for an edge going out.
        labels = self._graph.label_count
        counts = (by_channel[:labels].transpose(0, 2, 1) + by_channel[-labels:]) / 2
        return Measurement(float(log_likelihood), counts)
