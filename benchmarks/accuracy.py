"""How right the answers are, on published graphs and on the papers' models."""

from typing import get_args

import numpy as np
import polars as pl

from benchmarks.harness import HAS_PUBLISHED, LEFT_OUT, duration, serving, timed, timed_job
from core.api import cluster, compare, detectability, generate, infer
from core.tasks.classify.request import Method
from tests import reference
from tests.graphs import dense_planted, karate
from tests.reference import IAC_MODELS, LABELLED, VARIED_MODELS, data_file
from tests.scores import errors


def real_graphs():
    scores = {name: reference.real_nmi(name) for name in (LABELLED if HAS_PUBLISHED else ["karate"])}
    if HAS_PUBLISHED:
        scores["mean"] = np.mean(list(scores.values()), axis=0)
    else:
        yield LEFT_OUT
    for name, (given, own) in scores.items():
        groups = infer(reference.labelled_graph(name)[0]).groups if name in LABELLED else ""
        yield {"NMI": name, "true q": f"{given:.3f}", "own q": f"{own:.3f}", "groups chosen": groups}


def named_graphs():
    club, factions = karate()
    yield {"graph": "karate, 2 groups: errors", "figure": errors(factions, infer(club, 2).assignment)}
    if not HAS_PUBLISHED:
        yield LEFT_OUT
        return
    blogs, leaning = reference.real_graph("polblogs")
    votes, parties = reference.real_graph("house-votes-84")
    core, members = reference.largest_component(blogs.graph)
    figures = {
        "polblogs' largest component, 2 groups: errors": errors(leaning[members], infer(core, 2).assignment),
        "polblogs, viewed at 2 groups: NMI": compare(leaning, infer(blogs.graph).coarser(2).argmax(axis=1)).nmi,
        "house-votes-84, cluster in 4: accuracy": compare(parties, cluster(votes.graph, 4).assignment).accuracy,
    }
    for name, value in figures.items():
        yield {"graph": name, "figure": f"{value:.3g}"}


def predictions():
    for name, model in VARIED_MODELS.items():
        graph, truth = generate(model, 500_000, seed=7)
        reached = compare(truth, infer(graph, model=model).assignment).overlap
        yield {
            "overlap": name,
            "predicted": f"{detectability(model).predicted_overlap:.3f}",
            "reached": f"{reached:.3f}",
        }


def clustering():
    methods = {"iac": cluster, "spectral": lambda graph: cluster(graph, method="spectral"), "infer": infer}
    for number, (sizes, probabilities) in IAC_MODELS.items():
        graphs = [dense_planted(sizes, probabilities, seed) for seed in range(20)]
        row = {"mean errors (right q of 20), time": f"model {number}"}
        for name, method in methods.items():
            runs = [(*timed(lambda graph=graph, method=method: method(graph), 1), truth) for graph, truth in graphs]
            misplaced = np.mean([errors(truth, found.assignment) for _, found, truth in runs])
            right = sum(found.groups == len(sizes) for _, found, _ in runs)
            row[name] = f"{misplaced:.1f} ({right}), {duration(np.median([run[0] for run in runs]))}"
        yield row


def _facebook_files():
    labels = pl.read_csv(data_file("facebook-pages", "labels"))
    files = {"graph": "edges", "nodes": "labels", "truth": "labels", "features": "features"}
    files = {field: data_file("facebook-pages", stem).read_bytes() for field, stem in files.items()}
    return files | {"known": labels.sample(fraction=0.1, seed=0).write_csv().encode()}


def classifying():
    if not HAS_PUBLISHED:
        yield LEFT_OUT
        return
    with serving() as server:
        for name in ("cora", "citeseer", "texas", "actor", "minesweeper", "facebook-pages"):
            files, row = _facebook_files() if name == "facebook-pages" else reference.classify_files(name), {"%": name}
            for method in reversed(get_args(Method)):
                seconds, job = timed_job(server.http, "classify", files, repeats=1, method=method)
                row[method] = f"{reference.classify_score(name, job['result']):.1f}"
            miss = 100 * (job["result"]["estimated_accuracy"] - job["result"]["accuracy"])
            yield row | {"its estimate less its accuracy": f"{miss:+.1f}", "its time": duration(seconds)}


PARTS = (real_graphs, named_graphs, predictions, clustering, classifying)
