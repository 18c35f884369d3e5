"""The evidence for a block model: its likelihood with the rates and the group sizes integrated out.

Block ab of one label has m edges and the exposure w, the edges that it would have in a graph without groups. Its rate
is drawn from a gamma distribution of mean μ and shape α, which makes m negative binomial. Over the graph without
groups, its evidence is

    Γ(m + α) / Γ(α) × (μ / (α + μw))^m × (1 + μw/α)^−α

The blocks within groups share one μ and α, and those between groups another. μ is fitted, and the share of the edges
that lie within groups has a uniform prior. ln α is uniform over a wide range. The group sizes have a uniform
Dirichlet prior, and all q! numberings of the groups count.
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
    naming = xlogy(counts.sizes, counts.sizes / counts.sizes.sum()).sum()
    return float(xlogy(counts.edges, counts.edges / counts.exposures).sum() + naming)


def evidence(counts: Counts) -> float:
    """As `likelihood`, but with the parameters of the `counts` integrated out."""
    sizes, groups = counts.sizes, len(counts.sizes)
    if groups == 1:
        return 0.0
    total = gammaln(sizes + 1).sum() - math.lgamma(sizes.sum() + groups) + math.lgamma(groups) + math.lgamma(groups + 1)
    own, others = _every_blocks_share(counts)
    for label, label_edges in enumerate(counts.label_edges):
        of_label, within = counts.label == label, counts.sender == counts.receiver
        for chosen, (shares, blocks) in ((of_label & within, own), (of_label & ~within, others)):
            total += _family(counts.edges[chosen], counts.exposures[chosen], shares * label_edges, blocks)
        total += label_edges + _uniform_share(float(counts.edges[of_label & within].sum()), label_edges)
    return float(total)


def _uniform_share(within: float, edges: float) -> float:
    """∫ f^k (1 − f)^(n − k) df over its largest value."""
    between = max(edges - within, 0)
    largest = xlogy(within, within / edges) + xlogy(between, between / edges) if edges else 0
    return float(math.lgamma(within + 1) + math.lgamma(between + 1) - math.lgamma(edges + 2) - largest)


def _every_blocks_share(counts: Counts) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
    """Empty blocks count too. For those within groups and those between: shares of all exposure, and how many blocks
    have each."""
    out, into, ones = counts.out_share, counts.in_share, np.ones(len(counts.sizes))
    own = pooled(out * into, ones, False)
    (senders, sending), (receivers, receiving) = pooled(out, ones, False), pooled(into, ones, False)
    shares, blocks = pooled(np.outer(senders, receivers).ravel(), np.outer(sending, receiving).ravel(), False)
    shares, blocks = np.concatenate([shares, own[0]]), np.concatenate([blocks, -own[1]])
    return own, (shares, blocks) if counts.directed else (2 * shares, blocks / 2)


def _family(edges: Floats, exposures: Floats, every_exposure: Floats, blocks: Floats) -> float:
    """The evidence of blocks that share μ and α. `edges` and `exposures` are of those that are not empty."""
    if edges.sum() < 1e-6:
        return 0.0
    return gamma_evidence(edges, *pooled(exposures, edges, True), every_exposure, blocks)
