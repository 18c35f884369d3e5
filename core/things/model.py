"""The stochastic block model, in the notation of Decelle, Krzakala, Moore and Zdeborová (2011)."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from core.things.arrays import Array, Floats, Ints
from core.things.errors import InputError
from core.things.options import check_flags, check_whole
from core.things.weight_classes import WeightClass

MAX_GROUPS = 256  # of a model that a user writes or asks for
MAX_AFFINITY = 1e12
DEFAULT_DEGREE_EXPONENT = 3.0
DEGREE_EXPONENTS = (1.1, 50.0)
DEGREE_RANGE = 100.0  # the largest weight of a power law over its smallest


@dataclass(frozen=True)
class Model:
    """A node is in group a with probability n_a, and two nodes are linked with probability θ_i θ_j c_ab / N.

    Attributes
    ----------
    group_sizes
        n_a, which sum to 1.
    affinity
        c_ab for each label: N times the mean probability of such an edge from group a to group b.
    edge_labels
        The names of the affinity's matrices. Empty if there is one, for all edges.
    directed
        Whether c_ab may differ from c_ba.
    degree_corrected
        Whether the nodes' weights θ vary. They have mean 1 in every group.
    degree_exponent
        Of the power law that θ follows, where there is no graph to read it from.
    sides
        In a two-sided model, each group's side. Every node's side is known, and only the two sides link.
    weight_classes
        In a model of weights, the range of them that each edge label stands for.
    """

    group_sizes: Floats
    affinity: Floats
    edge_labels: tuple[str, ...] = ()
    directed: bool = False
    degree_corrected: bool = False
    degree_exponent: float = DEFAULT_DEGREE_EXPONENT
    sides: Ints | None = None
    weight_classes: tuple[WeightClass, ...] = ()

    @classmethod
    def create(cls, group_sizes: Any, affinity: Any, **options: Any) -> "Model":
        """A checked model.

        Parameters
        ----------
        group_sizes
            Fractions of the nodes.
        affinity
            One matrix, or a dict with a matrix for each edge label.
        options
            `directed`, `degree_corrected`, `degree_exponent`, `sides` and `weight_classes`.
        """
        check_flags(directed=options.get("directed"), degree_corrected=options.get("degree_corrected"))
        sizes = _numbers(group_sizes, "group_sizes")
        if sizes.ndim != 1 or not 1 <= len(sizes) <= MAX_GROUPS:
            raise InputError(f"group_sizes must list between 1 and {MAX_GROUPS} fractions.")
        if not np.isfinite(sizes).all() or (sizes < 0).any():
            raise InputError("group_sizes must be finite and not negative.")
        if abs(sizes.sum() - 1) > 1e-3 + 1e-9:
            raise InputError(
                f"group_sizes sum to {sizes.sum():.6g}. They are fractions of the nodes, and must sum to 1."
            )
        by_label = affinity if isinstance(affinity, dict) else {None: affinity}
        if not by_label:
            raise InputError("affinity names no edge label. Give one matrix, or one for each label.")
        directed = options.get("directed", False)
        matrices = np.array([_checked(matrix, len(sizes), directed) for matrix in by_label.values()])
        if options.get("sides") is not None:
            options["sides"] = _checked_sides(options["sides"], sizes, matrices)
        _check_classes(options.get("weight_classes", ()), len(matrices), isinstance(affinity, dict))
        model = cls(sizes / sizes.sum(), matrices, tuple(affinity) if isinstance(affinity, dict) else (), **options)
        if not model.mean_degree >= 1 / MAX_AFFINITY:
            raise InputError("This affinity gives no edges. Make at least one entry positive.")
        return model

    @classmethod
    def symmetric(cls, groups: int, mean_degree: float, epsilon: float, **options: Any) -> "Model":
        """A model of `groups` equal groups with this `mean_degree`, and c_out / c_in = `epsilon`.

        c = (c_in + (q − 1) c_out) / q. `options` are those of `create`.
        """
        check_whole(1, groups=groups)
        c_in = groups * mean_degree / (1 + (groups - 1) * epsilon)
        return cls.planted(groups, c_in, epsilon * c_in, **options)

    @classmethod
    def planted(cls, groups: int, c_in: float, c_out: float, **options: Any) -> "Model":
        """`groups` equal groups, with the affinity `c_in` within and `c_out` between. `options` are `create`'s."""
        check_whole(1, groups=groups)
        return cls.create(np.full(groups, 1 / groups), np.where(np.eye(groups, dtype=bool), c_in, c_out), **options)

    @property
    def groups(self) -> int:
        """q, the number of groups."""
        return len(self.group_sizes)

    @property
    def on_side(self) -> Array:
        """Sides × groups: whether the group is on that side. One row, unless the model is two-sided."""
        return on_side(self.sides, self.groups)

    @property
    def priors(self) -> Floats:
        """Sides × groups: the probability that a node of that side is in the group."""
        sizes = self.on_side * self.group_sizes
        return np.asarray(sizes / sizes.sum(axis=1, keepdims=True))

    def without_structure(self) -> "Model":
        """The model with the same groups, in which all those of one side link alike."""
        side_of = self.on_side.argmax(axis=0)
        return replace(self, affinity=self.joined(side_of).affinity[:, side_of][:, :, side_of])

    @property
    def out_degrees(self) -> Floats:
        """Each group's mean degree; out-degree if directed."""
        return np.asarray(self.affinity.sum(axis=0) @ self.group_sizes)

    @property
    def in_degrees(self) -> Floats:
        """Each group's mean in-degree."""
        return np.asarray(self.group_sizes @ self.affinity.sum(axis=0))

    @property
    def mean_degree(self) -> float:
        """c = Σ_ab n_a n_b c_ab"""
        return float(self.group_sizes @ self.out_degrees)

    @property
    def block_edges(self) -> Floats:
        """Edge ends per node, by label and pair of groups."""
        return np.asarray(self.affinity * np.outer(self.group_sizes, self.group_sizes))

    @property
    def is_symmetric(self) -> bool:
        """Whether every renumbering of the groups gives the same model."""
        within = np.eye(self.groups, dtype=bool)
        parts = (self.group_sizes[None], self.affinity[:, within], self.affinity[:, ~within])
        return all(np.allclose(part, part[:, :1]) for part in parts)

    @property
    def modularity(self) -> Floats:
        """For each label, the share of its edges within groups, less what chance would put there."""
        joint = self.block_edges / np.maximum(self.block_edges.sum(axis=(1, 2), keepdims=True), 1e-300)
        return np.asarray(joint.trace(axis1=1, axis2=2) - (joint.sum(axis=1) * joint.sum(axis=2)).sum(axis=1))

    def evened(self) -> "Model":
        """The symmetric model with as many edges within groups, and as many between."""
        within, edges = np.eye(self.groups, dtype=bool), self.block_edges * self.groups**2
        means = (edges[:, part].mean(axis=1)[:, None, None] for part in (within, ~within))
        return replace(self, group_sizes=np.full(self.groups, 1 / self.groups), affinity=np.where(within, *means))

    def reordered(self, order: Ints) -> "Model":
        """The model of the groups that `order` lists, in that order."""
        affinity, sides = self.affinity[:, order][:, :, order], None if self.sides is None else self.sides[order]
        return replace(self, group_sizes=self.group_sizes[order], affinity=affinity, sides=sides)

    def joined(self, coarse: Ints) -> "Model":
        """The model in which each group a has become part of group `coarse[a]`."""
        member = np.eye(coarse.max() + 1)[coarse]
        sizes = self.group_sizes @ member
        affinity = member.T @ self.block_edges @ member / np.outer(sizes, sizes)
        return replace(self, group_sizes=sizes, affinity=affinity, sides=joined_sides(self.sides, coarse))

    def check_probabilities(self, node_count: int) -> None:
        """Refuse a `node_count` at which the model cannot exist."""
        largest = float(self.affinity.max())
        if largest > node_count * (1 + 1e-6):
            raise InputError(
                f"An affinity of {largest:.6g} on {node_count:,} nodes is an edge probability of "
                f"{largest / node_count:.3g}, above 1. Lower the affinity or use more nodes."
            )

    def weights(self, quantiles: Floats) -> Floats:
        """The node weights at these `quantiles`, with mean 1."""
        return power_law(quantiles, self.degree_exponent) if self.degree_corrected else np.ones(len(quantiles))

    @property
    def weight_moment(self) -> float:
        """⟨θ²⟩"""
        return _second_moment(self.degree_exponent) if self.degree_corrected else 1.0


def on_side(sides: Ints | None, groups: int) -> Array:
    """Sides × `groups`: whether the group is on that side, by its entry in `sides`. Without those, one row."""
    return np.ones((1, groups), bool) if sides is None else np.asarray(sides == np.arange(2)[:, None])


def joined_sides(sides: Ints | None, coarse: Ints) -> Ints | None:
    """The `sides` of the groups, once each group a has become part of group `coarse[a]`."""
    if sides is None:
        return None
    joined = np.zeros(coarse.max() + 1, np.int8)
    joined[coarse] = sides
    return joined


def check_model(model: Any) -> None:
    """Refuse a `model` that is not a Model."""
    if not isinstance(model, Model):
        raise InputError("model must be a Model. Make one with Model.create, Model.symmetric or Model.planted.")


def _checked_sides(values: Any, sizes: Floats, affinity: Floats) -> Ints:
    sides = _numbers(values, "sides")
    if sides.shape != sizes.shape or not np.isin(sides, (0, 1)).all() or set(sides[sizes > 0]) != {0, 1}:
        raise InputError("sides must hold 0 or 1 for each group, and each side must have some nodes.")
    if affinity[:, sides[:, None] == sides].any():
        raise InputError("affinity links two groups of one side. Make those entries 0, or leave `sides` out.")
    return sides.astype(np.int8)


def _check_classes(classes: tuple[WeightClass, ...], matrices: int, is_labelled: bool) -> None:
    if classes and (len(classes) != matrices or not is_labelled):
        raise InputError("weight_classes must have an entry for each named matrix of affinity, in the same order.")
    runs = [(label, list(run)) for label, run in itertools.groupby(classes, lambda one: one.label)]
    labels = [label for label, _ in runs]
    if len(set(labels)) < len(labels) or (None in labels and len(labels) > 1):
        raise InputError("The weight_classes of one label must stand together, and all or none must have a label.")
    for _, run in runs:
        shares, typical = [0, *(one.up_to for one in run)], [one.typical for one in run]
        if shares[-1] != 1 or (np.diff(shares) <= 0).any() or (np.diff(typical) < 0).any() or 0 in typical:
            raise InputError("In weight_classes, up_to must rise to 1, and typical must neither fall nor be 0.")


def _numbers(values: Any, name: str) -> Array:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold numbers only.") from None


def _checked(rows: Any, groups: int, directed: bool) -> Array:
    if not hasattr(rows, "__len__") or len(rows) != groups or any(np.shape(row) != (groups,) for row in rows):
        raise InputError(f"affinity must be a {groups} × {groups} matrix, to match the {groups} group_sizes.")
    matrix = _numbers(rows, "affinity")
    if not np.isfinite(matrix).all() or matrix.max() > MAX_AFFINITY:
        raise InputError(f"affinity must be finite, and at most {MAX_AFFINITY:g}.")
    if (matrix < 0).any():
        raise InputError("affinity has a negative entry. Each is N times an edge probability, so at least 0.")
    if not directed and not np.allclose(matrix, matrix.T):
        raise InputError("affinity is not symmetric. Make it so, or set the model's `directed` to true.")
    return matrix if directed else (matrix + matrix.T) / 2


def power_law(quantiles: Floats, exponent: float) -> Floats:
    """The `quantiles` of the density θ^−`exponent` over a hundredfold range, scaled to mean 1."""
    weights = (1 - quantiles * (1 - DEGREE_RANGE ** (1 - exponent))) ** (1 / (1 - exponent))
    return np.asarray(weights / weights.mean())


def even_quantiles(count: int) -> Floats:
    """The middles of `count` equal parts of the unit interval."""
    return (np.arange(count) + 0.5) / count


def _second_moment(exponent: float) -> float:
    def integral(power: int) -> float:
        rise = power + 1 - exponent
        return float(np.expm1(rise * np.log(DEGREE_RANGE)) / rise if rise else np.log(DEGREE_RANGE))

    return integral(2) * integral(0) / integral(1) ** 2


def exponent_with_moment(moment: float) -> float:
    """The exponent of the power law whose ⟨θ²⟩ is nearest to `moment`. The widest is at 2."""
    widest, narrowest = 2.0, DEGREE_EXPONENTS[1]
    reachable = min(max(moment, _second_moment(narrowest)), _second_moment(widest))
    return float(brentq(lambda exponent: _second_moment(exponent) - reachable, widest, narrowest, xtol=1e-3))
