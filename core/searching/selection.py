"""Choose among starts, numbers of groups, and the plain and degree-corrected models."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from core.fitting.degrees import Degrees, rewired
from core.fitting.learning import RACE_TOLERANCE, Fit, Schedule, Start, distance, learn, propagate
from core.fitting.likelihood import one_group, parameter_count
from core.kernels.layout import Layout
from core.kernels.vector import width_for
from core.searching.starts import Starts
from core.things.control import Control
from core.things.graph import Graph
from core.things.model import Model
from core.things.scores import likeliest

NOISE_MARGIN = 3.0  # benchmarks/calibration.py shows how rarely a random graph scores more
UNSETTLED = 2e-5  # the log-likelihood, for each node, that a fit may still be short of at its tolerance
MAX_STARTS = 8
START_BUDGET = 4e6  # slots × lanes, over all starts of one fit
REWIRINGS = 4
DECISIVE = 10.0  # the score by which the plain model must beat degree correction where degrees are uneven
FAIR_PART = 0.25
NOTICEABLE, FAR = 0.006, 0.15  # distances from the symmetric model
FAINT = 0.85  # the mean largest marginal
WEAK = 200.0  # the score for each group
TIE = 1.0  # scores this close go to the fewer groups


@dataclass(frozen=True, order=True)
class Candidate:
    groups: int
    degree_corrected: bool
    score: float  # the log-likelihood over that of one plain group, less one for each affinity


@dataclass(frozen=True)
class Effort:
    schedule: Schedule
    restarts: int | None = None


def default_starts(layout: Layout, groups: int) -> int:
    """Small graphs have many optima and cheap sweeps; large ones have neither."""
    work = layout.slot_count * max(width_for(groups), 8)
    return int(np.clip(START_BUDGET // max(work, 1), 1, MAX_STARTS if layout.slot_count > 200 else 3))


def noise_margin(layout: Layout, model: Model, shown: int) -> float:
    """The score that chance seldom gives such a model, when the spectrum shows this many groups.

    Small graphs make triangles scarce and hubs apart, so chance favours disassortative groups.
    """
    return UNSETTLED * layout.node_count + (TIE * (shown == 1) if _is_assortative(layout, model) else NOISE_MARGIN)


def _is_assortative(layout: Layout, model: Model) -> bool:
    return bool(model.modularity @ layout.label_edges > 0)


def _is_faint(fit: Fit) -> bool:
    return likeliest(fit.marginals)[1] < FAINT


class Search:
    """The fits tried on one graph. It keeps the scores of all, and the marginals of the best alone."""

    def __init__(
        self, graph: Graph, groups: int | None, max_groups: int, effort: Effort, rng: np.random.Generator
    ) -> None:
        self._graph, self._layout, self._effort, self._rng = graph, graph.layout, effort, rng
        self._groups, self._max_groups = groups, groups or min(max_groups, graph.node_count)
        self._control: Control = effort.schedule.control
        most = self._max_groups if groups is None else min(3 * groups, groups + 16)
        self._starts = Starts(self._layout, groups or 1, most, rng, self._control)
        self._scores: dict[tuple[int, bool], float] = {}
        self._nulls = {corrected: one_group(self._layout, corrected) for corrected in (False, True)}
        self._forced: bool | None = None
        self._margin = NOISE_MARGIN + UNSETTLED * graph.node_count
        self.degrees = Degrees(self._layout)

    @property
    def candidates(self) -> list[Candidate]:
        return sorted(Candidate(*key, score) for key, score in self._scores.items())

    def run(self, degree_corrected: bool | None) -> tuple[Fit, bool]:
        """The best fit, and whether it shows more structure than a random graph would."""
        self._forced = degree_corrected
        corrected = self.degrees.uneven if degree_corrected is None else degree_corrected
        self._control.report("looking at the spectrum", 0.05)
        nothing = self._one_group(corrected)
        if self._max_groups == 1:
            return nothing, False
        best = self._fit(self._groups or min(max(self._starts.count, 2), self._max_groups), corrected)
        if self._groups is None:
            best = self._climb(best)
        if degree_corrected is None and corrected:
            best = self._try_plain(best)
        if self._groups or self._structure(best) > 0:
            best = self._evened(self._polished(best))
        structured = self._is_structure(best)
        return best if structured or self._groups else nothing, structured

    def score(self, fit: Fit) -> float:
        return fit.log_likelihood - self._par(fit.model.groups, fit.model.degree_corrected)

    def _par(self, groups: int, degree_corrected: bool) -> float:
        """The log-likelihood that scores zero."""
        degree_gain = self.degrees.gain if degree_corrected else 0
        return self._nulls[degree_corrected][1] + parameter_count(self._layout, groups) - degree_gain

    def _one_group(self, degree_corrected: bool) -> Fit:
        model, log_likelihood = self._nulls[degree_corrected]
        fit = Fit(model, np.ones((self._layout.node_count, 1), np.float32), log_likelihood, True, 0, model)
        if self._groups in (None, 1):
            self._scores[1, degree_corrected] = self.score(fit)
        return fit

    def _fit(self, groups: int, degree_corrected: bool, near: Fit | None = None, rival: float = -math.inf) -> Fit:
        """The best of several starts. Those that cannot reach the score `rival` are dropped early."""
        self._control.report(f"fitting {groups} groups", 1 - 0.8 * 0.75 ** len(self._scores))
        count = self._effort.restarts or default_starts(self._layout, groups)
        starts: Iterable[Start] = self._starts.fresh(groups, degree_corrected)
        if near and (self._structure(near) > 0 or (not degree_corrected and near.model.degree_corrected)):
            nearby, more = list(self._starts.near(near, groups, degree_corrected)), groups > near.model.groups
            weak = self._structure(near) < WEAK * groups and _is_faint(near)
            if more and (weak or self._layout.label_count > 1):
                # Near the threshold, and with labels, the spectrum can miss a group that splitting does not find.
                nearby.append(self._starts.even(groups, degree_corrected, near.model.modularity))
            count = self._effort.restarts or len(nearby) + more * (count // 2) or 1
            starts = itertools.chain(nearby, starts)
        elif not self._effort.restarts:
            as_shown = groups == (self._starts.count if self._groups else min(self._starts.count, self._max_groups))
            count = (count + 1) // 2 if as_shown else max(count, 3 if self._starts.count == 1 else 2)
            count += self._starts.rival_views
        to_beat, best = rival + self._par(groups, degree_corrected), None
        for start in itertools.islice(starts, count):
            fit = learn(self._layout, start, self._effort.schedule.racing(), to_beat)
            if best is None or fit.log_likelihood > best.log_likelihood:
                best, to_beat = fit, max(to_beat, fit.log_likelihood)
            if self._control.expired():
                break
        assert best is not None
        key = groups, degree_corrected
        self._scores[key] = max(self.score(best), self._scores.get(key, -math.inf))
        return best

    def _climb(self, best: Fit) -> Fit:
        """Move to fewer or more groups while the score rises, in steps that shrink to one on a small graph."""
        corrected = best.model.degree_corrected
        step, directions = max(1, best.model.groups // 6), [-1, 1]
        finest = 1 if default_starts(self._layout, best.model.groups) > 1 else step
        while step >= finest and not self._control.expired():
            for direction in directions:
                groups = min(best.model.groups + direction * step, self._max_groups)
                if groups < 2 or (groups, corrected) in self._scores:
                    continue
                to_beat = self.score(best) + self._asked_of(groups, best)
                fit = self._fit(groups, corrected, best, to_beat)
                if self.score(fit) > to_beat:
                    best, directions = fit, [direction, -direction]
                    break
            else:
                step //= 2
        return best

    def _asked_of(self, groups: int, best: Fit) -> float:
        """How far a fit with `groups` groups must score above the best so far.

        A real graph rewards ever finer groups a little. So past what the spectrum shows, a further group
        must be worth a fair part of what the average one is.
        """
        added, margin = groups - best.model.groups, self._margin - NOISE_MARGIN + TIE
        if added < 0:
            return -margin
        unseen = min(max(groups - self._starts.count - 1, 0), added)
        return margin + unseen * FAIR_PART * max(self._structure(best), 0) / best.model.groups

    def _try_plain(self, corrected: Fit) -> Fit:
        """Degrees are uneven, but that may be because the groups differ in degree, as a core and a periphery do."""
        to_beat = max(self.score(corrected), self.degrees.gain) + DECISIVE + self._margin + self.degrees.crowding
        fitted = corrected.model.groups
        for groups in range(fitted, min(fitted + 1, self._max_groups) + 1):
            # With many groups and heavy tails, the plain model would need several bands of degree in each.
            if (groups > 8 and self.degrees.weight_moment > 1.5) or self._control.expired():
                break
            plain = self._fit(groups, False, corrected, to_beat)
            if self.score(plain) > to_beat and self._structure(plain) > self._margin:
                return plain if self._groups else self._climb(plain)
        return corrected

    def _structure(self, fit: Fit) -> float:
        """The part of the score that a random graph with the same degrees would not have."""
        if fit.model.degree_corrected:
            return self.score(fit) - self.degrees.gain
        return self.score(fit) - (self.degrees.gain_of_groups(fit.model) if self._forced is None else 0)

    def _is_structure(self, fit: Fit) -> bool:
        """Whether the fit beats a random graph. Where hubs could account for it, rewired copies set the margin."""
        groups, structure, shown = fit.model.groups, self._structure(fit), self._starts.count
        if 1 < shown < groups:  # asking for more groups than the graph holds must not hide those that it does
            structure += (parameter_count(self._layout, groups) - parameter_count(self._layout, shown)) / 2
        assortative = _is_assortative(self._layout, fit.model)
        margin = noise_margin(self._layout, fit.model, shown)
        if structure <= margin:
            return False
        if (
            assortative
            or not self.degrees.uneven
            or self._forced is False
            or structure > margin + self.degrees.crowding
        ):
            return True
        self._control.report("comparing with random graphs", 0.9)
        effort = Effort(replace(self._effort.schedule, control=self._control.quiet()))
        by_chance = []
        for _ in range(REWIRINGS):
            copy = Search(rewired(self._graph, self._rng), groups, groups, effort, self._rng)
            by_chance.append(max(copy._structure(copy._fit(groups, fit.model.degree_corrected)), 0))
            typical = float(np.mean(by_chance))
            if not typical + margin < structure < 4 * (typical + margin):
                break
        return structure > margin + 1.1 * typical + 3 * math.sqrt(typical)

    def _evened(self, fit: Fit) -> Fit:
        """Faint groups fix their sizes and affinities only loosely, and that noise skews the estimated overlap.

        So where equal groups fit as well, but for what the extra parameters would gain by chance, take those.
        """
        model, even = fit.model, fit.implied.evened()
        if not NOTICEABLE < distance(model, even) < FAR or not _is_faint(fit):
            return fit
        trial = propagate(self._layout, fit.as_start(even), self._effort.schedule)
        spared = parameter_count(self._layout, model.groups) - self._layout.label_count + model.groups - 1
        fits = trial.converged and trial.log_likelihood > fit.log_likelihood - spared - TIE
        return replace(trial, sweeps=fit.sweeps + trial.sweeps) if fits else fit

    def _polished(self, fit: Fit) -> Fit:
        schedule = self._effort.schedule
        left = min(schedule.max_sweeps - fit.sweeps, schedule.max_sweeps if self._structure(fit) > 0 else 20)
        converged = fit.converged and schedule.tolerance >= RACE_TOLERANCE
        if converged or fit.stalled or left < 1 or self._control.expired():
            return replace(fit, converged=converged)
        self._control.report("settling", 0.92)
        final = learn(self._layout, fit.as_start(), replace(schedule, max_sweeps=left))
        self._scores[final.model.groups, final.model.degree_corrected] = self.score(final)
        return replace(final, sweeps=fit.sweeps + final.sweeps)
