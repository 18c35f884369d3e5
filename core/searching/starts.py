"""Where EM starts, most promising first."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from core.fitting.blockstate import BlockState, Setting
from core.fitting.label_weights import weigh_labels
from core.fitting.learning import Run, Start, start_from_groups, start_from_noise
from core.fitting.likelihood import model_of_assignment
from core.fitting.spectrum import Embedding, View, embed, views_of
from core.searching.degree_slices import dissolutions
from core.searching.memory import most_shown
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.counts import Counts
from core.things.fit import coarse_groups
from core.things.graph import Graph
from core.things.model import MAX_GROUPS, Model
from core.things.weight_classes import class_scores

HELD_SWEEPS = 12  # for a hint of new groups to grow before EM looks
CLEAR_VALUE = 1.05  # over the edge of the noise, which is cλ² of about 2. Fainter groups need the labels weighed
PAST_THRESHOLD = 1.8  # the cλ² of a start that knows nothing of the graph


class Starts:
    """For fits to `graph` of `least` groups, or of as many more as the spectrum shows, up to `most`."""

    def __init__(self, graph: Graph, least: int, most: int, rng: np.random.Generator, control: Control) -> None:
        self._graph, self._range, self._rng, self._control = graph, (least, most), rng, control
        self._label_weights: Floats | None = None

    @classmethod
    def for_groups(cls, graph: Graph, groups: int, rng: np.random.Generator, control: Control) -> "Starts":
        """For fits to `graph` of just so many `groups`, drawn by `rng` under `control`. More may show, to be joined."""
        return cls(graph, groups, most_shown(groups), rng, control)

    @cached_property
    def _embeddings(self) -> list[Embedding]:
        self._control.report("looking at the spectrum", 0.05)
        graph = self._graph
        found = [embed(graph, *self._range, self._rng, self._control, view=view) for view in views_of(graph)]
        is_clear = any((one.values[graph.side_count :] > CLEAR_VALUE).any() for one in found)
        has_labels = graph.label_count > 1 and not graph.weight_classes and not graph.dense
        is_worth_it = has_labels and not is_clear and not self._control.expired()
        if is_worth_it and (weighed := weigh_labels(graph, self._rng, self._control)):
            view, self._label_weights = View("pooled", True, weighed), np.array(weighed.weights)
            found.insert(0, embed(graph, *self._range, self._rng, self._control, view=view))
        return sorted(found, key=lambda embedding: -embedding.count)

    @property
    def count(self) -> int:
        """The number of groups that the spectrum shows."""
        return max(self._embeddings[0].count, self._graph.side_count)

    @property
    def is_crowded(self) -> bool:
        """Whether more groups may show than were looked for. Those of a nearly full block have not all converged."""
        return self.count > 0.75 * self._range[1]

    @property
    def rival_views(self) -> int:
        """How many other views of the graph show as many."""
        return sum(embedding.count == self._embeddings[0].count for embedding in self._embeddings[1:])

    def fresh(self, groups: int, degree_corrected: bool) -> Iterator[Start]:
        """An endless run of distinct starts with this many `groups`, `degree_corrected` or not."""
        seen = set()
        blind = (self._blind(groups, degree_corrected, turn) for turn in itertools.count())
        for turn in itertools.count():
            for assignment in self._partitions(groups, degree_corrected, turn):
                key = _fingerprint(assignment)
                if key not in seen:
                    seen.add(key)
                    yield self._start(assignment, groups, degree_corrected)
                    if self.count == 1 and len(seen) > self.rival_views:
                        yield from itertools.islice(blind, 2)
            if self.count < groups or turn % 2:
                yield next(blind)

    def _start(self, assignment: Ints, groups: int, degree_corrected: bool) -> Start:
        """Groups that hold both sides are cut, and then as many are joined as that has added."""
        if self._graph.side is not None:
            assignment = np.unique(2 * assignment + self._graph.side, return_inverse=True)[1]
            if (fitted := int(assignment.max()) + 1) > groups:
                assignment = self._joined(assignment, fitted, groups, degree_corrected)
        return start_from_groups(self._graph, assignment, groups, degree_corrected)

    def _partitions(self, groups: int, degree_corrected: bool, turn: int) -> Iterator[Ints]:
        for embedding in self._embeddings:
            available = embedding.vectors.shape[1]
            shown = min(max(embedding.count, groups), available)
            if self._graph.side is not None:  # each side may have half of the groups, or nearly all
                for each in dict.fromkeys([(groups + 1) // 2, groups - 1]):
                    yield embedding.cluster_sides(self._graph.side, each, self._rng, shown)
                continue
            yield embedding.cluster(
                groups, self._rng, int(self._rng.integers(min(groups, shown), shown + 1)) if turn else None
            )
            finer = min(max(shown, groups + turn), MAX_GROUPS, self._graph.node_count)
            if finer > groups:
                fine = embedding.cluster(finer, self._rng, shown if turn else None)
                yield self._joined(fine, finer, groups, degree_corrected)
        if not degree_corrected and turn == 0:
            yield self._by_degree(groups)

    def _joined(self, assignment: Ints, fitted: int, groups: int, degree_corrected: bool) -> Ints:
        return self._joins(model_of_assignment(self._graph, assignment, fitted, degree_corrected), groups)[assignment]

    def _joins(self, model: Model, groups: int) -> Ints:
        """For each of the model's groups, its number once the cheapest joins have left fewer."""
        setting = Setting(self._graph, model.degree_corrected, self._rng, self._control)
        state = BlockState.of_counts(setting, Counts.of_model(model, self._graph.node_count))
        return coarse_groups(state.merge_order(groups, "likelihood"), model.groups, groups)

    def _by_degree(self, groups: int) -> Ints:
        """Bands of degree that hold equal shares of the edges."""
        degrees = self._graph.degrees.sum(axis=1).astype(np.int64)
        ends = np.bincount(degrees, degrees + 1.0)
        return np.asarray(((np.cumsum(ends) - ends / 2) / ends.sum() * groups)[degrees], np.int32)

    def _blind(self, groups: int, degree_corrected: bool, turn: int) -> Start:
        """By turns groups draw together, keep apart, follow a cycle, or do one or the other by label: near the
        threshold the spectrum misses the last two."""
        if self._graph.side is not None:
            guess = self._rng.integers((groups + 1) // 2, size=self._graph.node_count)
            return self._start(guess, groups, degree_corrected)
        labels = self._graph.label_count
        leanings = np.full(labels, (-1.0) ** turn)
        if self._graph.weight_classes and turn % 4 < 2:
            leanings *= class_scores(self._graph.weight_classes)
        elif self._label_weights is not None and turn % 4 < 2:
            leanings *= self._label_weights
        elif labels > 1 and turn % 4 < 2:
            alternating = np.arange(labels) % 2 * 2 - 1
            leanings *= self._rng.permutation(alternating) if turn > 1 else alternating
        return self.even(groups, degree_corrected, leanings, cycle=turn % 3 == 0)

    def even(self, groups: int, degree_corrected: bool, leanings: Floats, *, cycle: bool = False) -> Start:
        """Noise under `groups` equal groups just past the threshold, `degree_corrected` or not.

        Each label is as assortative as `leanings` says. With `cycle`, directed edges lead from each group to the next.
        """
        graph, identity = self._graph, np.eye(groups)
        pattern = groups * identity - 1
        if graph.directed and groups > 2 and cycle:
            onward = np.roll(identity, 1, axis=1)
            pattern = groups * (onward - onward.T) / 2
        strength = np.sqrt(PAST_THRESHOLD * graph.node_count / (2 * graph.label_edges @ leanings**2 + 1e-30))
        label_degrees = graph.label_edges * (graph.mean_degree / graph.label_edges.sum())
        affinity = label_degrees[:, None, None] * np.maximum(1 + strength * leanings[:, None, None] * pattern, 0.05)
        return start_from_noise(
            graph, Model(np.full(groups, 1 / groups), affinity, (), graph.directed, degree_corrected), self._rng
        )

    def near(self, fit: Run, groups: int, degree_corrected: bool) -> Iterator[Start]:
        """Starts from another `fit`: its groups joined or split into `groups`, `degree_corrected` or not."""
        graph, fitted = self._graph, fit.model.groups
        if groups == fitted:
            yield fit.as_start(replace(fit.implied, degree_corrected=degree_corrected))
            if not degree_corrected:
                yield self._start(self._by_degree(groups), groups, degree_corrected)
        elif groups < fitted:
            joined = self._joins(replace(fit.implied, degree_corrected=degree_corrected), groups)
            table = fit.marginals.table @ np.eye(groups, dtype=np.float32)[joined]
            model = replace(fit.implied.joined(joined), degree_corrected=degree_corrected)
            yield Start(model, fit.marginals._replace(table=table))
        elif fitted > 1:
            yield self._start(self._split(fit, groups, degree_corrected), groups, degree_corrected)
            sizes = fit.model.group_sizes
            if groups == fitted + 1 and sizes.max() > 1.5 * np.median(sizes) and graph.side is None:
                yield self._with_largest_halved(fit, degree_corrected)

    def without_slices(self, fit: Run) -> Iterator[Start]:
        """Starts from a degree-corrected `fit`, without those of its groups that may only sort the nodes by degree."""
        present, assignment = np.unique(fit.likeliest()[0], return_inverse=True)
        state = BlockState.of(Setting(self._graph, True, self._rng, self._control), assignment, len(present))
        return (start_from_groups(self._graph, one.assignment, one.groups, True) for one in dissolutions(state))

    def _with_largest_halved(self, fit: Run, degree_corrected: bool) -> Start:
        """Two faint groups may have taken one name. The halves are random."""
        model, assignment = fit.implied, fit.likeliest()[0]
        moves = (assignment == model.group_sizes.argmax()) & (self._rng.random(len(assignment)) < 0.5)
        start = start_from_groups(
            self._graph, np.where(moves, model.groups, assignment), model.groups + 1, degree_corrected
        )
        return evened(start)

    def _split(self, fit: Run, groups: int, degree_corrected: bool) -> Ints:
        """Halve the groups that a spectral partition, or degree, cuts most evenly."""
        assignment = fit.likeliest()[0]
        other = (
            self._embeddings[0].cluster(groups, self._rng)
            if degree_corrected or self.count >= groups
            else self._by_degree(groups)
        )
        shared = np.bincount(assignment * groups + other, minlength=groups * groups).reshape(groups, groups)
        shared[np.arange(groups), shared.argmax(axis=1)] = 0
        renamed = np.repeat(np.arange(groups), groups)
        new = np.arange(fit.model.groups, groups)
        renamed[np.argsort(-shared.ravel(), kind="stable")[: len(new)]] = new
        return np.asarray(renamed[assignment * groups + other])


def evened(start: Start) -> Start:
    """`start` under equal groups. Faint groups that are mixed up part only under a model that tells them all apart."""
    return start._replace(model=start.model.evened(), held=HELD_SWEEPS)


def _fingerprint(assignment: Ints) -> bytes:
    """The same for two partitions that differ only in their numbering, as far as a sample shows."""
    _, firsts, numbers = np.unique(assignment[:: 1 + len(assignment) // 5000], return_index=True, return_inverse=True)
    return firsts[numbers].tobytes()
