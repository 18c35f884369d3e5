"""The reference material beside the checkout: published graphs, and planted graphs that owe nothing to Cavity."""

import functools
import importlib.util
import os
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import roc_auc_score

from core.api import Model, infer
from core.formats.network import read_network
from core.formats.node_table import labels_from_table, read_node_table
from core.formats.options import Limits, ReadOptions
from tests.graphs import blocks, karate
from tests.scores import nmi

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("REFERENCE_DIR", ROOT.parent / "shared"))
# The rule for the recommended level was chosen on the first six.
CHOSEN_ON = ("polbooks", "polblogs", "citeseer", "wiki", "yeast-ppi", "github")
HELD_OUT = ("football", "cora", "facebook-pages", "fb100-caltech", "internet-as", "digits-neighbours")
LABELLED = ("karate", "polbooks", "football", "adjnoun", "polblogs", "graph-challenge-1k", "cora", "citeseer")
# Overlap, estimated overlap and free energy with the true model, by the program of Decelle et al.
CASE_VALUES = {"A": (0.6628, 0.6639, -0.169778), "B": (0.7092, 0.7128, -14.2527), "C": (0.9639, 0.9644, -8.22292)}


# Sizes and edge probabilities, from Ariu, Proutiere and Yun (2025).
IAC_MODELS = {
    1: ([250] * 10, blocks(10, 0.48, 0.32)),
    2: ([200, 400, 600, 800], np.array([[50, 29, 35, 25], [29, 45, 25, 30], [35, 25, 50, 35], [25, 30, 35, 45]]) / 100),
    3: ([400] * 10, blocks(10, 0.032, 0.005)),
    4: ([300] * 4, np.array([[32, 5, 8, 5], [5, 28, 5, 8], [8, 5, 32, 5], [5, 8, 5, 28]]) / 1000),
}


HEAVY_DIRECTED = {"directed": True, "degree_corrected": True, "degree_exponent": 2.2}
VARIED_MODELS = {
    "three groups": Model.symmetric(3, 6, 0.2),
    "eight groups": Model.symmetric(8, 12, 0.12),
    "disassortative": Model.planted(2, 1, 8),
    "colouring": Model.planted(3, 0, 9),
    "unequal": Model.create([0.3, 0.7], [[14, 2], [2, 6]]),
    "core and periphery": Model.create([0.2, 0.8], [[20, 6], [6, 2]]),
    "degree-corrected": Model.symmetric(2, 5, 0.25, degree_corrected=True),
    "heavy and unequal": Model.create([0.4, 0.6], [[11, 2], [2, 8]], degree_corrected=True, degree_exponent=2.5),
    "directed cycle": Model.create([1 / 3] * 3, 1 + 5 * np.roll(np.eye(3), 1, axis=1), directed=True),
    "directed flow": Model.create([0.5, 0.5], [[2, 4], [1, 3]], directed=True),
    "heavy senders": Model.create([0.5, 0.5], [[6, 8], [0.3, 3]], **HEAVY_DIRECTED),
    "heavy, one way": Model.create([0.5, 0.5], [[1, 9], [1, 1]], **HEAVY_DIRECTED),
    "heavy flow": Model.create([0.5, 0.5], [[2, 4], [1, 3]], **HEAVY_DIRECTED),
    "heavy, directed and labelled": Model.create(
        [0.4, 0.6], {"a": [[7, 5], [0.3, 2]], "b": [[0.5, 4], [1, 0.3]]}, **HEAVY_DIRECTED
    ),
    "heavy core": Model.create([0.2, 0.8], [[40, 4], [4, 3]], degree_corrected=True, degree_exponent=2.5),
    "signed": Model.create([0.5, 0.5], {"friend": blocks(2, 4, 1), "foe": blocks(2, 0.5, 2.5)}),
    "labelled and unequal": Model.create([0.2, 0.3, 0.5], {"a": blocks(3, 9, 2), "b": blocks(3, 1, 3)}),
}


@functools.cache
def tools():
    spec = importlib.util.spec_from_file_location("planted", SHARED / "tools" / "planted.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def case(name, seed=1):
    """The edges, the planted groups and the model of the very graph that CASE_VALUES were measured on."""
    nodes, groups, mean_degree, epsilon = tools().CASES[name]
    edges, truth = tools().planted(nodes, *tools().symmetric(groups, mean_degree, epsilon), seed)
    return edges, truth, {"groups": groups, "mean_degree": mean_degree, "epsilon": epsilon}


def data_file(graph, stem):
    return next((SHARED / "data" / "graphs" / graph).glob(f"{stem}.*"))


def real_graph(name, *, directed=False, all_nodes=False):
    """A network, and each node's published class or −1."""
    table = data_file(name, "labels").read_bytes()
    network = read_network(data_file(name, "edges").read_bytes(), ReadOptions(directed), table if all_nodes else None)
    return network, labels_from_table(read_node_table(table, network.ids, Limits()), network.ids).codes


def split_labels(name, part):
    """The labels of the train or test nodes, as CSV."""
    labels, split = (pl.read_csv(data_file(name, stem), infer_schema=False) for stem in ("labels", "split"))
    return labels.join(split.filter(split=part).select("node"), on="node").write_csv().encode()


def as_csv(edges):
    return pl.DataFrame({"source": edges[:, 0], "target": edges[:, 1]}).write_csv().encode()


def labelled_graph(name):
    """A published graph and its classes. Karate needs no reference folder."""
    if name == "karate":
        return karate()
    network, truth = real_graph(name)
    return network.graph, truth


def real_nmi(name, seeds=3):
    """With the true number of groups and with Cavity's own: medians over the seeds."""
    graph, truth = labelled_graph(name)
    scored = truth >= 0

    def score(groups, seed):
        return nmi(truth[scored], infer(graph, groups, seed=seed).assignment[scored])

    counts = int(truth.max()) + 1, None
    return [float(np.median([score(groups, seed) for seed in range(seeds)])) for groups in counts]


def largest_component(graph):
    component = connected_components(adjacency := graph.adjacency())[1]
    members = np.flatnonzero(component == np.bincount(component).argmax())
    return adjacency[members][:, members], members


def classify_files(name):
    """The files of a classification with the train labels known, scored on the test nodes."""
    files = {"graph": "edges", "nodes": "labels", "features": "features"}
    files = {field: data_file(name, stem).read_bytes() for field, stem in files.items()}
    return files | {"known": split_labels(name, "train"), "truth": split_labels(name, "test")}


def classify_score(name, result):
    """In percent: ROC AUC for minesweeper, as it is published, and accuracy for the others."""
    if name != "minesweeper":
        return 100 * result["accuracy"]
    mine = {node["id"]: node["marginals"][1] for node in result["nodes"]}
    test = pl.read_csv(split_labels(name, "test"), infer_schema=False)
    return 100 * roc_auc_score(test["label"] == "1", [mine[node] for node in test["node"]])
