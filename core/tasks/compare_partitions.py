"""Score several partitions of one graph under one model, and match their groups."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from core.fitting.learning import Schedule
from core.fitting.meaning import EdgeUse, Meaning, Weights, interpret, with_sides
from core.formats.labellings import as_labelling
from core.formats.objects import as_graph
from core.judging.attempt import Attempt
from core.judging.grouping import check_groups
from core.judging.partitions import Judge
from core.judging.weights import gain_of_weights
from core.kernels.compiled import reproducible
from core.searching.climb import Effort
from core.searching.memory import ladder_memory
from core.searching.score import NOISE_MARGIN
from core.things.arrays import Array, Ints, sums
from core.things.control import Control
from core.things.errors import InputError, LimitError, blame
from core.things.graph import Graph
from core.things.guide import Labelling
from core.things.options import check_choice, check_flags, check_whole
from core.things.scores import UNKNOWN, confusion, matching, score

MAX_PARTITIONS = 16


@dataclass(frozen=True)
class Scored:
    """One partition.

    Attributes
    ----------
    groups, unlabelled_nodes
        How many it has among the scored nodes, and how many nodes of the graph it leaves out.
    modularity
        Newman's, with the weights. Negative ones are left out.
    evidence
        In nats, over one group. It and the next two are None if the time ran out.
    beyond_chance
        Whether no search of a random graph with the same degrees would find as good a partition.
    beyond_chance_if_fixed
        The easier test, which holds only for labels that were made without a look at the edges.
    """

    groups: int
    unlabelled_nodes: int
    modularity: float
    evidence: float | None = None
    beyond_chance: bool | None = None
    beyond_chance_if_fixed: bool | None = None


class Match(NamedTuple):
    """A group of one partition and a group of another, by their labels. One that has no match stands beside None."""

    first: Any
    second: Any
    first_size: int
    second_size: int
    shared: int


@dataclass(frozen=True, eq=False)
class Agreement:
    """Of the partitions at the places `first` and `second`, over the scored nodes.

    Attributes
    ----------
    nmi, ari
        Each is 1 where they are the same.
    matches
        The one-to-one pairing of their groups in which most nodes agree, largest first.
    moved
        The numbers of the nodes that are not in matching groups.
    """

    first: int
    second: int
    nmi: float
    ari: float
    matches: list[Match] = field(repr=False)
    moved: Ints = field(repr=False)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Partitions, side by side.

    Attributes
    ----------
    partitions, agreements
        Each, in the order given, and each pair of them that the time allowed.
    best
        The place of the one with the most evidence. None unless that one is beyond chance.
    scored_nodes
        Those that every partition labels. All figures are of the graph among them.
    degree_corrected, edge_use
        The model.
    ids
        The nodes' names. None if they have only their numbers.
    """

    partitions: list[Scored]
    agreements: list[Agreement]
    best: int | None
    scored_nodes: int
    degree_corrected: bool
    edge_use: EdgeUse = field(repr=False)
    ids: Any = field(repr=False)


def compare_partitions(
    graph: Any,
    partitions: Sequence[Any],
    *,
    degree_corrected: bool | None = None,
    weights: Weights = "auto",
    directed: bool | None = None,
    bipartite: bool | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    control: Control | None = None,
) -> Comparison:
    """How well each partition explains the graph, whether that is beyond chance, and how they differ.

    Parameters
    ----------
    graph, directed, bipartite
        As `as_graph` takes them.
    partitions
        A list of them. Each is a result, perhaps of an older graph, or sets of nodes, or labels in any form.
    degree_corrected, weights
        As for `infer`. By default they are chosen once, for all the partitions.
    seed
        The same graph, options and seed give the same answer.
    time_limit, control
        Seconds after which the last partitions are left unjudged, and a way to hear of progress or to cancel.
    """
    check_choice("weights", weights, Weights)
    check_flags(degree_corrected=degree_corrected)
    check_whole(0, seed=seed)
    control = Control.of_call(control, time_limit)
    graph = as_graph(graph, directed=directed, bipartite=bipartite)
    check_count(partitions)
    given = []
    for place, partition in enumerate(partitions):
        with blame(f"partitions[{place}]"):
            given.append(as_labelling(partition, graph))
    is_scored = scored_nodes(graph, given)
    common = graph.among(is_scored)
    labellings = [Labelling(codes[is_scored], names).without_gaps() for codes, names in given]
    side = with_sides(common, True).side
    for_model = labellings if side is None else [labels.by_side(side) for labels in labellings]

    scored = []
    with reproducible():
        meaning = _one_meaning(common, weights, for_model, control)
        effort = Effort(Schedule.usual(meaning.graph, control.quiet()))
        judge = Judge(Attempt(meaning, effort, np.random.default_rng(seed), ladder_memory(common)), degree_corrected)
        for place, (whole, labels, fitted) in enumerate(zip(given, labellings, for_model, strict=True)):
            control.report(f"judging partition {place + 1} of {len(given)}", 0.1 + 0.8 * place / len(given))
            one = Scored(len(labels.names), int(np.count_nonzero(whole.codes == UNKNOWN)), modularity(common, labels))
            if not control.expired():
                judgement = judge(fitted)
                one = (
                    replace(one, evidence=judgement.evidence)
                    if control.expired()
                    else replace(one, **judgement._asdict())
                )
            scored.append(one)
    pairs = itertools.takewhile(lambda _: not control.overdue(), itertools.combinations(range(len(given)), 2))
    agreements = [_agreement(labellings, *pair, np.flatnonzero(is_scored), control) for pair in pairs]
    best = max(range(len(scored)), key=lambda place: (bool(scored[place].beyond_chance), scored[place].evidence or 0))
    is_shown = scored[best].beyond_chance and not control.cut_short
    model = judge.degree_corrected, meaning.use
    return Comparison(scored, agreements, best if is_shown else None, common.node_count, *model, graph.ids)


def check_count(partitions: Any) -> None:
    """Refuse `partitions` that are no list, or too many."""
    if not isinstance(partitions, list | tuple) or not partitions:
        raise InputError("partitions must be a list of one or more partitions.")
    if len(partitions) > MAX_PARTITIONS:
        raise LimitError(f"There are {len(partitions):,} partitions, past the limit of {MAX_PARTITIONS}.")


def scored_nodes(graph: Graph, labellings: Sequence[Labelling]) -> Array:
    """Whether all the `labellings` label each node of `graph`. Evidence compares only on the same edges."""
    check_groups(graph, None)
    is_scored = np.logical_and.reduce([labels.codes != UNKNOWN for labels in labellings])
    if not (is_scored[graph.source] & is_scored[graph.target]).any():
        advice = " Label both sides. To place one side's nodes from the other's, send `start` to infer."
        raise InputError(
            "partitions: no edge joins two nodes that all of them label, so there is nothing to score."
            + advice * (graph.side is not None)
        )
    return np.asarray(is_scored)


def _one_meaning(graph: Graph, weights: Weights, labellings: Sequence[Labelling], control: Control) -> Meaning:
    """With the weights if they say anything of some partition. Else they would only cost each one parameters."""
    control.report("reading the edges", 0.02)
    meaning = interpret(graph, weights)
    if meaning.use.weights != "used":
        return meaning
    gains = (gain_of_weights(meaning.graph, codes, len(names)) for codes, names in labellings)
    return meaning if any(gain > NOISE_MARGIN for gain in gains) else interpret(graph, "ignore")


def modularity(graph: Graph, labels: Labelling) -> float:
    """Q = Σ_a (w_aa / W − out_a in_a / W²) of the `labels` of `graph` (Newman and Girvan 2004)."""
    weight = np.maximum(graph.edges.weights_or_ones(), 0)
    if not weight.any():
        return 0.0
    shares, groups = weight / weight.max(), len(labels.names)
    shares /= shares.sum()
    senders, receivers = labels.codes[graph.source], labels.codes[graph.target]
    out, into = sums(senders, shares, groups), sums(receivers, shares, groups)
    by_chance = out @ into if graph.directed else (out + into) @ (out + into) / 4
    return float(shares[senders == receivers].sum() - by_chance)


def _agreement(labellings: Sequence[Labelling], first: int, second: int, nodes: Ints, control: Control) -> Agreement:
    control.report("matching the groups", 0.9)
    (ones, names), (others, other_names) = labellings[first], labellings[second]
    table = confusion(ones, others, len(other_names))
    partner, scores = matching(table), score(table, matched=False)
    stays = partner[ones] == others
    sizes, shared = np.bincount(ones).tolist(), np.bincount(ones[stays], minlength=len(names)).tolist()
    other_sizes, other_names = [*np.bincount(others).tolist(), 0], [*other_names, None]
    matches = [
        Match(names[group], other_names[other], sizes[group], other_sizes[other], shared[group])
        for group, other in enumerate(partner.tolist())
    ]
    left = np.setdiff1d(np.arange(table.shape[1]), partner).tolist()
    matches += [Match(None, other_names[other], 0, other_sizes[other], 0) for other in left]
    matches.sort(key=lambda match: -max(match.first_size, match.second_size))
    return Agreement(first, second, scores.nmi, scores.ari, matches, nodes[~stays])
