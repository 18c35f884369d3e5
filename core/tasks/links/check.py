"""How well the blend finds links that it never saw, and whether degrees alone would do as well."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.tasks.links.blend import Blend
from core.tasks.links.features import degree_product
from core.tasks.links.folds import TENTHS, Examples, Fold
from core.tasks.links.noise import uniform_pairs
from core.tasks.links.ties import Pairs, Ties
from core.things.arrays import Floats
from core.things.control import Control

MOST_CHECKED = 5000  # links, and as many absent pairs
FEWEST_CHECKED = 50
MOST_MISSING = 0.75  # of the absent pairs. Beyond, too few are truly absent
SURE = 3.0  # standard errors
LEAST_GAIN = 0.02  # of AUC. Drawing only absent pairs shifts their degrees a little
CLEAR_GAIN = 0.05  # which must be ruled out, before the degrees are said to be all there is


@dataclass(frozen=True)
class Check:
    """An AUC is the chance that a missing link scores above a random pair that is truly absent."""

    links: int  # that were hidden and scored
    auc: float
    interval: tuple[float, float]  # of 95%
    degree_auc: float  # of the product of the degrees
    beyond_degrees: bool | None  # None if there are too few links to tell


def check(blend: Blend, folds: Sequence[Fold], rng: np.random.Generator, control: Control) -> Check | None:
    """Score the hidden links of the `folds` as `blend` scores any link, against absent pairs that `rng` draws.

    If a tenth of all links are missing, they are a share c of the absent pairs, and tie with the hidden ones on
    average. So the AUC that is seen is (1 − c) AUC + c / 2, which matters in a dense graph.

    None if there are too few of either, or if the time of `control` is up.
    """
    if not blend.trees or control.expired():
        return None
    ties = blend.ties
    links = _as_links_can_be_missing(ties, Pairs.joined(*(fold.hidden.pairs for fold in folds)), rng)
    links = links.at(rng.permutation(links.size)[:MOST_CHECKED])
    absent = ties.absent(uniform_pairs(ties, MOST_CHECKED, rng))
    absent = absent.at(np.unique(absent.keys, return_index=True)[1])
    missing = ties.links.size / (TENTHS - 1) / max(ties.pair_count - ties.links.size, 1)
    if min(links.size, absent.size) < FEWEST_CHECKED or missing > MOST_MISSING:
        return None

    def corrected(seen: float) -> float:
        return min(max((seen - missing / 2) / (1 - missing), 0.0), 1.0)

    auc, variance = _auc(*(blend.log_odds(pairs, control, all_as_links=True) for pairs in (links, absent)))
    error = 1.96 * math.sqrt(variance + 2 / links.size**2)  # as if two had failed, so a perfect score has one too
    degree_auc = _auc(degree_product(ties, links), degree_product(ties, absent))[0]
    interval = corrected(auc - error), corrected(auc + error)
    return Check(links.size, corrected(auc), interval, corrected(degree_auc), _is_beyond_degrees(blend, folds))


def _as_links_can_be_missing(ties: Ties, links: Pairs, rng: np.random.Generator) -> Pairs:
    """Hiding a node's only link leaves it bare, which gives the link away. Keep as many such as real ones could be.

    Were a tenth of all links missing, there would be a node without links for every nine that have one.
    """
    degrees = np.diff(ties.neighbours.offsets)
    share = (TENTHS - 1) * np.count_nonzero(degrees == 0) / max(int(np.count_nonzero(degrees == 1)), 1)
    return links.at(~ties.is_only_link(links) | (rng.random(links.size) < share))


def _is_beyond_degrees(blend: Blend, folds: Sequence[Fold]) -> bool | None:
    """Whether hidden links score above their own ends paired anew, by more than the degrees' product does."""
    hidden = Examples.joined([fold.hidden for fold in folds])
    shuffled = Examples.joined([fold.shuffled for fold in folds])
    if shuffled.pairs.size < FEWEST_CHECKED // 2:
        return None
    auc, variance = _auc(blend.of_examples(hidden), blend.of_examples(shuffled))
    gain = auc - max(_auc(hidden.features.degree_product, shuffled.features.degree_product)[0], 0.5)
    error = math.sqrt(variance)
    if gain > max(SURE * error, LEAST_GAIN):
        return True
    return False if gain + 2 * error < CLEAR_GAIN else None


def _auc(links: Floats, others: Floats) -> tuple[float, float]:
    """The AUC of these scores, and its variance (DeLong, DeLong and Clarke-Pearson 1988). A tie counts half."""

    def shares_below(scores: Floats, rivals: Floats) -> Floats:
        ordered = np.sort(rivals)
        return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / 2 / len(rivals)

    wins, losses = shares_below(links, others), shares_below(others, links)
    return float(wins.mean()), float(wins.var() / len(wins) + losses.var() / len(losses))
