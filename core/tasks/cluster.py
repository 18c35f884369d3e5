"""Instance-adaptive clustering (Ariu, Proutiere and Yun 2025): a spectral partition, refined by likelihood."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from core.fitting.learning import RACE_SWEEPS, RACE_TOLERANCE, Run, Schedule, learn, linked_ends, propagate
from core.fitting.meaning import Meaning, Weights, affordable_groups
from core.fitting.partition import Partition
from core.fitting.spectrum import Embedding, View, embed
from core.formats.objects import as_graph
from core.judging.chance import beats_chance, lead_over_chance
from core.judging.doubt import judged_beside_rivals
from core.judging.found import Found, with_hubs_heard
from core.judging.grouping import Grouping, check_groups, describe, find_groups
from core.judging.recovery import recovery
from core.judging.weights import search_with_weights
from core.kernels.compiled import reproducible
from core.searching.climb import Effort, default_starts
from core.searching.fits import fit_of_run
from core.searching.memory import FEW_GROUPS, MOST_DENSE, most_dense_groups, weights_memory
from core.searching.score import Candidate, Scorer
from core.searching.search import Finding
from core.things.control import Control
from core.things.errors import InputError, LimitError
from core.things.graph import Graph
from core.things.model import MAX_GROUPS
from core.things.options import check_choice, check_whole

Method = Literal["iac", "spectral"]
LAST_SWEEPS = 20


def cluster(
    graph: Any,
    groups: int | None = None,
    *,
    max_groups: int | None = None,
    method: Method = "iac",
    weights: Weights = "auto",
    directed: bool | None = None,
    bipartite: bool | None = None,
    max_memory: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    control: Control | None = None,
) -> Grouping:
    """Cluster a graph, with or without edge labels, by the method of Ariu, Proutiere and Yun (2025).

    A graph with hubs, short cycles, two sides or many groups is not of that method's kind, and gets the search of
    `infer`. So do weights that matter.

    Parameters
    ----------
    graph, directed, bipartite
        As `as_graph` takes them.
    groups, max_groups
        The number of groups, or the most that the spectrum and the likelihood may choose.
    method
        "spectral" stops before the refinement.
    weights
        As `infer` takes them.
    max_memory
        Bytes that the search keeps to where it has the choice.
    seed
        The same graph, options and seed give the same answer.
    time_limit, control
        Seconds after which the best answer so far is given, and a way to hear of progress or to cancel.
    """
    check_choice("method", method, Method)
    check_choice("weights", weights, Weights)
    check_whole(1, groups=groups, max_groups=max_groups)
    check_whole(0, seed=seed)
    control, graph = Control.of_call(control, time_limit), as_graph(graph, directed=directed, bipartite=bipartite)
    memory = (max_memory or math.inf) - weights_memory(graph, weights)

    def search(meaning: Meaning, earlier: Finding | None = None, turn: int = 0) -> Found:
        used, rng = meaning.graph, np.random.default_rng([seed, 0, turn])
        if method == "spectral":
            check_spectral(used, groups)
        check_groups(used, groups)
        scorer, effort = Scorer(used, None), Effort(Schedule.usual(used, control))
        by_iac = _by_iac(used, groups, max_groups, method, rng, control, memory)
        return Found(meaning, scorer, *by_iac or find_groups(scorer, groups, max_groups, effort, rng, memory, earlier))

    with reproducible():
        found = search_with_weights(graph, weights, None, search, control)
        found = judged_beside_rivals(found, search, groups, Effort(Schedule.usual(found.meaning.graph, control)), seed)
        grouping = describe(with_hubs_heard(found), groups or max_groups, control)
    recovered = recovery(grouping.model, graph.node_count, control) if grouping.model else None
    return replace(grouping, recovery=recovered, converged=grouping.converged and not control.cut_short)


def check_spectral(graph: Graph, groups: int | None) -> None:
    """Refuse a `graph` that the spectral stage cannot take, or more `groups` than it can find there."""
    if graph.side is not None:
        raise InputError("method=spectral does not keep two sides apart. Leave `method` out, or set bipartite=false.")
    if groups and groups > (limit := min(MAX_GROUPS, affordable_groups(graph))):
        raise LimitError(f"method=spectral finds at most {limit} groups in this graph. Leave `method` out.")


def _by_iac(
    graph: Graph,
    groups: int | None,
    max_groups: int | None,
    method: Method,
    rng: np.random.Generator,
    control: Control,
    max_memory: float,
) -> tuple[Finding, bool] | None:
    """What the paper's method finds, and whether it beats chance. None where the graph is not of its kind.

    It suits a few groups whose members are alike in degree. Elsewhere it would sort the nodes by degree.
    """
    scorer, must = Scorer(graph, degree_corrected=False), method == "spectral"
    most = min(
        most_dense_groups(graph, max_memory),
        graph.node_count,
        MOST_DENSE if must or not scorer.degrees.uneven else FEW_GROUPS,
    )
    if not must and (graph.side is not None or graph.weight_classes):
        return None
    if not must and ((groups or 1) > most or (not graph.dense and (scorer.degrees.uneven or scorer.has_short_cycles))):
        return None
    limit = groups or min(max_groups or most, most)
    control.report("looking at the spectrum", 0.05)
    views = [View(scored=True), View()] if graph.weight_classes else [View()]
    embeddings = (embed(graph, groups or 1, limit, rng, control, view=view, trim=_trimmed(graph)) for view in views)
    embedding = max(embeddings, key=lambda one: one.count)
    if not must and not groups and limit != max_groups and embedding.count > 0.75 * limit:
        return None
    counts, tried = [groups] if groups else _counts_near(embedding.count, limit), []
    for index, count in enumerate(counts):
        control.report(f"fitting {count} groups", 0.4 + 0.5 * index / len(counts))
        tried.append(_best_partition(graph, embedding, count, method, rng, control))
        if control.expired():
            break
    best, run, structured = _checked(scorer, tried, embedding.count, method, rng, control)
    if not structured and groups is None:
        best = _best_partition(graph, embedding, 1, method, rng, control)
        run = best.as_run()
    if not must and scorer.degrees.uneven_within(run.likeliest()[0]):
        return None
    fit = fit_of_run(scorer, run, control, assignment=best.assignment if must else None)
    candidates = [Candidate(partition.groups, False, partition.score - scorer.null(False)) for partition in tried]
    return Finding([fit], 0, run, embedding.count, candidates, groups is None and best.groups == limit), structured


def _trimmed(graph: Graph) -> int:
    """⌊n exp(−n p̃)⌋ nodes of highest degree, as in the paper, but at most one in a thousand: the spectral
    routine already weighs hubs down, and in a sparse graph they carry most of what there is to know."""
    return int(graph.node_count * min(math.exp(-linked_ends(graph) / graph.node_count), 1e-3))


def _counts_near(shown: int, limit: int) -> list[int]:
    """The completed likelihood cannot tell faint groups from none, so only the spectrum says "one"."""
    shown = min(shown, limit)
    return [1] if shown <= 1 else list(range(max(shown - 1, 2), min(shown + 1, limit) + 1))


def _checked(
    scorer: Scorer, tried: list[Partition], shown: int, method: Method, rng: np.random.Generator, control: Control
) -> tuple[Partition, Run, bool]:
    """The partition to answer with, its fit, and whether that beats chance.

    The completed likelihood misses faint groups, and chance can lift the spectrum. Where either may have
    happened, EM decides.
    """
    best, schedule = max(tried, key=lambda partition: partition.score), Schedule(RACE_TOLERANCE, RACE_SWEEPS, control)
    run = _last_run(best, method, control)
    if min(best.groups, shown) < 2:
        return best, run, False
    undercounted = best.groups < shown <= tried[-1].groups
    if not undercounted and beats_chance(scorer, run, schedule, rng, shown=shown):
        return best, run, True
    if control.expired():
        return best, run, beats_chance(scorer, run, schedule, rng, shown=shown)
    doubted = [best, *(partition for partition in tried if best.groups < partition.groups == shown)]
    runs = ((learn(scorer.graph, partition.as_start(), schedule), partition) for partition in doubted)
    learnt, winner = max(runs, key=lambda pair: lead_over_chance(scorer, pair[0], shown))
    structured = beats_chance(scorer, learnt, schedule, rng, shown=shown)
    if structured and method == "iac":
        return winner, learnt, True
    return winner, run if winner is best else _last_run(winner, method, control), structured


def _last_run(partition: Partition, method: Method, control: Control) -> Run:
    """With few neighbours, an ambiguous node confirms itself through them. Cavity messages leave that echo out."""
    if method == "spectral" or partition.groups == 1 or partition.graph.dense:
        return partition.as_run()
    run = propagate(partition.graph, partition.as_start(), Schedule(3 * RACE_TOLERANCE, LAST_SWEEPS, control))
    return replace(run, model=run.implied, sweeps=partition.rounds + run.sweeps)


def _best_partition(
    graph: Graph, embedding: Embedding, groups: int, method: Method, rng: np.random.Generator, control: Control
) -> Partition:
    """k-means can miss, so small graphs get several tries."""
    if groups == 1:
        return Partition(graph, np.zeros(graph.node_count, np.int32), 1)
    best = None
    for turn in range(default_starts(graph, groups)):
        dimensions = int(rng.integers(min(2, groups), max(groups, embedding.count) + 1)) if turn else None
        partition = Partition(graph, embedding.cluster(groups, rng, dimensions), groups)
        partition = partition.refined(control) if method == "iac" else partition
        best = partition if best is None or partition.score > best.score else best
        if control.expired():
            break
    assert best is not None
    return best
