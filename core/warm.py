"""Compile the kernels, or load them from the disk cache, so that no job waits for that."""

import numpy as np
from filelock import FileLock

from core.api import Model, classify, generate, infer
from core.compiled import CACHE_DIR
from core.gather import gather
from core.inference.beliefs import Beliefs
from core.inference.degrees import rewired
from core.inference.likelihood import couplings_of
from core.vector import aligned

WIDTHS = (2, 4, 8, 16, 32, 64, 128)  # more than 128 groups are rare, and compile on first use


def warm_up() -> None:
    """One process at a time: the others then load what it has compiled."""
    CACHE_DIR.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE_DIR / "warm.lock"):
        graph, planted = generate(Model.symmetric(2, 4, 0.1), 40)
        layout = graph.layout
        for width in WIDTHS:
            gather(layout.offsets, layout.neighbour, aligned(graph.node_count, width))
            for packed in (False, True):
                beliefs = Beliefs(layout, width, packed=packed)
                beliefs.couple(couplings_of(Model.symmetric(width, 4, 0.5), layout))
                beliefs.start(np.eye(width), planted)
                beliefs.sweep()
        infer(graph, 2, restarts=1)
        rewired(graph, np.random.default_rng(0))
        classify(graph, np.where(np.arange(graph.node_count) % 2, planted.astype(int), -1), method="relational")
