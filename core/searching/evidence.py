"""The evidence for a block model: its likelihood with the rates and the group sizes integrated out.

Block ab of one label has m edges and the exposure w, the edges that it would have in a graph without groups. Its rate
is drawn from a gamma distribution of mean μ and shape α, which makes m negative binomial. Over the graph without
groups, its evidence is

    Γ(m + α) / Γ(α) × (μ / (α + μw))^m × (1 + μw/α)^−α

The blocks within groups share one μ and α, and those between groups another. μ is fitted, and the share of the edges
that lie within groups has a uniform prior. ln α is uniform over a wide range. The group sizes have a uniform
Dirichlet prior, and all q! numberings of the groups count. In a two-sided graph that holds for each side,
and only the blocks between the sides exist.
"""

import math

import numpy as np
from scipy.special import gammaln, xlogy

from core.kernels.rates import gamma_evidence, pooled
from core.things.arrays import Floats
from core.things.counts import Counts


def likelihood(counts: Counts) -> float:
    """The log-likelihood of a partition with these `counts`, over that of one group, at the best rates and sizes.

    Σ m ln(m / w) + Σ n_a ln(n_a / N) (Karrer and Newman 2011).
    """
    naming = xlogy(counts.sizes, counts.sizes / counts.of_own_side(counts.sizes)).sum()
    return float(xlogy(counts.edges, counts.edges / counts.exposures).sum() + naming)


def evidence(counts: Counts) -> float:
    """As `likelihood`, but with the parameters of the `counts` integrated out."""
    if counts.groups == len(counts.on_side):
        return 0.0
    total, within = naming(counts), counts.sender == counts.receiver
    own, others = _every_blocks_share(counts)
    for label, label_edges in enumerate(counts.label_edges):
        of_label = counts.label == label
        for chosen, (shares, blocks) in ((of_label & within, own), (of_label & ~within, others)):
            total += _family(counts.edges[chosen], counts.exposures[chosen], shares * label_edges, blocks)
        total += label_edges
        if counts.sides is None:
            total += _uniform_share(float(counts.edges[of_label & within].sum()), label_edges)
    return float(total)


def naming(counts: Counts) -> float:
    """The logarithm of the prior probability of a partition with the sizes of these `counts`."""
    return sum(_naming(counts.sizes[chosen]) for chosen in counts.on_side)


def _naming(sizes: Floats) -> float:
    groups = len(sizes)
    numberings = math.lgamma(groups + 1)
    return float(gammaln(sizes + 1).sum() - math.lgamma(sizes.sum() + groups) + math.lgamma(groups) + numberings)


def _uniform_share(within: float, edges: float) -> float:
    """∫ f^k (1 − f)^(n − k) df over its largest value."""
    between = max(edges - within, 0)
    largest = xlogy(within, within / edges) + xlogy(between, between / edges) if edges else 0
    return float(math.lgamma(within + 1) + math.lgamma(between + 1) - math.lgamma(edges + 2) - largest)


def _every_blocks_share(counts: Counts) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
    """Empty blocks count too. For those within groups and those between: shares of all exposure, and how many blocks
    have each."""
    out, into = counts.out_share, counts.in_share / counts.of_own_side(counts.in_share)
    pairs = [
        _every_product(out[one], into[other]) for one, other in zip(counts.on_side, counts.on_side[::-1], strict=True)
    ]
    own = pooled(out * into, np.ones(counts.groups), False)
    if counts.sides is None:
        pairs.append((own[0], -own[1]))
    shares, blocks = map(np.concatenate, zip(*pairs, strict=True))
    return own, (shares, blocks) if counts.directed else (2 * shares, blocks / 2)


def _every_product(out: Floats, into: Floats) -> tuple[Floats, Floats]:
    (senders, sending), (receivers, receiving) = (pooled(shares, np.ones(len(shares)), False) for shares in (out, into))
    return pooled(np.outer(senders, receivers).ravel(), np.outer(sending, receiving).ravel(), False)


def _family(edges: Floats, exposures: Floats, every_exposure: Floats, blocks: Floats) -> float:
    """The evidence of blocks that share μ and α. `edges` and `exposures` are of those that are not empty."""
    if edges.sum() < 1e-6:
        return 0.0
    return gamma_evidence(edges, *pooled(exposures, edges, True), every_exposure, blocks)
