"""The search for many groups beside graph-tool, Leiden and Infomap. Only Cavity pays for HTTP."""

import random
import statistics

import igraph
import numpy as np

from benchmarks.graph_tool_peer import minimize_blockmodel_dl
from benchmarks.harness import HAS_PUBLISHED, LEFT_OUT, column, duration, peak_of_job, serving, store, timed, timed_job
from core.api import ReadOptions, infer, read_network
from core.searching.memory import search_memory
from tests.families import cliques, clouds, many_groups, nested
from tests.graphs import edges_of
from tests.reference import CHOSEN_ON, HELD_OUT, data_file, labelled_graph
from tests.scores import ari, description_length, nmi

# Every published graph of 25,000 edges or more.
LARGE = (
    "senate-cosponsor",
    "actor",
    "mouse-brain",
    "minesweeper",
    "internet-as",
    "facebook-pages",
    "github",
    "internet-routers",
)
SLOW_PEERS_UP_TO = 100_000  # nodes
PATIENCE = 600  # seconds for graph-tool


def _leiden(graph, repeats=5):
    linked = igraph.Graph(graph.node_count, edges_of(graph))
    random.seed(0)  # igraph draws from it
    return timed(lambda: np.array(linked.community_leiden("modularity", n_iterations=2).membership), repeats)


def _infomap(graph):
    linked = igraph.Graph(graph.node_count, edges_of(graph))
    return timed(lambda: np.array(linked.community_infomap(trials=1).membership), 1)


def real_speed():
    """The fit is the flat model's description length at Cavity's best level, over graph-tool's."""
    if not HAS_PUBLISHED:
        yield LEFT_OUT
        return
    ratios = {"in Leiden's": [], "graph-tool's in Cavity's": [], "fit": []}
    with serving() as server:
        for name in LARGE:
            graph = read_network(data_file(name, "edges").read_bytes(), ReadOptions(False, weight="none")).graph
            stored = store(server.http, edges_of(graph), np.zeros(graph.node_count, int))
            (seconds, job), leiden = timed_job(server.http, "infer", graph=stored), _leiden(graph)[0]
            counts = [level["groups"] for level in job["result"]["levels"]]
            row = {
                "graph": name,
                "levels": ", ".join(f"**{k}**" if k == job["result"]["groups"] else str(k) for k in counts),
            }
            row |= {"Cavity": duration(seconds), "Leiden": duration(leiden), "Infomap": "–", "graph-tool": "–"}
            figures = {"in Leiden's": seconds / leiden}
            if graph.node_count <= SLOW_PEERS_UP_TO:
                row["Infomap"] = duration(_infomap(graph)[0])
                if peer := minimize_blockmodel_dl(edges_of(graph), graph.node_count, patience=PATIENCE):
                    best = min(description_length(graph, column(server.http, job, groups=k)) for k in counts)
                    row["graph-tool"] = duration(peer[0])
                    figures |= {
                        "graph-tool's in Cavity's": peer[0] / seconds,
                        "fit": best / description_length(graph, peer[1]),
                    }
            for ratio, value in figures.items():
                ratios[ratio].append(value)
            yield row | {ratio: _ratio(ratio, figures.get(ratio)) for ratio in ratios}
    means = {
        ratio: _ratio(ratio, statistics.geometric_mean(values) if values else None) for ratio, values in ratios.items()
    }
    yield dict.fromkeys(row, "") | {"graph": "geometric mean"} | means


def _ratio(name, value):
    return "–" if value is None else f"{value:.4f}" if name == "fit" else f"{value:.1f}"


def recommended():
    """NMI / ARI with the published labels: means over three seeds, by calls to the mathematics."""
    if not HAS_PUBLISHED:
        yield LEFT_OUT
        return

    def row(name, groups, figures):
        own_nmi, own_ari, best, leiden_nmi, leiden_ari = figures
        cells = {"recommended": f"{own_nmi:.3f} / {own_ari:.3f}", "best level's ARI": f"{best:.3f}"}
        return {"graph": name, "groups": groups} | cells | {"Leiden": f"{leiden_nmi:.3f} / {leiden_ari:.3f}"}

    halves = []
    for half, names in {"chosen on": CHOSEN_ON, "held out": HELD_OUT}.items():
        figures = []
        for name in names:
            graph, truth = labelled_graph(name)

            def scores(groups, truth=truth):
                return [score(truth[truth >= 0], groups[truth >= 0]) for score in (nmi, ari)]

            runs = [infer(graph, seed=seed) for seed in range(3)]
            own = [[*scores(run.assignment), max(scores(level.assignment)[1] for level in run.levels)] for run in runs]
            figures.append([*np.mean(own, axis=0), *scores(_leiden(graph, 1)[1])])
            yield row(name, runs[0].groups, figures[-1])
        halves.append(np.mean(figures, axis=0))
        yield row(f"**{half}**", "", halves[-1])
    yield row("**all twelve**", "", np.mean(halves, axis=0))


def families():
    graphs = {
        "a ring of 30 five-cliques": cliques(30, 5, ring=True),
        "20 five-cliques apart": cliques(20, 5, ring=False),
        "the nearest neighbours of 8 clouds": clouds(5000, 8, 7),
        "4 groups of 5 subgroups": nested(4, 5, 60, 7),
    }
    for name, (graph, truth) in graphs.items():
        found = infer(graph)
        levels = ", ".join(
            f"**{level.groups}**" if level.groups == found.groups else str(level.groups) for level in found.levels
        )
        yield {"graph": name, "levels": levels, "NMI": f"{nmi(truth, found.assignment):.3f}"}


def thousands():
    with serving() as server:
        for nodes in (80_000, 1_000_000):
            graph, truth = many_groups(nodes, 7)
            seconds, job, peak = peak_of_job(server, "infer", graph=store(server.http, edges_of(graph), truth))
            runs = {"Cavity": (seconds, column(server.http, job)), "Leiden": _leiden(graph, 1)}
            runs["Infomap"] = _infomap(graph) if nodes <= SLOW_PEERS_UP_TO else None
            row = {"time, NMI (groups)": f"{nodes:,} nodes in {truth.max() + 1:,} groups"}
            for tool, run in runs.items():
                row[tool] = f"{duration(run[0])}, {nmi(truth, run[1]):.4f} ({run[1].max() + 1:,})" if run else "–"
            bound = search_memory(graph, None, None, 4 << 30)
            yield row | {
                "Cavity's peak, and its bound at a limit of 4 GiB": f"{peak / 1e6:,.0f} MB, {bound / 1e6:,.0f} MB"
            }


PARTS = (real_speed, recommended, families, thousands)
