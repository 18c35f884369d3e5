"""One search of a graph, by the way that suits what the caller gave, with its test against chance."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from core.fitting.learning import Run, distance, learn
from core.fitting.meaning import Meaning
from core.judging.chance import beats_chance
from core.judging.found import Found
from core.judging.grouping import find_groups
from core.judging.shared_noise import stands_out
from core.searching.climb import Effort
from core.searching.fits import fit_of_run
from core.searching.given import AGREES, fit_given, fit_given_guided, fit_given_like, is_own_partition, keeps_promise
from core.searching.guided import Guided
from core.searching.memory import ladder_memory
from core.searching.score import Scorer
from core.searching.search import Finding, Search
from core.searching.starts import Starts
from core.things.arrays import Ints
from core.things.counts import Counts
from core.things.guide import Guide
from core.things.model import Model


@dataclass(frozen=True)
class Attempt:
    """On a graph as `meaning` has it, with this `effort`, these draws of `rng`, and within `max_memory` bytes."""

    meaning: Meaning
    effort: Effort
    rng: np.random.Generator
    max_memory: float

    def blind(
        self, degree_corrected: bool | None, groups: int | None, max_groups: int | None, earlier: Finding | None = None
    ) -> Found:
        """From the edges alone. The options are those of `infer`, and `earlier` is that of `find_groups`."""
        scorer = Scorer(self.meaning.graph, degree_corrected)
        outcome = find_groups(scorer, groups, max_groups, self.effort, self.rng, self.max_memory, earlier)
        return Found(self.meaning, scorer, *outcome)

    def guided(self, guide: Guide, degree_corrected: bool | None, groups: int | None, max_groups: int | None) -> Found:
        """From the labels of `guide`. The options are those of `infer`."""
        graph, schedule = self.meaning.graph, self.effort.schedule
        if guide.start is None:
            _, scorer, blind, structured, _ = self.blind(degree_corrected, groups, max_groups)
            is_of_use = structured or groups or guide.mirrored().groups > (max_groups or graph.node_count)
            level = blind.levels[blind.recommended] if is_of_use else None
            guided, shown = Guided(scorer, self.effort, self.rng, self.max_memory), blind.shown
            finding = guided.around_known(guide, level, groups, max_groups or graph.node_count)
        else:
            scorer, shown = Scorer(graph, degree_corrected), 1
            finding = Guided(scorer, self.effort, self.rng, self.max_memory).from_start(guide)
        fit, witness = finding.levels[0], finding.witness
        if fit.groups == graph.side_count:
            return Found(self.meaning, scorer, finding, False)
        structured = beats_chance(scorer, witness, schedule, self.rng, shown=shown)
        if not structured and guide.start is not None and isinstance(witness, Run):  # it may have groups to spare
            shown = Starts.for_groups(graph, fit.groups, self.rng, schedule.control).count
            structured = shown > graph.side_count and beats_chance(scorer, witness, schedule, self.rng, shown=shown)
        return Found(
            self.meaning,
            scorer,
            finding,
            structured and self.is_beyond_shared_noise(scorer, fit.assignment, fit.counts),
        )

    def is_beyond_shared_noise(self, scorer: Scorer, assignment: Ints, counts: Counts) -> bool:
        """Of an `assignment` with these `counts`, by `scorer`. Groups that it leaves out must not pass for noise."""
        search = Search(scorer, self.effort, self.rng, self.max_memory)
        return stands_out(scorer.graph, assignment, counts) or stands_out(scorer.graph, *search.unlimited())

    def with_model(self, model: Model, learnt: bool, guide: Guide | None) -> Found:
        """With a `model` that is held, or `learnt` further, and perhaps the labels of a `guide`."""
        graph, schedule = self.meaning.graph, self.effort.schedule
        scorer = Scorer(graph, model.degree_corrected)
        if guide and scorer.has_short_cycles and is_own_partition(graph, model, guide):
            found = self.guided(guide, model.degree_corrected, model.groups, None)
            return found if learnt else found.with_levels([replace(found.finding.levels[0], model=model)])
        if guide:
            run, guide = fit_given_guided(graph, model, guide, self.effort, self.rng)
        else:
            run = self._best_under(model, scorer)
        run = learn(graph, run.as_start(), schedule) if learnt else run
        structured = beats_chance(scorer, run, schedule, self.rng, learnt=learnt)
        fit = fit_of_run(scorer, run, schedule.control, keep_order=True)
        fits_model = None if learnt or not structured or schedule.control.cut_short else keeps_promise(scorer, run)
        fit = replace(fit, converged=False) if fits_model is False else fit
        return Found(self.meaning, scorer, Finding([fit], 0, run, guide=guide, fits_model=fits_model), structured)

    def _best_under(self, model: Model, scorer: Scorer) -> Run:
        graph, control = self.meaning.graph, self.effort.schedule.control
        search = Search(scorer, self.effort, deepcopy(self.rng), self.max_memory)  # as one without a model
        run = fit_given(graph, model, self.effort, self.rng)
        if self.effort.restarts == 1 or not model.groups <= np.count_nonzero(self.meaning.linked) / 2:
            return run
        if ladder_memory(graph) > self.max_memory or control.expired() or distance(model, run.implied) < AGREES / 4:
            return run
        if (
            not scorer.has_short_cycles
            or (levels := search.up_to(graph.node_count).levels)[0].groups == graph.side_count
        ):
            return run
        other = fit_given_like(graph, model, levels, self.effort, self.rng)
        return max(run, other, key=lambda option: option.log_likelihood)
