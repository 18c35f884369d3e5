"""The search for a few groups, which may be faint: EM from spectral starts, for the numbers near its count."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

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
    start_from_groups,
    sweep_work,
)
from core.fitting.likelihood import parameter_count
from core.kernels.likeliest import likeliest
from core.searching.score import NOISE_MARGIN, TIE, UNSETTLED, Candidate, Scorer
from core.searching.starts import Starts, evened
from core.things.graph import Graph

MAX_STARTS = 8
START_BUDGET = 4e6  # slots × lanes, over all starts of one fit
DECISIVE = 10.0  # nats by which the plain model must beat degree correction where degrees are uneven
FAINT = 0.85  # the mean largest marginal
WEAK = 200.0  # nats for each group
NOTICEABLE, UNEVEN = 0.006, 0.15  # distances from the symmetric model


@dataclass(frozen=True)
class Effort:
    """How long each run may be, and how many starts a fit gets."""

    schedule: Schedule
    restarts: int | None = None


class Scored(NamedTuple):
    """A run, with its evidence over one plain group and over a random graph with the same degrees."""

    run: Run
    score: float
    structure: float

    @property
    def groups(self) -> int:
        """How many there are."""
        return self.run.model.groups


def default_starts(graph: Graph, groups: int) -> int:
    """How many to try for `groups` groups. A small `graph` has many optima and cheap sweeps; a large one neither."""
    most = MAX_STARTS if linked_ends(graph) > 200 else 3
    return int(np.clip(START_BUDGET // max(sweep_work(graph, groups), 1), 1, most))


def _is_faint(run: Run) -> bool:
    return likeliest(run.marginals.table)[1] < FAINT


def _is_weak(fit: Scored) -> bool:
    """So near the threshold, its groups may be mixed up, and joining or splitting them does not mend that."""
    return fit.structure < WEAK * (fit.groups + 1) and _is_faint(fit.run)


class Climb:
    """The fits tried on one graph. It keeps the scores of all, and the marginals of the best alone.

    Parameters
    ----------
    scorer
        Holds the graph, and whether the caller has chosen about degree correction.
    starts, effort
        Where each fit begins, how often, and how long it runs.
    groups, max_groups
        The number of groups, or None to choose it up to a limit.
    """

    def __init__(self, scorer: Scorer, starts: Starts, effort: Effort, groups: int | None, max_groups: int) -> None:
        self._scorer, self._graph, self._starts, self._effort = scorer, scorer.graph, starts, effort
        self._groups, self._max_groups, self._control = groups, groups or max_groups, effort.schedule.control
        self._scores: dict[tuple[int, bool], float] = {}
        self._margin = TIE + UNSETTLED * self._graph.node_count

    @property
    def candidates(self) -> list[Candidate]:
        """All that were tried."""
        return [Candidate(*key, score) for key, score in self._scores.items()]

    def run(self, hint: Start | None = None) -> Scored:
        """The best fit of two groups or more. A `hint` is one more start, which may have any number of groups."""
        corrected = self._scorer.corrects_first
        best = self.fit(
            self._groups or min(max(self._starts.count, self._graph.fewest_groups), self._max_groups), corrected
        )
        if hint and not self._control.expired():
            best = max(best, self._best_of([hint], -math.inf), key=lambda option: option.score)
        if self._groups is None and not self._control.expired():
            best = self._climb(self._without_slices(best))
        if self._scorer.degree_corrected is None and corrected and self._graph.side is None:
            best = self._try_plain(best)
        if self._groups or best.structure > -NOISE_MARGIN:
            best = self._without_empty_groups(self._polished(best))
            best = best._replace(run=self._evened(best.run))
        return best

    def settled(self, starts: Iterable[Start]) -> Run:
        """The best of just these `starts`, finished as any other."""
        return self._evened(self._polished(self._best_of(starts, -math.inf)).run)

    def fit(self, groups: int, degree_corrected: bool, near: Scored | None = None, rival: float = -math.inf) -> Scored:
        """The best of several starts with this many `groups`, `degree_corrected` or not.

        Some begin from the fit `near`. Those that cannot reach the log-likelihood `rival` are dropped early.
        """
        fresh, usual = self._starts.fresh(groups, degree_corrected), default_starts(self._graph, groups)
        nearby = self._nearby(near, groups, degree_corrected) if near else []
        if near and nearby:
            count = len(nearby) + (usual // 2 if groups > near.groups else 0)
        elif groups == min(self._starts.count, self._max_groups):  # then the spectrum's first start is nearly sure
            count = (usual + 1) // 2 + self._starts.rival_views
        else:
            count = max(usual, 3 if self._starts.count == 1 else 2) + self._starts.rival_views
        self._control.report(f"fitting {groups} groups", 1 - 0.8 * 0.75 ** len(self._scores))
        return self._best_of(itertools.islice(itertools.chain(nearby, fresh), self._effort.restarts or count), rival)

    def _nearby(self, near: Scored, groups: int, degree_corrected: bool) -> list[Start]:
        drops_correction = near.run.model.degree_corrected and not degree_corrected
        if near.structure <= -NOISE_MARGIN and not drops_correction:
            return []
        starts = list(self._starts.near(near.run, groups, degree_corrected))
        if groups > near.groups and (_is_weak(near) or self._graph.label_count > 1) and self._graph.side is None:
            # Near the threshold, and with labels, the spectrum can miss a group that splitting does not find.
            starts.append(self._starts.even(groups, degree_corrected, near.run.model.modularity))
        if groups < near.groups and _is_weak(near) and self._graph.side is None:
            starts.append(evened(starts[0]))
        return starts

    def _best_of(self, starts: Iterable[Start], rival: float) -> Scored:
        best = None
        for start in starts:
            run = learn(self._graph, start, self._effort.schedule.racing(), rival)
            if best is None or run.log_likelihood > best.log_likelihood:
                best, rival = run, max(rival, run.log_likelihood)
            if self._control.expired():
                break
        assert best is not None
        return self._scored(best)

    def _scored(self, run: Run) -> Scored:
        evidence, key = self._scorer.evidence(run), (run.model.groups, run.model.degree_corrected)
        score = evidence + self._scorer.credit(run.model.degree_corrected)
        if self._groups is None and self._levels_off(run):
            score += self._scorer.levelling(run.likeliest()[0])
        self._scores[key] = max(score, self._scores.get(key, -math.inf))
        return Scored(run, score, self._scorer.structure(run) if self._scorer.explained_by_degrees(run) else evidence)

    def _without_slices(self, best: Scored) -> Scored:
        """Such groups pay only once all of them are gone, so a climb of single steps would keep them."""
        starts = itertools.islice(self._starts.without_slices(best.run), 1) if self._levels_off(best.run) else ()
        return max([best, *(self._best_of([start], -math.inf) for start in starts)], key=lambda option: option.score)

    def _levels_off(self, run: Run) -> bool:
        return run.model.degree_corrected and self._scorer.saturates

    def _climb(self, best: Scored) -> Scored:
        """Move to fewer or more groups while the evidence rises. More groups must also pass the unsettled margin."""
        corrected, directions = best.run.model.degree_corrected, [-1, 1]
        tried = set[tuple[int, int]]()
        while directions and not self._control.expired():
            step = directions.pop(0)
            groups = best.groups + step
            if (groups, step) in tried or not self._graph.fewest_groups <= groups <= self._max_groups:
                continue
            tried.add((groups, step))
            # An Occam factor is below 1, and seldom takes less than a nat for each affinity that a group adds.
            to_beat = best.score + step * self._margin
            floor = to_beat - self._scorer.credit(corrected) + self._scorer.null(corrected)
            floor = -math.inf if self._levels_off(best.run) else floor
            rival = best.run.log_likelihood + self._margin + groups - 1 if step > 0 else floor
            trial = self.fit(groups, corrected, best, rival)
            # A fit that has lost its groups pays no Occam factor, so it must not win by that.
            if trial.score > to_beat and (step < 0 or trial.run.log_likelihood > best.run.log_likelihood):
                # The groups that lost to fewer may only have been mixed up, so they are tried once more from there.
                best, directions = trial, [-1, 1] if step < 0 and _is_weak(trial) else [step]
        return best

    def _try_plain(self, corrected: Scored) -> Scored:
        """Degrees are uneven, but that may be because the groups differ in degree, as a core and a periphery do."""
        degrees, to_beat = self._scorer.degrees, self._for_plain_to_beat(corrected.run)
        fewest = corrected.groups if self._groups or corrected.structure > NOISE_MARGIN else 2
        for groups in range(fewest, min(fewest + 1, self._max_groups) + 1):
            # With many groups and heavy tails, the plain model would need several bands of degree in each.
            if (groups > 8 and degrees.weight_moment > 1.5) or self._control.expired():
                break
            plain = self.fit(groups, False, corrected, to_beat + self._scorer.null(False))
            if self._plain_wins(plain, to_beat):
                return plain if self._groups else self._climb(plain)
        return corrected

    def plain_if_better(self, corrected: Run) -> Run:
        """A `corrected` run, or the plain model of the same groups where that explains the degrees too."""
        plain = self.settled([corrected.as_start(replace(corrected.implied, degree_corrected=False))])
        return plain if self._plain_wins(self._scored(plain), self._for_plain_to_beat(corrected)) else corrected

    def _for_plain_to_beat(self, corrected: Run) -> float:
        """What the degrees gain is a likelihood and no evidence, so this comparison is of likelihoods."""
        degrees = self._scorer.degrees
        return degrees.gain + max(self._scorer.structure(corrected), 0) + DECISIVE + self._margin + degrees.crowding

    def _plain_wins(self, plain: Scored, to_beat: float) -> bool:
        return (
            plain.structure + self._scorer.explained_by_degrees(plain.run) > to_beat and plain.structure > self._margin
        )

    def _without_empty_groups(self, best: Scored) -> Scored:
        """A group that is no node's likeliest is not counted, unless the caller asked for so many."""
        while not self._groups and best.groups > self._graph.side_count and not self._control.overdue():
            favourite = best.run.likeliest()[0]
            if (used := np.bincount(favourite, minlength=best.groups) > 0).all():
                break
            if used.sum() < self._graph.fewest_groups:
                return self._scored(self._scorer.one_group())
            assignment, corrected = (np.cumsum(used) - 1)[favourite], best.run.model.degree_corrected
            start = start_from_groups(self._graph, assignment, int(used.sum()), corrected)
            best = self._polished(self._best_of([start], -math.inf))
        return best

    def _evened(self, run: Run) -> Run:
        """Faint groups fix their sizes and affinities only loosely, and that noise skews the estimated overlap.

        So where equal groups fit as well, but for what the extra parameters would gain by chance, take those.
        """
        if run.model.groups == 1 or run.model.sides is not None:
            return run
        model, even = run.model, run.implied.evened()
        if not NOTICEABLE < distance(model, even) < UNEVEN or not _is_faint(run) or self._control.expired():
            return run
        trial = propagate(self._graph, run.as_start(even), self._effort.schedule)
        spared = parameter_count(self._graph, model.groups) - self._graph.label_count + model.groups
        fits = trial.converged and trial.log_likelihood > run.log_likelihood - spared
        return replace(trial, sweeps=run.sweeps + trial.sweeps) if fits else run

    def _polished(self, best: Scored) -> Scored:
        run, schedule = best.run, self._effort.schedule
        left = min(schedule.max_sweeps - run.sweeps, schedule.max_sweeps if best.structure > -NOISE_MARGIN else 20)
        converged = run.converged and schedule.tolerance >= RACE_TOLERANCE
        if converged or run.stalled or left < 1 or self._control.expired():
            return best._replace(run=replace(run, converged=converged))
        self._control.report("settling", 0.92)
        final = learn(self._graph, run.as_start(), replace(schedule, max_sweeps=left))
        return self._scored(replace(final, sweeps=run.sweeps + final.sweeps))
