"""Population dynamics: the fixed points of belief propagation on an infinite graph from a model.

This is the cavity method as Decelle et al. (2011) use it for their phase diagrams.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import pdtr, rel_entr

from core.fitting.likelihood import rates
from core.kernels.gather import Rows, gather
from core.kernels.vector import aligned, width_for
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.model import Model, even_quantiles

MEMBERS = 40_000
MAX_DEGREE = 64  # a denser model is replaced by one of about this degree and the same signal-to-noise ratio
WINDOW = 10  # generations between two looks at the drift
MAX_GENERATIONS = 300
FORGOTTEN = 1e-3  # information below this is none


class FixedPoint(NamedTuple):
    """What a population has settled on."""

    accuracy: float
    information: float  # Σ_a ⟨ψ_a²⟩ / n_a − 1: zero if marginals say nothing
    gain: float  # f₀ − f


class Population:
    """Members stand for the nodes of an infinite graph. Each generation draws them new neighbours.

    Degrees and kinds of neighbour are dealt in their exact proportions, which removes most of the noise.
    """

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        model = _thinned(model.reordered(np.flatnonzero(model.group_sizes > 1e-9)))
        self._rng, self._sizes = rng, model.group_sizes
        affinity, factors = model.affinity, rates(model)
        if model.directed:
            affinity, factors = (np.concatenate([x, x.swapaxes(1, 2)]) for x in (affinity, factors))
        neighbours = affinity * self._sizes  # channel × own group × neighbour's group
        degrees = neighbours.sum(axis=(0, 2))
        channel_degrees = np.maximum(neighbours.sum(axis=2) @ self._sizes, 1e-12)
        self._factors = (factors / channel_degrees[:, None, None]).astype(np.float32)
        cost = max(1.0, len(factors) * model.groups / 12, degrees.max() / 40)
        counts = np.maximum(MEMBERS / cost * (self._sizes + 1 / model.groups) / 2, 50).astype(int)
        self._group = np.repeat(np.arange(model.groups), counts)
        self._share = (self._sizes / counts)[self._group].astype(np.float32)
        self._shares_of_side = model.priors.sum(axis=0)
        priors = model.priors.T.astype(np.float32)
        self._priors = priors if model.sides is None else priors[:, model.sides[self._group]]  # for each member
        self._log_priors = np.log(np.maximum(self._priors, 1e-37)) - np.float32(1e4) * (self._priors == 0)
        self._gain_of_sides = _gain_of_sides(model)

        weights = [model.weights(even_quantiles(count)) for count in counts]
        degree = np.concatenate(
            [_poisson_quantiles(weight * mean, rng) for weight, mean in zip(weights, degrees, strict=True)]
        )
        self._offsets = np.r_[0, np.cumsum(degree)].astype(np.int32)
        self._bounds = self._offsets[np.r_[0, np.cumsum(counts)]]
        self._decks = self._deal(neighbours, weights)
        pull = degree / (degree @ self._share) if model.degree_corrected else np.ones(len(degree))
        self._pull = pull.astype(np.float32)
        self._mass = np.bincount(self._group, self._pull * self._share)
        self._first_field = np.zeros(model.groups) if model.degree_corrected else degrees - degrees @ self._sizes

    def _deal(self, neighbours: Floats, weights: list[Floats]) -> list[Ints]:
        """For each group, its members' neighbours: a channel and a member of some group, picked by weight."""
        ladder = np.concatenate([group + np.cumsum(weight) / len(weight) for group, weight in enumerate(weights)])
        decks: list[Ints] = []
        for group, slots in enumerate(np.diff(self._bounds)):
            ends = np.r_[0, np.cumsum(neighbours[:, group])]
            place = np.interp(even_quantiles(slots) * ends[-1], ends, np.arange(len(ends)))
            channel, within = np.divmod(place, len(weights))
            member = np.minimum(np.searchsorted(ladder, within), len(ladder) - 1)
            decks.append(self._rng.permutation(channel * len(ladder) + member).astype(np.int32))
        return decks

    def run(self, hint: float, control: Control) -> FixedPoint:
        """Iterate from a start in which each member puts the extra weight `hint` on its own group, under `control`."""
        groups, members = len(self._sizes), len(self._group)
        own = self._group == np.arange(groups)[:, None]
        beliefs = (hint * own + (1 - hint) * self._priors).astype(np.float32)
        table, field = aligned(len(self._factors) * members, width_for(groups)), self._first_field.copy()
        history: list[FixedPoint] = []
        while len(history) < MAX_GENERATIONS:
            beliefs, point = self._generation(beliefs, table, field)
            history.append(point)
            if point.information < FORGOTTEN / 10 or control.expired():
                return point
            if len(history) % WINDOW == 0 and len(history) >= 3 * WINDOW:
                first, _, last = np.array(history)[-3 * WINDOW :, 1].reshape(3, -1).mean(axis=1)
                if abs(last - first) < 0.015 * last:
                    break
        return FixedPoint(*np.mean(history[-2 * WINDOW :], axis=0).tolist())

    def _generation(self, beliefs: Floats, table: Floats, field: Floats) -> tuple[Floats, FixedPoint]:
        """`beliefs` is groups × members, so that NumPy's loops run along the long side."""
        groups, members = beliefs.shape
        factors = self._factors @ beliefs
        table.reshape(len(factors), members, -1)[:, :, :groups] = np.log(factors).swapaxes(1, 2)
        senders = np.concatenate([np.roll(deck, self._rng.integers(len(deck) + 1)) for deck in self._decks])
        evidence = np.ascontiguousarray(gather(Rows(self._offsets, senders), table)[:, :groups].T)
        evidence += self._log_priors

        # On a real graph the external field holds each group at its size. Newton's method finds that field.
        updated, _ = self._normalised(evidence, field)
        weighted = updated * (self._share * self._pull**2)
        response = np.diag(weighted.sum(axis=1) + 1e-4 * self._mass) - weighted @ updated.T
        field += np.clip(np.linalg.solve(response, updated @ (self._share * self._pull) - self._mass), -1, 1)
        updated, log_z = self._normalised(evidence, field)

        # One edge of each member, weighted by its degree, stands for all of them.
        degree = np.diff(self._offsets)
        first_edge = (
            np.take(table, senders.take(self._offsets[:-1], mode="clip"), axis=0)[:, :groups]
            if len(senders)
            else table[:members, :groups]
        )
        edge_log_z = -np.log(np.einsum("ai,ia->i", updated, np.exp(-first_edge)))
        gain = self._share @ (log_z + self._pull * (field.astype(np.float32) @ updated) - degree * edge_log_z / 2)
        favourite = updated >= updated.max(axis=0)
        right = favourite[self._group, np.arange(members)] / favourite.sum(axis=0)
        information = (updated * updated) @ self._share @ (1 / self._shares_of_side) - 1
        return updated, FixedPoint(float(self._share @ right), float(information), float(gain) - self._gain_of_sides)

    def _normalised(self, evidence: Floats, field: Floats) -> tuple[Floats, Floats]:
        logs = evidence - field.astype(np.float32)[:, None] * self._pull
        top = logs.max(axis=0)
        beliefs = np.exp(np.maximum(logs - top, -40))
        norm = beliefs.sum(axis=0)
        return beliefs / norm, top + np.log(norm)


def _gain_of_sides(model: Model) -> float:
    """What the two sides alone gain over a graph without them: I between the sides of an edge's ends, for each node."""
    edges = model.joined(model.on_side.argmax(axis=0)).block_edges
    ends = (
        (edges.sum(axis=(0, 2)), edges.sum(axis=(0, 1)))
        if model.degree_corrected
        else (model.on_side @ model.group_sizes,) * 2
    )
    by_chance = edges.sum(axis=(1, 2), keepdims=True) * np.outer(*(side / side.sum() for side in ends))
    return float(rel_entr(edges, by_chance).sum()) / (1 if model.directed else 2)


def _poisson_quantiles(means: Floats, rng: np.random.Generator) -> Ints:
    if np.ptp(means) > 0:
        return rng.poisson(means)
    cumulative = pdtr(np.arange(means[0] + 10 * np.sqrt(means[0]) + 20), means[0])
    return np.searchsorted(cumulative, even_quantiles(len(means)))


def _thinned(model: Model) -> Model:
    """Scale the mean by s and the contrasts by √s. Where that would go below zero, the signal is so strong
    that stopping at zero changes nothing."""
    scale = MAX_DEGREE / (max(model.out_degrees.max(), model.in_degrees.max()) * (1 + model.directed))
    if scale >= 1:
        return model
    mean = model.without_structure().affinity
    contrast = model.affinity - mean
    room = np.min(mean / np.maximum(-contrast, 1e-300), where=contrast < 0, initial=np.inf)
    return replace(model, affinity=np.maximum(scale * mean + min(np.sqrt(scale), scale * room) * contrast, 0))
