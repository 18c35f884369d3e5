"""Whether every node can be placed correctly."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from core.things.arrays import Floats
from core.things.control import Control
from core.things.model import Model, even_quantiles


@dataclass(frozen=True)
class Recovery:
    """How many nodes the best method misplaces."""

    divergence: float  # nD: about n exp(−nD) nodes are misplaced by the best method
    exact_recovery: bool


def recovery(model: Model, node_count: int, control: Control | None = None) -> Recovery | None:
    """The divergence of `model` at `node_count` nodes (Ariu, Proutiere and Yun 2025). None for one group.

        D = min_{i≠j} max_t −Σ_k α_k ln Σ_ℓ p(i,k,ℓ)^(1−t) p(j,k,ℓ)^t,   where ℓ includes having no edge

    Exact recovery needs nD > ln n. With degree correction it needs that of the node of least weight.
    With many groups and labels it takes seconds, and gives None if `control` is overdue.
    """
    control = control or Control()
    present = np.flatnonzero(model.group_sizes * node_count >= 0.5)
    if len(present) <= len(model.on_side) or control.overdue():
        return None
    model = model.reordered(present)
    edge, sizes = model.affinity / node_count, model.group_sizes
    if model.directed:
        edge, sizes = np.concatenate([edge, edge.swapaxes(1, 2)], axis=2), np.tile(sizes, 2)
    edge = edge / np.maximum(edge.sum(axis=0), 1)
    outcomes = np.maximum(np.concatenate([1 - edge.sum(axis=0, keepdims=True), edge]), 1e-300).swapaxes(0, 1)

    def divergence(t: float, first: Floats, second: Floats) -> Floats:
        return np.asarray(-np.log((first ** (1 - t) * second**t).sum(axis=-2)) @ sizes)

    # The value at t = ½ is a lower bound, so most pairs need no search.
    halfway, least = list[tuple[float, int, int]](), math.inf
    for i in range(1, len(outcomes)):
        if control.overdue():
            return None
        bounds = enumerate(divergence(0.5, outcomes[i], outcomes[:i]).tolist())
        halfway += ((bound, i, j) for j, bound in bounds if model.sides is None or model.sides[i] == model.sides[j])
    for bound, i, j in sorted(halfway):
        if bound >= least * (1 - 1e-6):
            break
        if control.overdue():
            return None
        peak = minimize_scalar(lambda t, *pair: -divergence(t, *pair), bounds=(0, 1), args=(outcomes[i], outcomes[j]))
        least = min(least, max(-float(peak.fun), 0.0))
    lightest = float(model.weights(even_quantiles(1000)).min())
    return Recovery(node_count * least, node_count * least * lightest > math.log(node_count))
