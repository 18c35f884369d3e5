"""A partition with its block counts, and the exact moves, joins and splits that lead from one to another."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr, gammaln, softmax

from core.kernels import few, joins, moves, prices
from core.kernels.blocks import (
    ONE_SIDE,
    Blocks,
    Links,
    blocks_of,
    count_blocks,
    join_blocks,
    links_of,
    list_blocks,
    relisted,
)
from core.kernels.layout import layout_of
from core.kernels.prices import LN2, Pricing
from core.things.arrays import Floats, Ints, sums
from core.things.control import Control
from core.things.counts import Counts
from core.things.fit import NO_GROUP, Memberships, Merge
from core.things.graph import Graph
from core.things.model import on_side
from core.things.scores import UNKNOWN

# What moves and joins make cheap. `kernels.prices` has the formulas.
#   blocks        the block model
#   description   the same, with the degrees described too
#   likelihood    the same without the naming of the members, which costs little where their groups are in doubt
#   communities   a model in which nothing but the edges within each group matters
Aim = Literal["blocks", "description", "likelihood", "communities"]
ORDER_BATCH = 8  # an order of joins prices the groups again after one in this many has joined, so exactly below 16
OPPOSING_STEPS = 12  # each nearly doubles the sides of a two-sided group against the noise
HURRIED_ABOVE = 2048  # groups. Pricing so many is dear, so half of them join at once
PIECE_SLOTS = 1 << 17  # between two looks at the clock: about a tenth of a second
_LINKS = WeakKeyDictionary[Graph, Links]()


class Joins(NamedTuple):
    """Pairs of groups that share none, the cheapest first."""

    first: Ints
    second: Ints
    price: Floats

    def __bool__(self) -> bool:
        return bool(len(self.first))

    def cheapest(self, count: int) -> "Joins":
        """The first `count` of them."""
        return Joins(self.first[:count], self.second[:count], self.price[:count])


@dataclass(frozen=True)
class Setting:
    """What all the states of one search share."""

    graph: Graph
    degree_corrected: bool
    rng: np.random.Generator
    control: Control
    pins: Ints | None = None  # a node for which this is not UNKNOWN stays in the group that it is in

    @cached_property
    def pinned(self) -> Ints:
        """The positions of those nodes."""
        return np.empty(0, int) if self.pins is None else layout_of(self.graph).position[self.pins != UNKNOWN]

    @property
    def links(self) -> Links:
        """The graph, for the kernels. They are made once, and last as long as it does."""
        if self.graph not in _LINKS:
            _LINKS[self.graph] = links_of(self.graph)
        return _LINKS[self.graph]

    @property
    def linked_nodes(self) -> int:
        """How many nodes have an edge. The others are in no group here."""
        return self.graph.node_count - self.links.first

    @property
    def piece_count(self) -> int:
        """How many a pass over the graph is cut into, so that a time limit can stop it. That changes no result."""
        work = self.links.offsets[-1] * math.sqrt(self.links.channels)
        return min(math.ceil(work / PIECE_SLOTS), len(self.links.cuts)) if self.control.has_limit else 1

    def pieces(self, must_stop: Callable[[], bool]) -> Iterator[Links]:
        """The links, with a few of their steps at a time, unless after the first it `must_stop`."""
        for turn, cuts in enumerate(np.array_split(self.links.cuts, self.piece_count)):
            if turn and must_stop():
                return
            yield self.links._replace(cuts=cuts)

    def seed(self) -> int:
        """For a kernel's draws."""
        return int(self.rng.integers(2**62))


class BlockState:
    """A partition of the graph of `setting` into `groups`: the node at each position is in `names[members[position]]`.

    So groups can join without a pass over the nodes. A state never changes; each operation returns a new one.
    """

    def __init__(self, setting: Setting, members: Ints, names: Ints, groups: int, blocks: Blocks | None = None) -> None:
        self.setting, self.groups, self._members, self._names, self._blocks = setting, groups, members, names, blocks

    @classmethod
    def of(cls, setting: Setting, assignment: Ints, groups: int) -> "BlockState":
        """From each node's `assignment` among `groups`, which keep their numbers, in this `setting`."""
        members = layout_of(setting.graph).from_graph_order(assignment.astype(np.int32, copy=False))
        return cls(setting, members, np.arange(groups, dtype=np.int32), groups)

    @classmethod
    def of_counts(cls, setting: Setting, counts: Counts) -> "BlockState":
        """Groups with these `counts`, rounded, in this `setting`. They have no members, so they can only be joined."""
        sizes, edges = (np.rint(values).astype(np.int64) for values in (counts.sizes, counts.matrices()))
        sides = ONE_SIDE if counts.sides is None else counts.sides
        blocks = blocks_of(np.maximum(sizes, 1), sides, edges, counts.directed)
        return cls(setting, np.empty(0, np.int32), np.arange(counts.groups, dtype=np.int32), counts.groups, blocks)

    @classmethod
    def one_group(cls, setting: Setting) -> "BlockState":
        """All the nodes of `setting` together, or those of each side."""
        return cls._without_gaps(setting, np.zeros(setting.graph.node_count, np.int32))

    @classmethod
    def by_modularity(cls, setting: Setting) -> "BlockState":
        """Small communities: each node of `setting` starts alone, and follows its neighbours."""
        links, members = setting.links, np.arange(setting.graph.node_count, dtype=np.int32)
        order = setting.rng.permutation(members[links.first :])
        ends, active = np.diff(links.near_offsets).astype(np.int64), np.ones(len(members), bool)
        for _ in range(moves.FOLLOWING_SWEEPS):
            count = moves.follow_neighbours(links, order, members, ends, active)
            if count * moves.SETTLED < len(order) or setting.control.expired():
                break
        return cls._without_gaps(setting, members)

    @classmethod
    def _without_gaps(cls, setting: Setting, members: Ints) -> "BlockState":
        """Also cuts every group that holds both sides."""
        first, side = setting.links.first, setting.links.side
        members = 2 * members + side if len(side) else members
        present = np.bincount(members[first:]) > 0
        members[:first] = present.argmax()
        return cls(setting, members, np.cumsum(present, dtype=np.int32) - 1, int(present.sum()))

    @property
    def assignment(self) -> Ints:
        """Each node's group."""
        group_of, links = self.group_of(), self.setting.links
        if len(links.side) and links.first:  # a node without edges may be in any group of its side
            first_of_side = on_side(self._counted().sides, self.groups).argmax(axis=1)
            group_of[: links.first] = first_of_side[links.side[: links.first]]
        return layout_of(self.setting.graph).to_graph_order(group_of)

    def group_of(self) -> Ints:
        """The group at each position of the layout."""
        return self._names.take(self._members)

    def _counted(self) -> Blocks:
        if self._blocks is None:
            self._blocks = count_blocks(self.setting.links, self.group_of(), self.groups)
        return self._blocks

    def light(self) -> "BlockState":
        """The same partition without its counts, which can take as much memory as the graph."""
        return BlockState(self.setting, self._members, self._names, self.groups)

    def counts(self) -> Counts:
        """Its blocks."""
        blocks, graph = self._counted(), self.setting.graph
        entries = list_blocks(blocks)
        sizes = blocks.sizes.astype(float)
        sides, corrected = blocks.sides if len(blocks.sides) else None, self.setting.degree_corrected
        return Counts(sizes, *entries, graph.edge_labels, graph.directed, corrected, sides, graph.weight_classes)

    def description_length(self) -> float:
        """Of the flat model (Peixoto 2017) in nats, less a constant of the graph.

        To the total cost it adds the ways to share the edges among all blocks and the nodes among the groups.
        """
        graph, groups = self.setting.graph, self.groups
        blocks = groups**2 if graph.directed else groups * (groups + 1) // 2
        if len(sides := self._counted().sides):
            blocks = int(np.prod(np.bincount(sides))) * (1 + graph.directed)
        sharing = _log_choose(blocks + graph.label_edges - 1, graph.label_edges).sum()
        sizes = _log_choose(self.setting.linked_nodes - 1, groups - 1)
        return prices.total_cost(self._counted(), self._pricing("description").kind) + float(sharing + sizes)

    def _pricing(self, aim: Aim) -> Pricing:
        if aim == "communities":
            return Pricing(prices.COMMUNITIES, True, prices.background(self._counted()))
        corrected = prices.DEGREES_CODED if aim == "description" else prices.DEGREES_GIVEN
        graph, kind = self.setting.graph, corrected if self.setting.degree_corrected else prices.PLAIN
        return Pricing(kind, aim != "likelihood", graph.label_edges / (2 * graph.edge_count) ** 2)

    def moved(self, aim: Aim, heats: Iterable[float], *, keep_all: bool = False) -> "BlockState":
        """After a sweep of moves towards `aim` at each of the `heats`. With `keep_all`, no group is emptied."""
        setting, links, pricing, group_of = self.setting, self.setting.links, self._pricing(aim), self.group_of()
        if setting.control.expired() and self._counted().sizes.all():
            return self
        blocks, self._blocks = self._counted(), None  # the moves use them up
        mover = moves.Mover.ready(blocks, group_of, keep_all)
        for sweep, heat in enumerate(heats):
            if setting.control.expired():
                break
            if sweep and len(blocks.keys) and aim != "communities":  # a hash table has missed the new blocks
                del blocks
                blocks = count_blocks(links, group_of, self.groups)
            mover.is_sure[setting.pinned] = True  # so they sit this sweep out
            count, seed = 0, setting.seed()
            for piece in setting.pieces(setting.control.expired):
                count += moves.move_nodes(piece, blocks, pricing, float(heat), seed, mover)
            if not heat and count * moves.SETTLED < len(group_of):
                break
        if len(blocks.keys) or len(blocks.cells) > links.offsets[-1]:
            return BlockState._without_gaps(setting, group_of)
        state = BlockState(setting, group_of, np.arange(self.groups, dtype=np.int32), self.groups, relisted(blocks))
        is_left = blocks.sizes > 0
        return state if is_left.all() else state.renamed(np.maximum(np.cumsum(is_left) - 1, 0))

    def split(self, cells: int) -> "BlockState":
        """Cut the groups into about this many `cells`, each the nodes nearest to a random one."""
        linked = self.setting.linked_nodes
        return self._grown_from(self.setting.rng.choice(linked, min(cells, linked), replace=False))

    def bisected(self) -> "BlockState":
        """Cut each group, however small, into the nodes that are nearest to each of two of its members."""
        shuffled, seeds = self.setting.rng.permutation(self.setting.linked_nodes), np.empty((2, self.groups), np.int64)
        groups = self.group_of()[self.setting.links.first :][shuffled]
        seeds[0, groups], seeds[1, groups[::-1]] = shuffled, shuffled[::-1]  # each group's last, and its first
        return self._grown_from(np.unique(seeds))

    def _grown_from(self, seeds: Ints) -> "BlockState":
        links, members = self.setting.links, np.empty(len(self._members), np.int32)
        moves.grow_cells(links, self.group_of(), (links.first + seeds).astype(np.int32), members)
        return BlockState._without_gaps(self.setting, members)

    def halved(self, count: int) -> "BlockState":
        """Cut the `count` largest groups in two at random. Unlike `bisected`, that needs no edges within them."""
        group_of, is_cut = self.group_of(), np.zeros(self.groups, np.int32)
        is_cut[np.argsort(-np.bincount(group_of[self.setting.links.first :]), kind="stable")[:count]] = 1
        halves = self.setting.rng.integers(2, size=len(group_of), dtype=np.int32) * is_cut[group_of]
        return BlockState._without_gaps(self.setting, 2 * group_of + halves)

    def opposed(self) -> "BlockState":
        """Cut each group so that most of its own edges cross the cut, or at random if it has none.

        The sides are the signs of x ← x − D⁻¹Ax, on the edges within groups. Moves from a random cut are slow to find
        two sides, since the counts of such a cut point nowhere.
        """
        links, group_of = self.setting.links, self.group_of()
        neighbour = links.neighbour[: links.offsets[-1]]
        is_inner = group_of[neighbour] == np.repeat(group_of, np.diff(links.offsets))
        inner = csr_array(
            (is_inner.astype(np.float32), neighbour, links.offsets), shape=(len(group_of),) * 2, copy=True
        )
        inner.eliminate_zeros()  # in place, so not on the layout's own arrays
        degrees, sides = np.maximum(inner.sum(axis=1), 1), self.setting.rng.standard_normal(len(group_of), np.float32)
        for _ in range(OPPOSING_STEPS):
            sides -= inner @ sides / degrees
        return BlockState._without_gaps(self.setting, 2 * group_of + (sides > 0))

    def has_opposed_halves(self) -> bool:
        """Whether the cut of `opposed` is crossed by so many of some group's edges that naming its halves pays."""
        cut = self.opposed()
        counts, whole = cut.counts(), np.empty(cut.groups, np.int32)
        whole[cut.group_of()[self.setting.links.first :]] = self.group_of()[self.setting.links.first :]
        is_inner = whole[counts.sender] == whole[counts.receiver]
        group, edges = whole[counts.sender[is_inner]], counts.edges[is_inner]
        inner = sums(group, edges, self.groups)
        crossing = sums(group, edges * (counts.sender != counts.receiver)[is_inner], self.groups)
        share = np.maximum(crossing / np.maximum(inner, 1), 0.5)
        gains = inner * (LN2 - entr(share) - entr(1 - share)) - self._counted().sizes * LN2
        return bool(gains.max() > np.log(self.groups * np.maximum(inner, 1)).max())

    def cheapest_joins(self, aim: Aim, most: int) -> Joins:
        """At `most` so many, for this `aim`. Once the time is up, any pairs will do for the rest."""
        partner, price = np.arange(self.groups, dtype=np.int64), np.full(self.groups, np.inf)
        blocks, pricing, seed = self._counted(), self._pricing(aim), self.setting.seed()
        pieces = min(self.setting.piece_count, math.ceil(self.groups / joins.ALL_PAIRS_UP_TO))
        for piece in range(pieces):
            if piece and self.setting.control.overdue():
                break
            joins.find_partners(blocks, pricing, seed, partner, price, piece, pieces)
        first = joins.disjoint_pairs(np.argsort(price, kind="stable")[: 2 * most], partner, most)
        second, price = partner[first], price[first]
        if self.setting.control.cut_short:
            one, other = self._any_pairs(np.setdiff1d(np.arange(self.groups), np.r_[first, second]))[
                : most - len(first)
            ].T
            first, second = np.r_[first, one], np.r_[second, other]
            price = np.r_[price, np.full(len(one), price.max(initial=0))]
        return Joins(np.minimum(first, second), np.maximum(first, second), price)

    def _any_pairs(self, groups: Ints) -> Ints:
        sides = self._counted().sides
        by_side = [groups[sides[groups] == side] for side in (0, 1)] if len(sides) else [groups]
        return np.concatenate([own[len(own) % 2 :] for own in by_side]).reshape(-1, 2)

    def joined(self, pairs: Joins) -> "BlockState":
        """Once these `pairs` have joined. The groups that are left keep their order."""
        stays = np.ones(self.groups, bool)
        stays[pairs.second] = False
        coarse = np.cumsum(stays, dtype=np.int32) - 1
        coarse[pairs.second] = coarse[pairs.first]
        return self.renamed(coarse)

    def renamed(self, coarse: Ints) -> "BlockState":
        """Once each group a is part of the group `coarse[a]`."""
        coarse, groups = coarse.astype(np.int32, copy=False), int(coarse.max()) + 1
        blocks = join_blocks(self._counted(), coarse, groups)
        return BlockState(self.setting, self._members, coarse.take(self._names), groups, blocks)

    def joined_to(self, aim: Aim, groups: int) -> "BlockState":
        """After the cheapest joins for `aim` that leave this many `groups`."""
        state, groups = self, max(groups, self.setting.graph.side_count)
        while state.groups > groups:
            if self.setting.control.overdue():
                return state.renamed(np.unique(state._homes(groups), return_inverse=True)[1])
            state = state.joined(state.cheapest_joins(aim, state.groups - groups))
        return state

    def _homes(self, groups: int) -> Ints:
        """Without pricing anything: for each group, one of the so many largest. Each side keeps at least one."""
        blocks, homes = self._counted(), np.empty(self.groups, int)
        by_size = np.argsort(-blocks.sizes, kind="stable")
        sides = blocks.sides[by_size] if len(blocks.sides) else np.zeros(self.groups, int)
        stays = np.zeros(self.groups, bool)
        stays[np.unique(sides, return_index=True)[1]] = True
        stays[np.flatnonzero(~stays)[: groups - stays.sum()]] = True
        for own in (sides == side for side in np.unique(sides)):
            homes[by_size[own]] = np.resize(by_size[own & stays], own.sum())
        return homes

    def merge_order(self, groups: int = 1, aim: Aim = "blocks", rough_below: int = 1) -> list[Merge]:
        """The joins that take it down to this many `groups`, again and again those that cost `aim` the least.

        A join's cost is the likelihood of the edges that it loses, without what it saves in naming the members.
        From `rough_below` groups down, half of them join at once.
        """
        state, numbers, merges = self, np.arange(self.groups), list[Merge]()
        groups = max(groups, self.setting.graph.side_count)
        while state.groups > groups:
            if self.setting.control.overdue():
                cost = max((merge.cost for merge in merges), default=0.0)
                rest = numbers[state._unpriced_joins(groups)].tolist()
                return merges + [Merge(kept, absorbed, cost) for kept, absorbed in rest]
            is_hurried = self.setting.control.expired() or not rough_below < state.groups <= HURRIED_ABOVE
            batch = state.groups // (2 if is_hurried else ORDER_BATCH)
            pairs = state.cheapest_joins(aim, min(max(batch, 1), state.groups - groups))
            first, second = state._counted().sizes[[pairs.first, pairs.second]]
            costs = np.maximum(pairs.price + (aim != "likelihood") * _log_choose(first + second, first), 0)
            merges += map(Merge, numbers[pairs.first].tolist(), numbers[pairs.second].tolist(), costs.tolist())
            state, numbers = state.joined(pairs), np.delete(numbers, pairs.second)
        return merges

    def _unpriced_joins(self, groups: int) -> Ints:
        """Rows of a group that is kept and one that it absorbs, which leave so many `groups`. The smallest go first."""
        _, firsts, numbers = np.unique(self._homes(groups), return_index=True, return_inverse=True)
        absorbed = np.argsort(self._counted().sizes, kind="stable")
        pairs = np.column_stack([firsts[numbers][absorbed], absorbed])
        return np.asarray(pairs[pairs[:, 0] != pairs[:, 1]])

    def propagated(self, aim: Aim, tolerance: float, max_sweeps: int) -> tuple[Memberships, bool, int]:
        """Each node's probabilities under `aim`, by belief propagation over its few likeliest groups.

        It ends when their root-mean-square change is below `tolerance`, or after `max_sweeps`. Also returns whether
        it settled, and the sweeps. Each group holds on to its surest node, so that none ends up empty.
        """
        setting, blocks, pricing = self.setting, self._counted(), self._pricing(aim)
        overdue = setting.control.overdue
        doubts = few.find_doubts(
            setting.links, blocks, pricing, setting.seed(), self.group_of(), setting.pieces(overdue)
        )
        doubts.candidates[setting.pinned, 1:] = NO_GROUP
        converged, sweeps = False, 0
        while not converged and sweeps < max_sweeps and not (sweeps and setting.control.expired()):
            squared, reached = 0.0, 0
            for piece in setting.pieces(overdue):
                squared, reached = squared + few.propagate_few(piece, blocks, pricing, doubts), piece.cuts[-1, -1]
            if not sweeps and reached < len(self._members):
                _guess_marginals(doubts, max(reached, setting.links.first), setting.links.first)
            converged, sweeps = squared < tolerance**2 * len(self._members), sweeps + 1
        few.sort_candidates(doubts.candidates, doubts.marginals)
        candidates, probabilities = map(layout_of(setting.graph).to_graph_order, (doubts.candidates, doubts.marginals))
        sides = blocks.sides if len(blocks.sides) else None
        sizes = on_side(sides, self.groups) * blocks.sizes
        prior = (sizes / sizes.sum(axis=1, keepdims=True)).sum(axis=0, dtype=np.float32)
        return Memberships.of_few(candidates, probabilities, prior, sides, setting.graph.side), converged, sweeps


def _guess_marginals(doubts: few.Doubts, first: int, first_linked: int) -> None:
    """For the nodes from `first` on, which no sweep has reached: by their costs, as if their neighbours were certain.

    Those whose costs are not known either get the mean probability with which the others keep their groups.
    """
    marginals, is_priced = doubts.marginals[first_linked:], doubts.log_priors[first_linked:, 0] == 0
    logs = np.where(doubts.candidates == NO_GROUP, -np.inf, doubts.log_priors)[first_linked:]
    unswept = is_priced & (np.arange(first_linked, len(doubts.marginals)) >= first)
    marginals[unswept] = softmax(logs[unswept], axis=1)
    marginals[~is_priced, 0] = marginals[is_priced, 0].mean() if is_priced.any() else 1 / len(marginals)


def _log_choose(total: Floats | Ints | int, chosen: Floats | Ints | int) -> Floats:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))
