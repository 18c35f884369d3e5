"""Where EM starts, most promising first."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from core.fitting.learning import Fit, Start, start_from_groups, start_from_noise
from core.fitting.likelihood import model_of_assignment
from core.fitting.merging import coarse_groups, merge_order
from core.fitting.spectrum import Embedding, View, embed
from core.kernels.layout import Layout
from core.things.arrays import Floats, Ints
from core.things.control import Control
from core.things.model import MAX_GROUPS, Model

LABEL_VIEWS = 4
PAST_THRESHOLD = 1.8  # the cλ² of a start that knows nothing of the graph


class Starts:
    def __init__(self, layout: Layout, least: int, most: int, rng: np.random.Generator, control: Control) -> None:
        """Prepare for fits of `least` groups, or of as many more as the spectrum shows, up to `most`."""
        self._layout, self._range, self._rng, self._control = layout, (least, most), rng, control

    @cached_property
    def _embeddings(self) -> list[Embedding]:
        """With labels or direction, also views that are less noisy where some of those say nothing."""
        layout = self._layout
        views: list[View] = ["all", "pooled"] if len(layout.kind) else ["all"]
        labels = np.argsort(-layout.label_edges, kind="stable")[:LABEL_VIEWS].tolist() if layout.label_count > 1 else []
        alone = [label for label in labels if layout.label_edges[label] > layout.node_count / 2]
        found = [embed(layout, *self._range, self._rng, self._control, view=view) for view in views + alone]
        return sorted(found, key=lambda embedding: -embedding.count)

    @property
    def count(self) -> int:
        """The number of groups that the spectrum shows."""
        return max(self._embeddings[0].count, 1)

    @property
    def rival_views(self) -> int:
        """How many other views of the graph show as many."""
        return sum(embedding.count == self._embeddings[0].count for embedding in self._embeddings[1:])

    def fresh(self, groups: int, degree_corrected: bool) -> Iterator[Start]:
        """An endless run of distinct starts."""
        seen = set()
        blind = (self._blind(groups, degree_corrected, turn) for turn in itertools.count())
        for turn in itertools.count():
            for assignment in self._partitions(groups, degree_corrected, turn):
                key = _fingerprint(assignment)
                if key not in seen:
                    seen.add(key)
                    yield start_from_groups(self._layout, assignment, groups, degree_corrected)
                    if self.count == 1 and len(seen) > self.rival_views:
                        yield from itertools.islice(blind, 2)
            if self.count < groups or turn % 2:
                yield next(blind)

    def _partitions(self, groups: int, degree_corrected: bool, turn: int) -> Iterator[Ints]:
        for embedding in self._embeddings:
            available = embedding.vectors.shape[1]
            shown = min(max(embedding.count, groups), available)
            yield embedding.cluster(
                groups, self._rng, int(self._rng.integers(min(groups, shown), shown + 1)) if turn else None
            )
            finer = min(max(shown, groups + turn), MAX_GROUPS, self._layout.node_count)
            if finer > groups:
                fine = embedding.cluster(finer, self._rng, shown if turn else None)
                model = model_of_assignment(self._layout, fine, finer, degree_corrected)
                yield coarse_groups(merge_order(model, self._layout.node_count), groups)[fine]
        if not degree_corrected and turn == 0:
            yield self._by_degree(groups)

    def _by_degree(self, groups: int) -> Ints:
        """Bands of degree that hold equal shares of the edges."""
        degrees = self._layout.degrees.sum(axis=1).astype(np.int64)
        ends = np.bincount(degrees, degrees + 1.0)
        return np.asarray(((np.cumsum(ends) - ends / 2) / ends.sum() * groups)[degrees], np.int32)

    def _blind(self, groups: int, degree_corrected: bool, turn: int) -> Start:
        """By turns groups draw together, keep apart, follow a cycle, or do one or the other by label: near the
        threshold the spectrum misses the last two."""
        labels = self._layout.label_count
        leanings = np.full(labels, (-1.0) ** turn)
        if labels > 1 and turn % 4 < 2:
            alternating = np.arange(labels) % 2 * 2 - 1
            leanings *= self._rng.permutation(alternating) if turn > 1 else alternating
        return self.even(groups, degree_corrected, leanings, cycle=turn % 3 == 0)

    def even(self, groups: int, degree_corrected: bool, leanings: Floats, *, cycle: bool = False) -> Start:
        """Noise under equal groups just past the threshold, with each label as assortative as `leanings` says."""
        layout, identity = self._layout, np.eye(groups)
        pattern = groups * identity - 1
        if layout.directed and groups > 2 and cycle:
            onward = np.roll(identity, 1, axis=1)
            pattern = groups * (onward - onward.T) / 2
        strength = np.sqrt(PAST_THRESHOLD * layout.node_count / (2 * layout.label_edges @ leanings**2 + 1e-30))
        label_degrees = layout.label_edges * (layout.mean_degree / layout.label_edges.sum())
        affinity = label_degrees[:, None, None] * np.maximum(1 + strength * leanings[:, None, None] * pattern, 0.05)
        return start_from_noise(
            layout, Model(np.full(groups, 1 / groups), affinity, (), layout.directed, degree_corrected), self._rng
        )

    def near(self, fit: Fit, groups: int, degree_corrected: bool) -> Iterator[Start]:
        """Starts from another fit: its groups joined, split or as they are."""
        layout, fitted = self._layout, fit.model.groups
        if groups == fitted:
            yield fit.as_start(replace(fit.implied, degree_corrected=degree_corrected))
            if not degree_corrected:
                yield start_from_groups(layout, self._by_degree(groups), groups, degree_corrected)
        elif groups < fitted:
            joined = coarse_groups(merge_order(fit.implied, layout.node_count), groups)
            marginals = fit.marginals @ np.eye(groups, dtype=np.float32)[joined]
            model = replace(fit.implied.joined(joined), degree_corrected=degree_corrected)
            yield Start(model, marginals, np.arange(layout.node_count))
        elif fitted > 1:
            yield start_from_groups(layout, self._split(fit, groups, degree_corrected), groups, degree_corrected)

    def _split(self, fit: Fit, groups: int, degree_corrected: bool) -> Ints:
        """Halve the groups that a spectral partition, or degree, cuts most evenly."""
        assignment = fit.marginals.argmax(axis=1)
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


def _fingerprint(assignment: Ints) -> bytes:
    """The same for two partitions that differ only in their numbering, as far as a sample shows."""
    _, firsts, numbers = np.unique(assignment[:: 1 + len(assignment) // 5000], return_index=True, return_inverse=True)
    return firsts[numbers].tobytes()
