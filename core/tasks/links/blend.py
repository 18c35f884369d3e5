"""Gradient-boosted trees blend the features (after Ghasemian, Hosseinmardi, Galstyan, Airoldi and Clauset 2020).

Every pair belongs to one half, and each half has trees that learnt from the other alone. So a link can be scored by
trees that never saw it, with a block model that was fitted while it was hidden, if its tenth ever was.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

import numba
import numpy as np

from core.tasks.links.blocks import Level, rates
from core.tasks.links.features import Features, degree_product, features_of
from core.tasks.links.folds import TENTHS, Examples, Fold, lots
from core.tasks.links.levels import LEVELS
from core.tasks.links.noise import ALL_DRAWS, UNIFORM, noise_rate
from core.tasks.links.ties import Layer, Pairs, Ties
from core.tasks.links.trees import Trees
from core.things.arrays import Array, Floats
from core.things.control import Control

AVERAGED_FOLDS = 3  # whose block models an absent pair hears
FEWEST_HIDDEN = 10  # links in each half, to learn from
BATCH = 8192  # pairs between two looks at the clock
_BEND = 4
_PIECE = 2048  # pairs for one thread


def chance(log_odds: Floats) -> Floats:
    """That an absent pair with these `log_odds` is a missing link, if a tenth of all links are missing.

    Of the pairs that look alike, as many are then missing as were hidden. So the chance is the odds themselves, which
    are bent to stay below 1 and to keep their order.
    """
    return np.asarray(np.exp(log_odds - np.logaddexp(0, _BEND * log_odds) / _BEND))


@dataclass(frozen=True, eq=False)
class Blend:
    """Scores pairs of `ties`. Without `trees`, the score is a plain sum of degrees and short walks."""

    ties: Ties
    seed: int
    levels: Sequence[list[Level]] = ()  # of each fold
    trees: Sequence[Trees] = ()  # for each half
    threads: int = field(default_factory=numba.get_num_threads)

    @classmethod
    def learnt(cls, ties: Ties, seed: int, folds: Sequence[Fold], control: Control) -> "Blend":
        """From the `folds` of `ties` that `seed` drew. It has no trees if they are too small, or `control` ends it."""
        if not folds:
            return cls(ties, seed)
        pairs, (columns, *_) = Examples.joined([fold.hidden for fold in folds] + [fold.noise for fold in folds])
        is_hidden, half = np.arange(pairs.size) < sum(fold.hidden.pairs.size for fold in folds), lots(pairs, seed, 2)
        if np.bincount(2 * half + is_hidden, minlength=4).min() < FEWEST_HIDDEN:
            return cls(ties, seed)
        trees = []
        for own in range(2):
            if control.expired():
                return cls(ties, seed)
            trees.append(Trees(columns[half != own], is_hidden[half != own]))
        return cls(ties, seed, [fold.levels for fold in folds], trees)

    @cached_property
    def _layers(self) -> list[Layer]:
        return self.ties.layers(like=self.ties.graph) if self.trees else []

    def log_odds(self, pairs: Pairs, control: Control, *, all_as_links: bool = False) -> Floats:
        """For each of the oriented `pairs`, of a hidden link against an absent pair that looks the same.

        A link is scored as if it were absent. With `all_as_links`, the others get no more trees and folds than it does.
        Once the time of `control` is up, the pairs after the first batch are left out, so the result may be shorter.
        """
        found = np.empty(pairs.size)
        for start in range(0, pairs.size, BATCH):
            if start and control.expired():
                found = found[:start]
                break
            batch = pairs.at(slice(start, start + BATCH))
            is_strict = self.ties.has(batch) | all_as_links
            found[start : start + BATCH] = self._blended(batch, self._features(batch, is_strict), is_strict)
        return found + self._log_missing

    def by_degrees(self, pairs: Pairs) -> Floats:
        """Log-odds for `pairs` that there was no time for."""
        noise = noise_rate(self.ties, degree_product(self.ties, pairs), 0)
        return np.asarray(np.log(noise / ALL_DRAWS) + self._log_missing)

    @property
    def _log_missing(self) -> float:
        return math.log(self.ties.links.size / (TENTHS - 1))

    def of_examples(self, examples: Examples) -> Floats:
        """The log-odds of a fold's `examples`, less a constant, by the trees that never saw them."""
        return self._blended(examples.pairs, examples.features, np.ones(examples.pairs.size, bool))

    def _features(self, pairs: Pairs, is_strict: Array) -> Features:
        def of_piece(start: int) -> Features:
            piece = pairs.at(rows := slice(start, start + _PIECE))
            return features_of(self.ties, layers, piece, self.log_rates(piece, is_strict[rows]))

        layers = self._layers
        with ThreadPoolExecutor(self.threads) as pool:  # kernels let go of the interpreter
            return Features.joined(pool.map(of_piece, range(0, pairs.size, _PIECE)))

    def log_rates(self, pairs: Pairs, is_strict: Array) -> Floats:
        """The block model's for `pairs`, as levels × pairs. A pair that `is_strict` hears its own fold alone."""
        total, heard = np.zeros((LEVELS, pairs.size)), np.zeros(pairs.size)
        tenth, is_link = lots(pairs, self.seed, TENTHS), self.ties.has(pairs)
        for number, levels in enumerate(self.levels):
            hears = np.where(is_strict, tenth % len(self.levels) == number, number < AVERAGED_FOLDS)
            chosen, is_counted = pairs.at(hears), (is_link & (tenth != number))[hears]
            total[:, hears] += np.log([rates(level, self.ties, chosen, is_counted) for level in levels])
            heard += hears
        return total / np.maximum(heard, 1)

    def _guessed(self, pairs: Pairs, features: Features) -> Floats:
        """Links are taken to lie where the noise is drawn, but to be returned only as often as the others are."""
        ties, rate = self.ties, features.noise / ALL_DRAWS
        if ties.graph.directed:
            reciprocity = (ties.returned - 2 * ties.has(pairs)) / ties.links.size  # without the pair itself
            of_returns = UNIFORM / ALL_DRAWS / ties.pair_count + reciprocity / ties.links.size
            rate = np.where(ties.has(pairs.turned()), of_returns, rate)
        return np.asarray(np.log(rate))

    def _blended(self, pairs: Pairs, features: Features, is_strict: Array) -> Floats:
        if not self.trees:
            return self._guessed(pairs, features)
        found, half = np.log(features.noise), lots(pairs, self.seed, 2)
        for own, trees in enumerate(self.trees):
            if (hears := ~is_strict | (half == own)).any():
                found[hears] += trees.log_odds(features.columns[hears]) / (2 - is_strict[hears])
        return np.asarray(found)
