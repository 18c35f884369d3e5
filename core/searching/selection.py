"""Choose among starts, numbers of groups, and the plain and degree-corrected models."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from core.fitting.learning import (
    RACE_TOLERANCE,
    Run,
    Schedule,
    Start,
    distance,
    learn,
    linked_ends,
    propagate,
    sweep_work,
)
from core.fitting.likelihood import parameter_count
from core.kernels.likeliest import likeliest
from core.searching.score import NOISE_MARGIN, TIE, UNSETTLED, Scorer
from core.searching.starts import Starts
from core.things.control import Control
from core.things.graph import Graph

MAX_STARTS = 8
START_BUDGET = 4e6  # slots × lanes, over all starts of one fit
DECISIVE = 10.0  # the score by which the plain model must beat degree correction where degrees are uneven
FAIR_PART = 0.25
NOTICEABLE, FAR = 0.006, 0.15  # distances from the symmetric model
FAINT = 0.85  # the mean largest marginal
WEAK = 200.0  # the score for each group


@dataclass(frozen=True, order=True)
class Candidate:
    """A model that was tried."""

    groups: int
    degree_corrected: bool
    score: float  # the log-likelihood over that of one plain group, less one for each affinity


@dataclass(frozen=True)
class Effort:
    """How long each run may be, and how many starts a fit gets."""

    schedule: Schedule
    restarts: int | None = None


def default_starts(graph: Graph, groups: int) -> int:
    """How many to try for `groups` groups. A small `graph` has many optima and cheap sweeps; a large one neither."""
    most = MAX_STARTS if linked_ends(graph) > 200 else 3
    return int(np.clip(START_BUDGET // max(sweep_work(graph, groups), 1), 1, most))


def _is_faint(fit: Run) -> bool:
    return likeliest(fit.marginals.table)[1] < FAINT


class Search:
    """The fits tried on one graph. It keeps the scores of all, and the marginals of the best alone.

    Parameters
    ----------
    scorer
        Holds the graph, and whether the caller has chosen about degree correction.
    groups, max_groups
        The number of groups, or None to choose it up to a limit.
    effort, rng
        How many starts each fit gets, how long they run, and what draws them.
    """

    def __init__(
        self, scorer: Scorer, groups: int | None, max_groups: int, effort: Effort, rng: np.random.Generator
    ) -> None:
        self._scorer, self._graph, self._effort = scorer, scorer.graph, effort
        self._groups, self._max_groups = groups, groups or min(max_groups, self._graph.node_count)
        self._control: Control = effort.schedule.control
        most = self._max_groups if groups is None else min(3 * groups, groups + 16)
        self._starts = Starts(self._graph, groups or 1, most, rng, self._control)
        self._scores: dict[tuple[int, bool], float] = {}
        self._margin = NOISE_MARGIN + UNSETTLED * self._graph.node_count

    @property
    def candidates(self) -> list[Candidate]:
        """All that were tried."""
        return sorted(Candidate(*key, score) for key, score in self._scores.items())

    @property
    def shown(self) -> int:
        """The number of groups that the spectrum shows."""
        return self._starts.count

    def run(self) -> Run:
        """The best fit of two groups or more, if that many are allowed. Whether it beats chance is yet to be judged."""
        corrected = self._scorer.corrects_first
        self._control.report("looking at the spectrum", 0.05)
        nothing = self._scorer.one_group()
        if self._groups in (None, 1):
            self._scores[1, corrected] = self._scorer.score(nothing)
        if self._max_groups == 1:
            return nothing
        best = self.fit(self._groups or min(max(self._starts.count, 2), self._max_groups), corrected)
        if self._groups is None:
            best = self._climb(best)
        if self._scorer.degree_corrected is None and corrected:
            best = self._try_plain(best)
        if self._groups or self._scorer.structure(best) > 0:
            best = self._evened(self._polished(best))
        return best

    def fit(self, groups: int, degree_corrected: bool, near: Run | None = None, rival: float = -math.inf) -> Run:
        """The best of several starts with this many `groups`, `degree_corrected` or not.

        Some begin from the fit `near`. Those that cannot reach the score `rival` are dropped early.
        """
        self._control.report(f"fitting {groups} groups", 1 - 0.8 * 0.75 ** len(self._scores))
        count = self._effort.restarts or default_starts(self._graph, groups)
        starts: Iterable[Start] = self._starts.fresh(groups, degree_corrected)
        if near and (self._scorer.structure(near) > 0 or (not degree_corrected and near.model.degree_corrected)):
            nearby, more = list(self._starts.near(near, groups, degree_corrected)), groups > near.model.groups
            weak = self._scorer.structure(near) < WEAK * groups and _is_faint(near)
            if more and (weak or self._graph.label_count > 1):
                # Near the threshold, and with labels, the spectrum can miss a group that splitting does not find.
                nearby.append(self._starts.even(groups, degree_corrected, near.model.modularity))
            count = self._effort.restarts or len(nearby) + more * (count // 2) or 1
            starts = itertools.chain(nearby, starts)
        elif not self._effort.restarts:
            as_shown = groups == (self._starts.count if self._groups else min(self._starts.count, self._max_groups))
            count = (count + 1) // 2 if as_shown else max(count, 3 if self._starts.count == 1 else 2)
            count += self._starts.rival_views
        to_beat, best = rival + self._scorer.par(groups, degree_corrected), None
        for start in itertools.islice(starts, count):
            fit = learn(self._graph, start, self._effort.schedule.racing(), to_beat)
            if best is None or fit.log_likelihood > best.log_likelihood:
                best, to_beat = fit, max(to_beat, fit.log_likelihood)
            if self._control.expired():
                break
        assert best is not None
        key = groups, degree_corrected
        self._scores[key] = max(self._scorer.score(best), self._scores.get(key, -math.inf))
        return best

    def _climb(self, best: Run) -> Run:
        """Move to fewer or more groups while the score rises, in steps that shrink to one on a small graph."""
        corrected = best.model.degree_corrected
        step, directions = max(1, best.model.groups // 6), [-1, 1]
        finest = 1 if default_starts(self._graph, best.model.groups) > 1 else step
        while step >= finest and not self._control.expired():
            for direction in directions:
                groups = min(best.model.groups + direction * step, self._max_groups)
                if groups < 2 or (groups, corrected) in self._scores:
                    continue
                to_beat = self._scorer.score(best) + self._asked_of(groups, best)
                fit = self.fit(groups, corrected, best, to_beat)
                if self._scorer.score(fit) > to_beat:
                    best, directions = fit, [direction, -direction]
                    break
            else:
                step //= 2
        return best

    def _asked_of(self, groups: int, best: Run) -> float:
        """How far a fit with `groups` groups must score above the best so far.

        A real graph rewards ever finer groups a little. So past what the spectrum shows, a further group
        must be worth a fair part of what the average one is.
        """
        added, margin = groups - best.model.groups, self._margin - NOISE_MARGIN + TIE
        if added < 0:
            return -margin
        unseen = min(max(groups - self._starts.count - 1, 0), added)
        return margin + unseen * FAIR_PART * max(self._scorer.structure(best), 0) / best.model.groups

    def _try_plain(self, corrected: Run) -> Run:
        """Degrees are uneven, but that may be because the groups differ in degree, as a core and a periphery do."""
        to_beat = (
            max(self._scorer.score(corrected), self._scorer.degrees.gain)
            + DECISIVE
            + self._margin
            + self._scorer.degrees.crowding
        )
        fitted = corrected.model.groups
        for groups in range(fitted, min(fitted + 1, self._max_groups) + 1):
            # With many groups and heavy tails, the plain model would need several bands of degree in each.
            if (groups > 8 and self._scorer.degrees.weight_moment > 1.5) or self._control.expired():
                break
            plain = self.fit(groups, False, corrected, to_beat)
            if self._scorer.score(plain) > to_beat and self._scorer.structure(plain) > self._margin:
                return plain if self._groups else self._climb(plain)
        return corrected

    def _evened(self, fit: Run) -> Run:
        """Faint groups fix their sizes and affinities only loosely, and that noise skews the estimated overlap.

        So where equal groups fit as well, but for what the extra parameters would gain by chance, take those.
        """
        model, even = fit.model, fit.implied.evened()
        if not NOTICEABLE < distance(model, even) < FAR or not _is_faint(fit):
            return fit
        trial = propagate(self._graph, fit.as_start(even), self._effort.schedule)
        spared = parameter_count(self._graph, model.groups) - self._graph.label_count + model.groups - 1
        fits = trial.converged and trial.log_likelihood > fit.log_likelihood - spared - TIE
        return replace(trial, sweeps=fit.sweeps + trial.sweeps) if fits else fit

    def _polished(self, fit: Run) -> Run:
        schedule = self._effort.schedule
        left = min(schedule.max_sweeps - fit.sweeps, schedule.max_sweeps if self._scorer.structure(fit) > 0 else 20)
        converged = fit.converged and schedule.tolerance >= RACE_TOLERANCE
        if converged or fit.stalled or left < 1 or self._control.expired():
            return replace(fit, converged=converged)
        self._control.report("settling", 0.92)
        final = learn(self._graph, fit.as_start(), replace(schedule, max_sweeps=left))
        self._scores[final.model.groups, final.model.degree_corrected] = self._scorer.score(final)
        return replace(final, sweeps=fit.sweeps + final.sweeps)
