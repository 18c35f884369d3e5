"""The sums over blocks in `searching.evidence`, which has the formula. Blocks of like exposure are pooled."""

import math

import numpy as np

from core.kernels.compiled import int64, kernel
from core.things.arrays import Floats

SHAPES = np.geomspace(0.01, 1e6, 17)  # α: from rates that differ a hundredfold to rates that are all alike
BINS_PER_NAT = 20  # values this close are pooled, which changes a term in its second order only
SMALLEST = 1e-30  # a share or an exposure below this is as good as none
MEAN_STEPS = 4
TALLIED = 256  # edges. Blocks with a whole number of fewer are counted by that number


@kernel()
def pooled(values: Floats, weights: Floats, geometric: bool) -> tuple[Floats, Floats]:
    """The mean of the `values` in each bin, which may be `geometric`, and the sum of their `weights`."""
    logs, lowest, highest = np.empty(len(values)), np.inf, -np.inf
    for entry in range(len(values)):
        logs[entry] = math.log(max(values[entry], SMALLEST))
        lowest, highest = min(lowest, logs[entry]), max(highest, logs[entry])
    bins = int64((highest - lowest) * BINS_PER_NAT) + 1 if len(values) else 0
    means, masses, count = np.zeros(bins), np.zeros(bins), 0
    for entry in range(len(values)):
        place = int64((logs[entry] - lowest) * BINS_PER_NAT)
        means[place] += weights[entry] * (logs[entry] if geometric else values[entry])
        masses[place] += weights[entry]
    for place in range(bins):
        if masses[place] > 1e-9:
            mean = means[place] / masses[place]
            means[count], masses[count], count = math.exp(mean) if geometric else mean, masses[place], count + 1
    return means[:count], masses[:count]


@kernel()
def gamma_evidence(edges: Floats, exposures: Floats, masses: Floats, every_exposure: Floats, blocks: Floats) -> float:
    """Of blocks that share μ and α, at the best μ and over all SHAPES.

    Those that are not empty have these `edges`. Pooled, they have these `exposures`, with `masses` of edges at each.
    With the empty ones, there are so many `blocks` of `every_exposure`.
    """
    tally, others, other_count = np.zeros(TALLIED), np.empty(len(edges)), 0
    for count in edges:
        if count < TALLIED and count == int64(count):
            tally[int64(count)] += 1
        else:
            others[other_count], other_count = count, other_count + 1
    total = -np.inf
    for shape in SHAPES:
        mean = _best_mean(shape, exposures, masses, every_exposure, blocks)
        term = -other_count * math.lgamma(shape)
        for count in others[:other_count]:
            term += math.lgamma(count + shape)
        for count in range(1, TALLIED):
            if tally[count]:
                term += tally[count] * (math.lgamma(count + shape) - math.lgamma(shape))
        for entry in range(len(masses)):
            term += masses[entry] * math.log(mean / (shape + mean * exposures[entry]))
        for entry in range(len(blocks)):
            term -= blocks[entry] * shape * math.log1p(mean * every_exposure[entry] / shape)
        total = max(total, term) + math.log1p(math.exp(-abs(total - term)))
    return total - math.log(len(SHAPES))


@kernel(allocates=False, inlined=True)
def _best_mean(shape: float, exposures: Floats, masses: Floats, every_exposure: Floats, blocks: Floats) -> float:
    """It has Σ (m − μw) / (α + μw) = 0."""
    mean = 0.0
    for _ in range(1 + MEAN_STEPS):
        edges = room = 0.0
        for entry in range(len(masses)):
            edges += masses[entry] / (shape + mean * exposures[entry])
        for entry in range(len(blocks)):
            room += blocks[entry] * every_exposure[entry] / (shape + mean * every_exposure[entry])
        mean = edges / max(room, 1e-300)
    return mean
