"""Predict missing links, and find the links that look wrong."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from core.fitting.meaning import Weights, check_use
from core.formats.objects import as_graph
from core.formats.pairs import as_pairs
from core.kernels.compiled import reproducible
from core.searching.memory import ladder_memory, weights_memory
from core.tasks.links.blend import Blend, chance
from core.tasks.links.check import FEWEST_CHECKED, Check, check
from core.tasks.links.folds import Fold, fold_count, hide
from core.tasks.links.search import Ranked, missing_links, suspicious_links
from core.tasks.links.ties import MOST_LABELS, Pairs, Ties
from core.things.arrays import Array, Floats, Ints
from core.things.control import Control
from core.things.errors import InputError, LimitError, blame
from core.things.graph import Graph
from core.things.options import check_choice, check_positive, check_whole

Conclusion = Literal["predictable", "degrees_only", "unknown"]
DEFAULT_TOP, MOST_TOP = 100, 100_000
BLOCKS_SHARE = 0.4  # of a time limit, for the block models
FIRST_STEPS = 20  # a layout and the first groups take about so many times as long as a list of neighbours
_LEARNING_MEMORY = 200 << 20  # scikit-learn, the examples and the batches


@dataclass(frozen=True)
class Link:
    """Two nodes by their ids, and their score."""

    source: Any
    target: Any
    score: float


@dataclass(frozen=True, eq=False)
class Prediction:
    """A score is the chance that a pair is a missing link, if a tenth of all links are missing at random.

    Attributes
    ----------
    missing
        The absent pairs with the highest scores, the best first.
    suspicious
        The links with the lowest scores, the worst first. A link is scored as if it were absent.
    scores, linked
        For each of the `pairs` that were given, its score, and whether it is a link. None without them.
    estimated_auc, estimated_auc_interval
        The chance that a missing link scores above a random absent pair, and its 95% interval. Measured on hidden
        links, and None if they are too few.
    degree_auc
        The same for the product of the degrees.
    conclusion, explanation
        Whether links can be predicted beyond what the degrees say, as a word and in sentences.
    converged
        False if the time limit cut the work short.
    """

    missing: list[Link] = field(repr=False)
    suspicious: list[Link] = field(repr=False)
    scores: Floats | None = field(repr=False)
    linked: Array | None = field(repr=False)
    estimated_auc: float | None
    estimated_auc_interval: tuple[float, float] | None
    degree_auc: float | None
    conclusion: Conclusion
    explanation: str
    notes: list[str]
    converged: bool


def links(
    graph: Any,
    pairs: Any = None,
    top: int = DEFAULT_TOP,
    *,
    weights: Weights = "auto",
    directed: bool | None = None,
    bipartite: bool | None = None,
    max_memory: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    control: Control | None = None,
) -> Prediction:
    """Score pairs of nodes by a blend of block models, common neighbours and walks, which is learnt on hidden links.

    Parameters
    ----------
    graph, directed, bipartite
        As `as_graph` takes them.
    pairs
        Pairs of node ids to score, linked or not: a list, an m × 2 array or a data frame.
    top
        How many missing links to find, and how many suspicious ones.
    weights
        As in `infer`. "ignore" keeps only their signs.
    max_memory
        Bytes. A graph that needs more is refused.
    seed
        The same graph, options and seed give the same answer.
    time_limit, control
        Seconds after which the best answer so far is given, and a way to hear of progress or to cancel.
    """
    check_choice("weights", weights, Weights)
    check_whole(0, top=top, seed=seed)
    check_positive(max_memory=max_memory)
    control = Control.of_call(control, time_limit)
    graph = as_graph(graph, directed=directed, bipartite=bipartite)
    with blame("pairs"):
        ends = None if pairs is None else as_pairs(pairs, graph)
    top = DEFAULT_TOP if top is None else top
    check_request(graph, top, weights)
    if max_memory and (needed := links_memory(graph, 0 if ends is None else len(ends), top, weights)) > max_memory:
        raise LimitError(f"This takes up to {needed:,} bytes, past max_memory. Raise it, or send a smaller graph.")
    return predict(graph, ends, top, weights, seed or 0, time_limit, control)


def check_request(graph: Graph, top: int, weights: Weights) -> None:
    """Refuse a `graph`, a `top` or `weights` that cannot be served."""
    check_use(graph, weights)
    if not graph.edge_count:
        raise InputError("The graph has no edge between two nodes, so there is nothing to predict links from.")
    if top > MOST_TOP:
        raise LimitError(f"top={top} is past the limit of {MOST_TOP:,}. To score more pairs, send them as `pairs`.")


def links_memory(graph: Graph, pair_count: int, top: int, weights: Weights) -> int:
    """A bound on the peak bytes for `graph` with its `weights`, so many pairs as `pair_count`, and this `top`."""
    layers = 2 * (graph.weight is not None) + (graph.label is not None) + graph.directed
    own = (40 + 40 * layers) * graph.edge_count + (100 + 16 * MOST_LABELS * bool(layers)) * graph.node_count
    return (
        ladder_memory(graph) + weights_memory(graph, weights) + own + 150 * pair_count + 3000 * top + _LEARNING_MEMORY
    )


def predict(
    graph: Graph, ends: Ints | None, top: int, weights: Weights, seed: int, time_limit: float | None, control: Control
) -> Prediction:
    """As `links`, for a request that is checked: `graph`, `top`, `weights`, `seed`, `time_limit` and `control`.

    `ends` has a row of two node numbers for each pair.
    """
    if graph.weight is not None and not graph.weight.all():  # stored format 1 holds edges of weight zero
        graph = graph.with_edges(graph.edges, graph.edge_labels, graph.directed)
    ties, rng = Ties(graph, weighted=weights != "ignore"), np.random.default_rng(seed)
    ladder = _time_for_blocks(ties, time_limit, control)
    scores, linked, notes = None, None, list[str]()
    with reproducible():
        folds = _folds(ties, weights, seed, ladder, control)
        control.report("learning from hidden links", 0.5)
        blend = Blend.learnt(ties, seed, folds, control)
        control.report("checking on hidden links", 0.6)
        checked, is_late = check(blend, folds, rng, control), control.cut_short or ladder.cut_short
        if ends is not None:
            control.report("scoring the pairs", 0.65)
            scores, linked, notes = _scored(blend, Pairs.of(*ends.T), control)
        control.report("looking for missing links", 0.7)
        missing = _named(graph, missing_links(blend, top, rng, control)) if top else []
        control.report("looking for suspicious links", 0.85)
        suspicious = _named(graph, suspicious_links(blend, top, control)) if top else []
    if cut_short := control.cut_short or ladder.cut_short:
        notes.append("The time limit cut the work short, so some scores are rougher, and the lists may miss pairs.")
    conclusion, explanation = _verdict(checked, blend, is_late)
    return Prediction(
        missing,
        suspicious,
        scores,
        linked,
        estimated_auc=checked.auc if checked else None,
        estimated_auc_interval=checked.interval if checked else None,
        degree_auc=checked.degree_auc if checked else None,
        conclusion=conclusion,
        explanation=explanation,
        notes=notes,
        converged=not cut_short,
    )


def _time_for_blocks(ties: Ties, time_limit: float | None, control: Control) -> Control:
    """A share of the time. None at all if the first steps, which cannot be cut short, would take longer than that."""
    control.report("listing neighbours", 0.02)
    start = time.monotonic()
    _ = ties.neighbours
    first_steps = FIRST_STEPS * (time.monotonic() - start)
    if time_limit is None:
        return control.quiet()
    share = BLOCKS_SHARE * time_limit
    return Control(0) if first_steps > share else Control.of_call(control.quiet(), share)


def _folds(ties: Ties, weights: Weights, seed: int, ladder: Control, control: Control) -> list[Fold]:
    folds, count = list[Fold](), fold_count(ties)
    for tenth in range(count):
        control.report("hiding a tenth of the links", 0.05 + 0.45 * tenth / count)
        if control.expired() or (folds and ladder.expired()):
            break
        if (fold := hide(ties, tenth, weights, seed, ladder, control)) is None:
            break
        folds.append(fold)
    return folds


def _scored(blend: Blend, pairs: Pairs, control: Control) -> tuple[Floats, Array, list[str]]:
    """Each pair's score, whether it is a link, and notes on those that the blend did not score."""
    ties, scores = blend.ties, np.zeros(pairs.size)
    can_link = ties.can_link(pairs)
    possible, notes = ties.oriented(pairs.at(can_link)), list[str]()
    in_time = blend.log_odds(possible, control)
    scores[can_link] = chance(np.r_[in_time, blend.by_degrees(possible.at(slice(len(in_time), None)))])
    if count := pairs.size - possible.size:
        kind = "a node to itself" if ties.graph.side is None else "nodes of one side"
        if ties.sending_side is not None:
            kind += ", or run against the direction of every link"
        notes.append(f"{count:,} of the pairs join {kind}, and so have the score 0.")
    if count := possible.size - len(in_time):
        notes.append(f"For lack of time, the last {count:,} pairs were scored by their degrees alone.")
    return scores, ties.has(pairs), notes


def _named(graph: Graph, ranked: Ranked) -> list[Link]:
    def ids(nodes: Ints) -> list[Any]:
        if graph.ids is None:
            return list(nodes.tolist())
        return [graph.ids[node] for node in nodes.tolist()]

    return list(map(Link, *map(ids, ranked.pairs), chance(ranked.values).tolist()))


def _verdict(checked: Check | None, blend: Blend, is_late: bool) -> tuple[Conclusion, str]:
    if checked is None:
        reason = "the time limit came before the check" if is_late else _why_unchecked(blend.ties)
        guess = "" if blend.trees else " The scores are a plain guess from degrees and short walks."
        return "unknown", f"It cannot be known how good these predictions are: {reason}.{guess}"
    figures = (
        f"Judging by {checked.links:,} hidden links, a missing link scores above a random absent pair "
        f"{checked.auc:.1%} of the time. "
        f"By the product of the degrees it is {checked.degree_auc:.1%}."
    )
    if checked.beyond_degrees:
        return "predictable", figures
    if is_late:  # a block model that was cut short misses faint groups
        return "unknown", f"The time was too short to know whether more than the degrees predicts links. {figures}"
    if checked.beyond_degrees is None:
        return "unknown", f"The graph is too small to know whether more than its degrees predicts links. {figures}"
    return "degrees_only", (
        f"This graph's links cannot be predicted beyond what its nodes' degrees say, as in a random graph. {figures}"
    )


def _why_unchecked(ties: Ties) -> str:
    if ties.links.size >= FEWEST_CHECKED and 2 * ties.links.size >= ties.pair_count:
        return "the graph has too few absent pairs to check on"
    if ties.links.size >= FEWEST_CHECKED and ties.is_only_link(ties.links).any():
        return "the graph has too few links to check on, since a node's only link cannot be used"
    return "the graph has too few links to check on"
