"""Sample a graph from a block model."""

import numpy as np

from core.things.arrays import Ints
from core.things.control import Control
from core.things.errors import LimitError
from core.things.graph import Graph
from core.things.model import Model, check_model
from core.things.options import check_whole
from core.things.sampling import check_size, sample


def generate(
    model: Model, node_count: int, *, seed: int = 0, time_limit: float | None = None, control: Control | None = None
) -> tuple[Graph, Ints]:
    """A random graph, and each node's planted group.

    Parameters
    ----------
    model, node_count
        What to draw from, and how many nodes.
    seed
        The same model, size and seed give the same graph.
    time_limit, control
        Seconds after which it raises, as half a graph is no answer, and a way to hear of progress or to cancel.
    """
    check_model(model)
    check_whole(1, node_count=node_count)
    check_whole(0, seed=seed)
    check_size(model, node_count)
    drawn = sample(model, node_count, np.random.default_rng(seed), Control.of_call(control, time_limit))
    if drawn is None:
        raise LimitError("The time limit came before the graph was drawn. Allow more time, or ask for fewer nodes.")
    return drawn
