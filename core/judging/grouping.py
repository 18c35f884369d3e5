"""The answer of `infer` and `cluster`: a fit, and how far to trust it."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from core.fitting.meaning import EdgeUse
from core.fitting.partial import with_pins
from core.fitting.weights import typical_weights
from core.judging import verdict
from core.judging.chance import beats_chance
from core.judging.forecast import forecast
from core.judging.found import Found
from core.judging.recovery import Recovery
from core.judging.shared_noise import stands_out
from core.judging.threshold import threshold
from core.judging.verdict import Outcome, Phase, Verdict
from core.judging.weights import have_mattered
from core.searching.climb import Effort
from core.searching.fits import dense_model
from core.searching.ladder import Rung
from core.searching.memory import MOST_DENSE
from core.searching.score import Candidate, Scorer
from core.searching.search import Finding, Search
from core.things.arrays import Array, Floats
from core.things.control import Control
from core.things.edges import MAX_NODES
from core.things.errors import InputError
from core.things.fit import Fit, Memberships, level_above
from core.things.graph import Graph
from core.things.model import MAX_GROUPS, Model, exponent_with_moment
from core.things.scores import estimated_overlap, guessing


@dataclass(frozen=True, eq=False)
class Grouping(Fit):
    """The recommended Fit, judged.

    Attributes
    ----------
    levels
        The natural levels, finest first. This is one of them.
    ids
        The nodes' names, in the order of `assignment`. None if they have only their numbers.
    estimated_overlap
        The overlap that the marginals expect, over all nodes.
    certainty, isolated_nodes
        The mean probability of the nodes that have edges, and how many have none. Those are only guessed.
    detectability
        Whether the groups beat chance.
    edge_use
        What was used of the edges.
    weights_mattered
        Whether the weights say anything of the groups. None if there are none, or the caller asked to ignore them.
    candidates, stopped_at_max_groups
        The models that were tried, and whether the graph may support more groups than were allowed.
    group_labels
        With `start` or `known`: each group's label there, or None for a new group.
    fits_model
        With a model that was held, and groups that beat chance: whether the fit is as good as that model promises.
    recovery
        From `cluster`: how many nodes the best method would misplace.
    """

    levels: list[Fit] = field(repr=False)
    ids: Any = field(repr=False)
    estimated_overlap: float
    certainty: float
    isolated_nodes: int
    detectability: Verdict
    edge_use: EdgeUse
    weights_mattered: bool | None
    candidates: list[Candidate] = field(default_factory=list, repr=False)
    stopped_at_max_groups: bool = False
    group_labels: list[Any] | None = field(default=None, repr=False)
    fits_model: bool | None = field(default=None, repr=False)
    recovery: Recovery | None = None

    def at(self, groups: int) -> Memberships:
        """The view with this many `groups`: a level, or the next finer one with some of its groups joined."""
        level = level_above(self.levels, groups)
        return level.memberships if level.groups == groups else level.memberships.joined(level.coarse(groups))

    def coarser(self, groups: int) -> Floats:
        """The marginals of the view with this many `groups`."""
        return self.at(groups).table()


def check_groups(graph: Graph, groups: int | None) -> None:
    """Refuse a `graph` that has no groups to find, or a number of `groups` that cannot be fitted to it."""
    if not graph.edge_count:
        raise InputError("The graph has no edges between distinct nodes, so there is nothing to find groups from.")
    if groups is None:
        return
    if groups < graph.side_count:
        raise InputError("No group holds both sides of this graph, so ask for at least 2, or set bipartite=false.")
    if groups > graph.node_count:
        raise InputError(
            f"{groups} groups were asked for, but the graph has {graph.node_count:,} nodes. "
            "Ask for no more groups than nodes."
        )
    if groups > MOST_DENSE and groups > (linked := int(np.count_nonzero(graph.degrees.any(axis=1)))):
        raise InputError(f"{groups} groups were asked for, but only {linked:,} nodes have an edge. Ask for fewer.")


def find_groups(
    scorer: Scorer,
    groups: int | None,
    max_groups: int | None,
    effort: Effort,
    rng: np.random.Generator,
    max_memory: float,
    earlier: Finding | None = None,
) -> tuple[Finding, bool]:
    """Search the graph of `scorer` for so many `groups`, or up to `max_groups`, and test what is found against chance.

    Unless `groups` is given, what fails is one group. `effort`, `rng` and `max_memory` are the search's. An `earlier`
    finding has passed the test without the weights, and is only fitted again.
    """
    search, limit = Search(scorer, effort, rng, max_memory), min(max_groups or MAX_NODES, scorer.graph.node_count)
    if earlier:
        return search.refitted(earlier), True
    fewest = scorer.graph.side_count
    check_groups(scorer.graph, 1 if max_groups == 1 else None)
    finding = search.with_groups(groups) if groups else search.up_to(limit)
    finest = finding.levels[0]
    structured = finest.groups > fewest and beats_chance(
        scorer, finding.witness, effort.schedule, rng, shown=finding.shown
    )
    if structured and not stands_out(scorer.graph, finest.assignment, finest.counts):
        # Groups that were not asked for are left over, and would pass for noise.
        structured = bool(groups or finest.groups == limit) and stands_out(scorer.graph, *search.unlimited())
    if groups:
        return finding, structured
    if structured:
        finding = search.with_modules(finding)
    elif finest.groups != fewest:
        finding = search.nothing()
    stopped = finding.levels[0].groups == limit or (
        isinstance(finding.witness, Rung) and finding.witness.groups > limit
    )
    return replace(finding, stopped_at_max_groups=stopped), structured


def describe(found: Found, most: int | None, control: Control, *, learnt: bool = True) -> Grouping:
    """Make an answer of what was found.

    Parameters
    ----------
    found
        The graph, its scores, the fits to it, and whether they beat chance.
    most
        The most groups that the caller allowed.
    control
        Says whether the time ran out.
    learnt
        False if the model was given and held.
    """
    meaning, scorer, finding, structured, _ = found
    graph, corrected = meaning.graph, finding.levels[0].counts.degree_corrected
    moment = scorer.degrees.weight_moment if corrected else 1.0
    exponent = round(exponent_with_moment(moment), 2) if learnt and corrected else None
    fit = finding.levels[finding.recommended]
    # Joining groups keeps the strongest contrasts, which are those that the threshold is about.
    model = fit.model or dense_model(graph, fit.counts.joined(fit.coarse(MAX_GROUPS)))
    model = replace(model, degree_exponent=exponent) if exponent else model
    kesten_stigum, eigenvalues = threshold(model, moment, control)
    levels = [
        replace(
            level,
            model=replace(level.model, degree_exponent=exponent) if level.model and exponent else level.model,
            converged=level.converged and not control.cut_short,
        )
        for level in finding.levels
    ]
    if (pins := found.pins) is not None:  # also of nodes without edges, and of hubs
        levels = [replace(level, memberships=with_pins(level.memberships, pins)) for level in levels]
    if meaning.with_weights is not None:
        weights = typical_weights(meaning.with_weights, [level.assignment for level in levels], graph.directed)
        levels = [replace(level, typical_weights=blocks) for level, blocks in zip(levels, weights, strict=True)]
    fit = levels[finding.recommended]
    linked = found.to_place(meaning.linked)
    certainty = float(fit.probability.mean(dtype=float, where=linked))
    if found.is_continuum:
        outcome = verdict.CONTINUUM
    elif structured:
        outcome = _of_structure(found, fit, linked, certainty, model if kesten_stigum < 1 else None, control)
    elif learnt and not control.cut_short and _has_tried_labels(found, fit):
        outcome = verdict.LABELS_LED_NOWHERE
    elif fit.groups == graph.side_count and most is not None and most < graph.fewest_groups:
        outcome = verdict.NONE_ALLOWED
    else:
        outcome = _why_no_structure(model, kesten_stigum, learnt, control)
    phase, conclusion, explanation = outcome
    gain = -fit.free_energy - scorer.null(corrected) / graph.node_count
    return Grouping(
        **{part.name: getattr(fit, part.name) for part in fields(Fit)},
        levels=levels,
        ids=graph.ids,
        estimated_overlap=_expected_overlap(found, fit) if structured or not learnt else 0.0,
        detectability=Verdict(phase, kesten_stigum, eigenvalues, gain, explanation, conclusion=conclusion),
        certainty=certainty,
        isolated_nodes=graph.node_count - int(np.count_nonzero(meaning.linked)),
        edge_use=meaning.use,
        weights_mattered=have_mattered(found),
        candidates=finding.candidates,
        stopped_at_max_groups=finding.stopped_at_max_groups,
        group_labels=None if finding.guide is None else finding.guide.names,
        fits_model=finding.fits_model,
    )


def _of_structure(
    found: Found, fit: Fit, linked: Array, certainty: float, faint_model: Model | None, control: Control
) -> Outcome:
    """Of groups that beat chance, and what they owe to the labels. `faint_model` is theirs, if it has cλ² < 1."""
    finding = found.finding
    phase, conclusion, explanation = verdict.of_structure(
        certainty, _guessing(fit, linked), fit.stability, fit.converged, finding.fits_model is not False
    )
    if finding.guide and faint_model and fit.model and not found.scorer.has_short_cycles:
        phase = _phase_without_labels(faint_model, _expected_overlap(found, fit), control)
        explanation += verdict.ONLY_WITH_LABELS.get(phase, "")
    return Outcome(phase, conclusion, explanation + verdict.RESTS_ON_KNOWN * finding.rests_on_known)


def _has_tried_labels(found: Found, fit: Fit) -> bool:
    """One known class that stays the only group is what a blind search gives."""
    guide = found.finding.guide
    return guide is not None and (fit.groups > found.meaning.graph.side_count or guide.start is not None)


def _expected_overlap(found: Found, fit: Fit) -> float:
    if found.pins is None:
        return estimated_overlap(fit.expected_accuracy, fit.guessing)
    free = found.to_place(np.ones(len(found.pins), bool))
    return estimated_overlap(float(fit.probability.mean(dtype=float, where=free)), _guessing(fit, free))


def _phase_without_labels(model: Model, overlap: float, control: Control) -> Phase:
    """Who could reach half of this overlap. A learnt model's degrees differ a little, which makes any one easy."""
    theory = control.in_time(lambda: forecast(model, None, 0, control.quiet()))
    if not theory or theory.predicted_overlap > overlap / 2:
        return "easy"
    return "hard" if theory.best_overlap > overlap / 2 else "undetectable"


def _guessing(fit: Fit, linked: Array) -> float:
    """The accuracy of guessing, among the `linked` nodes. A model's groups of low degree hold more of the others."""
    if linked.all():
        return fit.guessing
    if fit.memberships.candidates is not None:
        sizes = np.bincount(fit.assignment[linked], minlength=fit.groups)
        return guessing(sizes / sizes.sum(), fit.counts.sides)
    sizes = fit.shares * len(linked) - fit.memberships.probabilities[~linked].sum(axis=0, dtype=float)
    return guessing(sizes / sizes.sum(), fit.counts.sides)


def _why_no_structure(model: Model, kesten_stigum: float, learnt: bool, control: Control) -> Outcome:
    if control.cut_short:
        return verdict.OUT_OF_TIME
    if model.groups == len(model.on_side):
        return verdict.NO_GROUPS if model.sides is None else verdict.SIDES_ALONE
    if learnt:
        return verdict.LEARNT_FROM_NOISE
    if kesten_stigum > 1:
        return verdict.UNSUITED_MODEL
    outcomes = {"hard": verdict.HARD_MODEL, "undetectable": verdict.FAINT_MODEL, "easy": verdict.UNSUITED_MODEL}
    theory = control.in_time(lambda: forecast(model, None, 0, control.quiet()))
    return outcomes[theory.phase] if theory else verdict.OUT_OF_TIME
