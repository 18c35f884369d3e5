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
from core.searching.ladder import Rung
from core.searching.memory import ladder_memory
from core.searching.score import NOISE_MARGIN, Scorer
from core.searching.search import Finding, Search
from core.searching.starts import Starts
from core.things.arrays import Ints
from core.things.counts import Counts
from core.things.guide import Guide
from core.things.model import Model
from core.things.scores import UNKNOWN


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
        graph = self.meaning.graph
        blind = self.blind(degree_corrected, groups, max_groups) if guide.start is None else None
        scorer = blind.scorer if blind else Scorer(graph, degree_corrected)
        guided = Guided(scorer, self.effort, self.rng, self.max_memory)
        if blind:
            most = max_groups or graph.node_count
            is_of_use = blind.structured or groups or guide.mirrored().groups > most
            level = blind.finding.levels[blind.finding.recommended] if is_of_use else None
            finding = guided.around_known(guide, level, groups, most)
        else:
            finding = guided.from_start(guide)
        fit = finding.levels[0]
        structured = fit.groups > graph.side_count and self._beats_chance(scorer, finding.witness)
        structured = structured and self.is_beyond_shared_noise(scorer, fit.assignment, fit.counts)
        return self._doubting_known(Found(self.meaning, scorer, finding, structured), blind)

    def _beats_chance(self, scorer: Scorer, witness: Run | Rung) -> bool:
        """Of a fit that no spectrum has seen. The margin is smaller for the groups that one shows."""
        graph, schedule = scorer.graph, self.effort.schedule
        if beats_chance(scorer, witness, schedule, self.rng):
            return True
        if not isinstance(witness, Run) or scorer.gain(witness) <= 0:
            return False
        shown = Starts.for_groups(graph, witness.model.groups, self.rng, schedule.control).count
        return shown > graph.side_count and beats_chance(scorer, witness, schedule, self.rng, shown=shown)

    def _doubting_known(self, found: Found, blind: Found | None = None) -> Found:
        """Known nodes do not pay for their naming. So labels that were fitted to the edges would pass in any graph."""
        guide, fit = found.finding.guide, found.finding.levels[0]
        if not found.structured or guide is None or guide.known is None:
            return found
        naming = -np.log(fit.shares[guide.known[guide.known != UNKNOWN]] + 1e-12).sum()
        if fit.evidence - naming > NOISE_MARGIN or (blind or self.blind(None, None, None)).structured:
            return found
        return found._replace(structured=not guide.is_fitted, finding=replace(found.finding, rests_on_known=True))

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
        if not structured and scorer.structure(run) > 0:  # what would pass if it were learnt now passes if it is given
            structured = self._beats_chance(scorer, run)
        fit = fit_of_run(scorer, run, schedule.control, keep_order=True)
        fits_model = None if learnt or not structured or schedule.control.cut_short else keeps_promise(scorer, run)
        fit = replace(fit, converged=False) if fits_model is False else fit
        finding = Finding([fit], 0, run, guide=guide, fits_model=fits_model)
        return self._doubting_known(Found(self.meaning, scorer, finding, structured))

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
        other = control.in_time(lambda: fit_given_like(graph, model, levels, self.effort, self.rng)) or run
        return max(run, other, key=lambda option: option.log_likelihood)
