"""How well the blend finds links that it never saw, and whether degrees alone would do as well."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.tasks.links.blend import Blend
from core.tasks.links.features import degree_product
from core.tasks.links.folds import TENTHS, Examples, Fold
from core.tasks.links.noise import uniform_pairs
from core.tasks.links.ties import Pairs, Ties, lengths
from core.things.arrays import Floats
from core.things.control import Control

MOST_CHECKED = 5000  # links, and as many absent pairs
FEWEST_CHECKED = 40
SURE = 3.0  # standard errors
LEAST_GAIN = 0.01  # of AUC. Drawing only absent pairs shifts their degrees a little


@dataclass(frozen=True)
class Check:
    """An AUC is the chance that a hidden link scores above a random absent pair."""

    links: int  # that were hidden and scored
    auc: float
    interval: tuple[float, float]  # of 95%
    degree_auc: float  # of the product of the degrees
    beyond_degrees: bool


def check(blend: Blend, folds: Sequence[Fold], rng: np.random.Generator, control: Control) -> Check | None:
    """Score the hidden links of the `folds` as `blend` scores any link, against absent pairs that `rng` draws.

    None if they are too few, or if the time of `control` is up.
    """
    if not blend.trees or control.expired():
        return None
    ties = blend.ties
    links = _as_links_can_be_missing(ties, Pairs.joined(*(fold.hidden.pairs for fold in folds)), rng)
    links = links.at(rng.permutation(links.size)[:MOST_CHECKED])
    absent = ties.absent(uniform_pairs(ties, MOST_CHECKED, rng))
    absent = absent.at(np.unique(absent.keys, return_index=True)[1])
    if min(links.size, absent.size) < FEWEST_CHECKED:
        return None
    auc, variance = _auc(*(blend.log_odds(pairs, control, all_as_links=True) for pairs in (links, absent)))
    # Agresti and Coull's two more of each outcome, or a perfect score on few links would have no error.
    error = 1.96 * np.sqrt(variance + 2 / links.size**2)
    interval = max(float(auc - error), 0.0), min(float(auc + error), 1.0)
    degree_auc = _auc(degree_product(ties, links), degree_product(ties, absent))[0]
    return Check(links.size, auc, interval, degree_auc, _is_beyond_degrees(blend, folds))


def _as_links_can_be_missing(ties: Ties, links: Pairs, rng: np.random.Generator) -> Pairs:
    """Hiding a node's only link leaves it bare, which gives the link away. Keep as many such as real ones could be.

    Were a tenth of all links missing, there would be a node without links for every nine that have one.
    """
    degrees = np.diff(ties.neighbours.offsets)
    share = (TENTHS - 1) * np.count_nonzero(degrees == 0) / max(np.count_nonzero(degrees == 1), 1)
    is_only = np.minimum(*(lengths(ties.neighbours, end) for end in links)) == 1
    return links.at(~is_only | ties.has(links.turned()) & ties.graph.directed | (rng.random(links.size) < share))


def _is_beyond_degrees(blend: Blend, folds: Sequence[Fold]) -> bool:
    """Whether hidden links score above their own ends paired anew, by more than the degrees' product does."""
    hidden, shuffled = Examples.joined([fold.hidden for fold in folds]), Examples.joined([fold.shuffled for fold in folds])
    if shuffled.pairs.size < 2:
        return False
    auc, variance = _auc(blend.of_examples(hidden), blend.of_examples(shuffled))
    by_degrees = _auc(hidden.features.degree_product, shuffled.features.degree_product)[0]
    return bool(auc - max(by_degrees, 0.5) > max(SURE * np.sqrt(variance), LEAST_GAIN))


def _auc(links: Floats, others: Floats) -> tuple[float, float]:
    """The AUC of these scores, and its variance (DeLong, DeLong and Clarke-Pearson 1988). A tie counts half."""

    def shares_below(scores: Floats, rivals: Floats) -> Floats:
        ordered = np.sort(rivals)
        return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / 2 / len(rivals)

    wins, losses = shares_below(links, others), shares_below(others, links)
    return float(wins.mean()), float(wins.var() / len(wins) + losses.var() / len(losses))
