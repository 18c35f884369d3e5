"""The external field h_a of belief propagation, which stands for all the absent edges, in population dynamics.

Beliefs and evidence are groups × members.
"""

import numpy as np

from core.fitting.likelihood import rates
from core.kernels.gather import Rows, gather
from core.kernels.vector import padded
from core.things.arrays import Floats, Ints
from core.things.model import Model

NEWTON_STEPS = 50
LEAST_VARIANCE = 1e-10  # beliefs that vary less differ by rounding alone


class HoldingField:
    """Where beliefs are true posteriors, the field keeps each group at its planted size. Newton's method finds it.

    Each member stands for its `share` of the nodes of `model` that have its `group` and `degree`.
    """

    def __init__(self, model: Model, group: Ints, share: Floats, degree: Ints) -> None:
        pull = degree / (degree @ share) if model.degree_corrected else np.ones(len(degree))
        self._share, self._pull = share, pull.astype(np.float32)
        self._mass, self._shares_of_side = np.bincount(group, self._pull * share), model.priors.sum(axis=0)
        degrees = model.out_degrees + model.in_degrees * model.directed
        self._field = np.zeros(model.groups) if model.degree_corrected else degrees - degrees @ model.group_sizes

    def messages(self, beliefs: Floats) -> Floats:
        """What members with these `beliefs` send, whatever the edge's direction."""
        return beliefs[None]

    def apply(self, evidence: Floats, neighbours: Rows) -> tuple[Floats, float]:
        """The beliefs that the `evidence` of these `neighbours` gives, and their part of f₀ − f without the edges'."""
        share, pull = self._share, self._pull
        beliefs, _ = _normalised(evidence - self._field.astype(np.float32)[:, None] * pull)
        weighted = beliefs * (share * pull**2)
        response = np.diag(weighted.sum(axis=1) + 1e-4 * self._mass) - weighted @ beliefs.T
        self._field += np.clip(np.linalg.solve(response, beliefs @ (share * pull) - self._mass), -1, 1)
        field = self._field.astype(np.float32)
        beliefs, log_z = _normalised(evidence - field[:, None] * pull)
        return beliefs, float(share @ (log_z + pull * (field @ beliefs)))

    def information(self, beliefs: Floats) -> float:
        """Σ_a ⟨ψ_a²⟩ / n_a − 1, which is zero if the `beliefs` say nothing."""
        return float((beliefs * beliefs) @ self._share @ (1 / self._shares_of_side) - 1)


class SelfConsistentField:
    """The field of a degree-corrected `model` whose groups differ in degree.

    The sweep takes a node's degrees for its weights θ, and so for no sign of its group. Its beliefs are then not true
    posteriors, and the groups drift from their planted sizes until the field agrees with them:

        h^out = R m^in,   h^in = Rᵀ m^out,   m^out_a = ⟨θ^out ψ_a⟩,   m^in_a = ⟨θ^in ψ_a⟩

    R is the sum of the `rates`. Without direction there is one θ, and h = R m. Each member stands for its `share` of
    the nodes that have its `group` and `degree`, and starts from its `beliefs`.
    """

    def __init__(self, model: Model, group: Ints, share: Floats, degree: Ints, beliefs: Floats) -> None:
        self._share, self._mean_degree, self._directions = share, model.mean_degree, 1 + model.directed
        rate = rates(model).sum(axis=0)
        self._coupling = np.block([[0 * rate, rate], [rate.T, 0 * rate]]) if model.directed else rate
        values, vectors = np.linalg.eigh(self._coupling)
        self._stiffness = vectors * np.abs(values) @ vectors.T
        self._mass = np.tile(beliefs @ (share * degree) / max(share @ degree, 1e-12), self._directions)
        self._field = self._coupling @ self._mass
        senders = len(model.affinity) * len(group)  # in each direction
        self._direction_of = padded(np.eye(self._directions, dtype=np.float32).repeat(senders, axis=0), 2)
        self._shares_of_side = model.priors.sum(axis=0)
        self._priors = (model.priors.T @ model.on_side)[:, group].astype(np.float32)
        self._surprise = ((group == np.arange(model.groups)[:, None]) - self._priors) * share

    def messages(self, beliefs: Floats) -> Floats:
        """What members with these `beliefs` send to a node that links to them, and to one that they link to.

        That edge is part of the sender's θ too, so it brings its share of the field.
        """
        field = self._field.reshape(self._directions, -1)[::-1] / self._mean_degree
        tilted = np.exp(field.min() - field).astype(np.float32)[:, :, None] * beliefs
        return np.asarray(tilted / tilted.sum(axis=1, keepdims=True))

    def apply(self, evidence: Floats, neighbours: Rows) -> tuple[Floats, float]:
        """The beliefs that the `evidence` of these `neighbours` gives, and their part of f₀ − f without the edges'.

        All members move at once, so the last generation's h = R m would overshoot. Newton's method solves
        h = R m + |R| (m′ − m) instead, where m′ are the masses that h itself gives. The fixed points are the same.
        """
        share, degrees = self._share, gather(neighbours, self._direction_of).T[: self._directions].copy()
        weights = degrees / np.maximum(degrees @ share, 1e-12)[:, None]
        for _ in range(NEWTON_STEPS):
            step = self._newton_step(_normalised(evidence - self._on_members(weights))[0], weights)
            self._field += step / max(1, size := np.abs(step).max())
            if size <= 1:  # the next generation takes the rest
                break
        beliefs, log_z = _normalised(evidence - self._on_members(weights))
        self._mass = mass = ((weights * share) @ beliefs.T).ravel().astype(float)
        absent = (mass @ self._coupling @ mass - self._directions * self._mean_degree) / 2
        return beliefs, float(share @ log_z + self._field @ mass - absent)

    def information(self, beliefs: Floats) -> float:
        """Σ_a Cov(ψ_a, being in a)² / (n_a Var ψ_a), which for true posteriors is Σ_a ⟨ψ_a²⟩ / n_a − 1.

        These `beliefs` can stay near their priors, and still lean the right way.
        """
        leaning = beliefs - self._priors
        leaning -= (leaning @ self._share)[:, None]
        covariance, variance = np.einsum("ai,ai->a", leaning, self._surprise), (leaning * leaning) @ self._share
        return float(covariance**2 / (variance + LEAST_VARIANCE) @ (1 / self._shares_of_side))

    def _newton_step(self, beliefs: Floats, weights: Floats) -> Floats:
        weighted = (weights[:, None] * beliefs).reshape(len(self._field), -1)
        shared = weighted * self._share
        same_group = np.tile(np.eye(len(beliefs)), (self._directions,) * 2)
        response = same_group * (shared @ weights.T).repeat(len(beliefs), axis=1) - shared @ weighted.T  # −∂m′/∂h
        wanted = self._coupling @ self._mass + self._stiffness @ (shared.sum(axis=1) - self._mass)
        return np.linalg.solve(np.eye(len(wanted)) + self._stiffness @ response, wanted - self._field)

    def _on_members(self, weights: Floats) -> Floats:
        return np.asarray(self._field.reshape(self._directions, -1).T.astype(np.float32) @ weights)


Field = HoldingField | SelfConsistentField


def _normalised(logs: Floats) -> tuple[Floats, Floats]:
    """The beliefs whose logarithms are `logs` but for a constant, and that constant, ln Z."""
    top = logs.max(axis=0)
    beliefs = np.exp(np.maximum(logs - top, -40))
    norm = beliefs.sum(axis=0)
    return beliefs / norm, top + np.log(norm)
