"""Population dynamics: the fixed points of belief propagation on an infinite graph from a model.

This is the cavity method as Decelle et al. (2011) use it for their phase diagrams.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import pdtr, rel_entr

from core.fitting.likelihood import rates
from core.judging.field import Field, HoldingField, SelfConsistentField
from core.judging.threshold import weights_differ
from core.kernels.gather import Rows, gather
from core.kernels.likeliest import likeliest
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
    information: float  # zero if the marginals say nothing of the groups
    gain: float  # f₀ − f


class Population:
    """Members stand for the nodes of an infinite graph. Each generation draws them new neighbours.

    Degrees and kinds of neighbour are dealt in their exact proportions, which removes most of the noise.
    """

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        model = _thinned(model.reordered(np.flatnonzero(model.group_sizes > 1e-9)))
        self._model, self._rng, self._sizes = model, rng, model.group_sizes
        affinity, factors = model.affinity, rates(model)
        if model.directed:
            affinity, factors = (np.concatenate([x, x.swapaxes(1, 2)]) for x in (affinity, factors))
        neighbours = affinity * self._sizes  # channel × own group × neighbour's group
        degrees = neighbours.sum(axis=(0, 2))
        channel_degrees = np.maximum(neighbours.sum(axis=2) @ self._sizes, 1e-12)
        factors = (factors / channel_degrees[:, None, None]).astype(np.float32)
        self._factors = factors.reshape(1 + model.directed, *model.affinity.shape)  # by direction and label
        cost = max(1.0, len(factors) * model.groups / 12, degrees.max() / 40)
        counts = np.maximum(MEMBERS / cost * (self._sizes + 1 / model.groups) / 2, 50).astype(int)
        self._group = np.repeat(np.arange(model.groups), counts)
        self._share = (self._sizes / counts)[self._group].astype(np.float32)
        priors = model.priors.T.astype(np.float32)
        self._priors = priors if model.sides is None else priors[:, model.sides[self._group]]  # for each member
        self._log_priors = np.log(np.maximum(self._priors, 1e-37)) - np.float32(1e4) * (self._priors == 0)
        self._gain_of_sides = _gain_of_sides(model)

        weights = [model.weights(even_quantiles(count)) for count in counts]
        degree = np.concatenate(
            [_poisson_quantiles(weight * mean, rng) for weight, mean in zip(weights, degrees, strict=True)]
        )
        self._offsets = np.r_[0, np.cumsum(degree)].astype(np.int32)
        self._firsts = np.r_[0, np.cumsum(counts)]  # each group's first member
        self._decks = self._deal(neighbours, weights)

    def _deal(self, neighbours: Floats, weights: list[Floats]) -> list[Ints]:
        """For each group, its members' neighbours: a channel and a member of some group, picked by weight."""
        ladder = np.concatenate([group + np.cumsum(weight) / len(weight) for group, weight in enumerate(weights)])
        decks: list[Ints] = []
        for group, slots in enumerate(np.diff(self._offsets[self._firsts])):
            ends = np.r_[0, np.cumsum(neighbours[:, group])]
            place = np.interp(even_quantiles(slots) * ends[-1], ends, np.arange(len(ends)))
            channel, within = np.divmod(place, len(weights))
            member = np.minimum(np.searchsorted(ladder, within), len(ladder) - 1)
            decks.append(self._rng.permutation(channel * len(ladder) + member).astype(np.int32))
        return decks

    def run(self, hint: float, control: Control) -> FixedPoint:
        """Iterate from a start in which each member puts the extra weight `hint` on its own group, under `control`."""
        groups, members, channels = len(self._sizes), len(self._group), len(self._factors) * len(self._model.affinity)
        own = self._group == np.arange(groups)[:, None]
        beliefs = (hint * own + (1 - hint) * self._priors).astype(np.float32)
        table, degree = aligned(channels * members, width_for(groups)), np.diff(self._offsets)
        field = (
            SelfConsistentField(self._model, self._group, self._share, degree, beliefs)
            if weights_differ(self._model)
            else HoldingField(self._model, self._group, self._share, degree)
        )
        history: list[FixedPoint] = []
        while len(history) < MAX_GENERATIONS:
            if not (generation := control.in_time(partial(self._generation, beliefs, table, field, control))):
                return history[-1] if history else FixedPoint(float(self._sizes.max()), 0.0, 0.0)
            beliefs, point = generation
            history.append(point)
            if point.information < FORGOTTEN / 10:
                return point
            if len(history) % WINDOW == 0 and len(history) >= 3 * WINDOW:
                first, _, last = np.array(history)[-3 * WINDOW :, 1].reshape(3, -1).mean(axis=1)
                if abs(last - first) < 0.015 * last:
                    break
        return FixedPoint(*np.mean(history[-2 * WINDOW :], axis=0).tolist())

    def _generation(self, beliefs: Floats, table: Floats, field: Field, control: Control) -> tuple[Floats, FixedPoint]:
        """`beliefs` is groups × members, so that NumPy's loops run along the long side."""
        groups, members = beliefs.shape
        messages = np.broadcast_to(field.messages(beliefs), (len(self._factors), groups, members))
        by_channel = table.reshape(*self._factors.shape[:2], members, -1)
        for direction, label in np.ndindex(self._factors.shape[:2]):
            by_channel[direction, label, :, :groups] = np.log(self._factors[direction, label] @ messages[direction]).T
            control.check()
        senders = np.concatenate([np.roll(deck, self._rng.integers(len(deck) + 1)) for deck in self._decks])
        neighbours = Rows(self._offsets, senders)
        evidence = np.ascontiguousarray(gather(neighbours, table)[:, :groups].T)
        evidence += self._log_priors
        updated, node_gain = field.apply(evidence, neighbours)

        # One edge of each member, weighted by its degree, stands for all of them.
        degree = np.diff(self._offsets)
        first_edge = (
            np.take(table, senders.take(self._offsets[:-1], mode="clip"), axis=0)[:, :groups]
            if len(senders)
            else table[:members, :groups]
        )
        edge_log_z = -np.log(np.einsum("ai,ia->i", updated, np.exp(-first_edge)))
        gain = node_gain - float(self._share @ (degree * edge_log_z)) / 2
        return updated, FixedPoint(self._accuracy(updated), field.information(updated), gain - self._gain_of_sides)

    def _accuracy(self, beliefs: Floats) -> float:
        """As a graph's answer is scored: a tie goes to the first group, and the groups may have swapped names."""
        groups, favourite = len(beliefs), likeliest(np.column_stack(list(beliefs)))[0]
        counts = np.array([np.bincount(own, minlength=groups) for own in np.split(favourite, self._firsts[1:-1])])
        table = counts * self._share[self._firsts[:-1], None].astype(float)
        return float(table[linear_sum_assignment(table, maximize=True)].sum())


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
    lightest = model.weights(even_quantiles(1000))[0]  # such nodes make the errors, and must stay dense themselves
    scale = MAX_DEGREE / (lightest * max(model.out_degrees.max(), model.in_degrees.max()) * (1 + model.directed))
    if scale >= 1:
        return model
    alike = model.without_structure()
    mean = alike.affinity
    if model.degree_corrected:  # the groups' degrees are then no signal, and keep their ratios
        out, into = (
            own / np.maximum(usual, 1e-300)
            for own, usual in ((model.out_degrees, alike.out_degrees), (model.in_degrees, alike.in_degrees))
        )
        mean = mean * np.outer(out, into)
    contrast = model.affinity - mean
    room = np.min(mean / np.maximum(-contrast, 1e-300), where=contrast < 0, initial=np.inf)
    return replace(model, affinity=np.maximum(scale * mean + min(np.sqrt(scale), scale * room) * contrast, 0))
