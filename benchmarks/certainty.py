"""Whether the probabilities, the stability and the verdict hold when another seed is tried."""

import numpy as np

from benchmarks.harness import HAS_PUBLISHED, LEFT_OUT
from core.api import ReadOptions, infer, read_network
from tests.families import clouds, grid, ring
from tests.reference import SHARED, data_file
from tests.scores import beside_other_seeds


def _graphs():
    for folder in sorted((SHARED / "data" / "graphs").iterdir()) if HAS_PUBLISHED else []:
        yield folder.name, read_network(data_file(folder.name, "edges").read_bytes(), ReadOptions()).graph
    yield "one cloud", clouds(5000, 1, 7)[0]


def _cells(figures):
    probability, stability, agreement, sure = figures
    return {
        "probability": f"{probability:.2f}",
        "stability": f"{stability:.2f}",
        "agreement": f"{agreement:.2f}",
        "excess": f"{probability - agreement:+.2f}",
        "above 0.99, and moved": f"{sure:.1%}",
    }


def other_seeds():
    if not HAS_PUBLISHED:
        yield LEFT_OUT
    everything = []
    for name, graph in _graphs():
        runs, figures = beside_other_seeds(graph)
        everything.append(figures)
        conclusions = ", ".join(sorted({run.detectability.conclusion for run in runs}))
        yield {"graph": name, "groups": ", ".join(str(run.groups) for run in runs), "": conclusions} | _cells(figures)
    yield {"graph": "**mean**", "groups": "", "": ""} | _cells(np.mean(everything, axis=0))


def continua():
    """Five sizes of each."""
    families = {
        "one cloud": lambda size: clouds(size, 1, size)[0],
        "a grid": lambda size: grid(round(size**0.5)),
        "a grid without diagonals": lambda size: grid(round(size**0.5), diagonals=False),
        "a ring": lambda size: ring(size, 4),
        "8 clouds": lambda size: clouds(size, 8, size)[0],
    }
    for name, make in families.items():
        conclusions = [infer(make(size)).detectability.conclusion for size in (400, 1000, 3000, 10_000, 30_000)]
        yield {"graph": name} | {kind: conclusions.count(kind) for kind in ("no_natural_groups", "groups")}


PARTS = (other_seeds, continua)
