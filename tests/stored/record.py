"""Make a data folder in this checkout's format, for test_stored.py. It needs redis-server.

    python -m tests.stored.record tests/stored/format-N

The folder gets the server's files, its database as database.sql, and replies.json with these parts:

    replies    for each GET path, the status and, where it must stay the same, the body
    queued     for each job that has not run, the request that made it
    repeated   for the job that has an Idempotency-Key, the request that made it
"""

import argparse
import itertools
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from tests.calls import ASYNC, CLUBS, KARATE, ok
from tests.servers import Cavity, Redis, until
from tests.stored.replies import body_of, send

MODEL = {"groups": 2, "c_in": 9, "c_out": 1}
# Two cliques of five, and two edges between them.
NODES = range(1, 11)
WITHIN = [*itertools.combinations(NODES[:5], 2), *itertools.combinations(NODES[5:], 2)]
BETWEEN = [(1, 6), (5, 10)]
EDGES = WITHIN + BETWEEN
NAMES = dict(zip(NODES, ("007", "7", "7.0", "NA", "=1+1", "Zoë", "北京", "a b", "x&<y>", "c,d"), strict=True))


def table(header, rows):
    def cell(value):
        return f'"{value}"' if "," in str(value) else str(value)

    return "".join(f"{line}\n" for line in (header, *(",".join(map(cell, row)) for row in rows)))


def side(node):
    return "left" if node <= 5 else "right"


def marked(column, within, between):
    """The edges, with one value of the column in the cliques and another between them."""
    return table(f"source,target,{column}", [(*edge, within if edge in WITHIN else between) for edge in EDGES])


def form(route, files, **fields):
    return {"route": route, "files": files, "data": fields}


def plain(route, **fields):
    return {"route": route, "json": fields}


def uploads():
    """The request that stores each graph."""
    symmetric = [(a, *(int((a, b) in EDGES or (b, a) in EDGES) for b in NODES)) for a in NODES]
    attendance = [(f"person{a}", *(int((a <= 5) == (b < 2) or a == 5) for b in range(4))) for a in NODES]
    attributes = [(NAMES[a], side(a), 20 + a, "" if a == 3 else a / 4) for a in NODES] + [("alone", "left", 9, 0.5)]
    files = {
        "plain": KARATE.decode(),
        "labelled": marked("label", "friend", "foe"),
        "weighted": table("source,target,weight", [(a, b, a * b / 8) for a, b in EDGES]),
        "signed": marked("weight", 2, -1.5),
        "zeros": marked("weight", 3, 0),
        "repeats": table("source,target", [*EDGES, *EDGES[:3], (2, 1), (4, 4), (9, 9)]),
        "symmetric": table("," + ",".join(f"n{a}" for a in NODES), [(f"n{a}", *row) for a, *row in symmetric]),
        "rectangular": table(",ball,choir,darts,fair", attendance),
    }
    arcs = [*EDGES, (2, 1), (10, 5)]
    named = [(NAMES[a], NAMES[b], a / 2, "ab"[b % 2]) for a, b in arcs]
    return {name: form("graphs", {"graph": text}) for name, text in files.items()} | {
        "directed": form("graphs", {"graph": table("source,target", arcs)}, directed="true"),
        "named": form(
            "graphs",
            {"graph": table("source,target,weight,label", named), "nodes": table("id,side,age,score", attributes)},
            directed="true",
        ),
    }


def classification(graph):
    """The unknown nodes, 3 and 8, are in their cliques' minorities: only the features tell their classes."""
    kind = {a: side(11 - a if a in (3, 4, 8, 9) else a) for a in NODES}
    files = {
        "known": table("node,side", [(a, kind[a]) for a in NODES if a not in (3, 8)]),
        "features": table("node,height,hat", [(a, a / 10 + 5 * (kind[a] == "left"), kind[a][0]) for a in NODES]),
        "truth": table("node,side", kind.items()),
    }
    return form("classify", files, graph=graph)


def run_jobs(http, graphs):
    """A job of each kind that succeeds. Returns the request with an Idempotency-Key, by its job's address."""
    for request in (
        form("infer", {"truth": CLUBS.decode()}, graph=graphs["plain"], groups=3),
        plain("infer", graph=graphs["named"], groups=2, truth="side"),
        plain("cluster", graph=graphs["labelled"], groups=2),
        classification(graphs["weighted"]),
        plain("detectability", model=MODEL, node_count=1000),
        plain("generate", model=MODEL, node_count=24),
        plain("phase-diagram", groups=2, mean_degree=4, epsilon=[0.1, 0.5], node_count=200, trials=2),
    ):
        ok(send(http, request))
    orphan = ok(send(http, form("infer", {"graph": table("source,target", EDGES)}, groups=2)))
    http.delete(orphan["links"]["graph"]).raise_for_status()
    keyed = form("infer", {"truth": table("node,side", [(a, side(a)) for a in NODES])}, graph=graphs["signed"])
    keyed["headers"] = {"Idempotency-Key": "sent-before"}
    return {ok(send(http, keyed))["links"]["self"]: keyed}


def leave_jobs(http, graphs):
    """With no worker: a job that fails, one that is canceled and two that stay queued, whose requests it returns."""

    def queue(request):
        return ok(send(http, request | {"headers": ASYNC}), 202)["links"]

    http.delete(queue(form("cluster", {"graph": table("source,target", EDGES)}))["graph"]).raise_for_status()
    ok(http.post(queue(plain("infer", graph=graphs["zeros"]))["cancel"]))
    requests = (
        form("infer", {"truth": CLUBS.decode()}, graph=graphs["plain"], groups=2),
        classification(graphs["repeats"]),
    )
    return {queue(request)["self"]: request for request in requests}


def paths(http):
    """Every GET route of every graph and job, also those that must refuse."""
    yield from ("/v1/graphs", "/v1/graphs?offset=2&limit=1", "/v1/jobs")
    yield from (f"/v1/jobs?status={status}" for status in ("failed", "canceled"))
    for graph in ok(http.get("/v1/graphs"))["graphs"]:
        here = f"/v1/graphs/{graph['id']}"
        yield from (here, f"{here}/edges.csv", f"{here}/nodes.csv")
        if graph["node_attributes"]:
            yield f"{here}/nodes.csv?escape=false"
    for job in ok(http.get("/v1/jobs"))["jobs"]:
        here, links = job["links"]["self"], job["links"]
        yield here
        if job["status"] == "queued":
            continue
        yield from (f"{here}/{name}" for name in ("events", "report", "report.json", "nodes.csv"))
        if "graph" in links:
            yield links["graph"]
        if "nodes" in links:
            yield from (f"{here}/{name}" for name in ("nodes?offset=2&limit=3", "nodes.parquet", "graph.graphml"))
        # From three groups to two, no sum has more than two terms, so its bits are the same on any CPU.
        if "nodes" in links and job["request"].get("groups") == 3:
            yield from (f"{here}/{name}?groups=2" for name in ("nodes", "nodes.csv", "nodes.parquet"))


def recorded(http, path):
    reply = http.get(path)
    assert reply.status_code < 500, reply.text
    # A report's fields and a refusal's words may change in any release.
    if "/report" in path or not reply.is_success:
        return {"status": reply.status_code}
    body = body_of(reply)
    if path.startswith("/v1/jobs") and isinstance(body, dict):
        for job in body.get("jobs", [body]):
            if job.get("status") == "queued":  # the server that opens the folder runs it at once
                for name in ("status", "progress", "result", "timings"):
                    del job[name]
    return {"status": reply.status_code, "body": body}


def as_lines(parts):
    """JSON with one entry to a line: small, and still readable in a diff."""

    def entries(part):
        return ",\n".join(f"  {json.dumps(key)}: {json.dumps(part[key], ensure_ascii=False)}" for key in part)

    return "{\n" + ",\n".join(f' "{name}": {{\n{entries(part)}\n }}' for name, part in parts.items()) + "\n}\n"


def record(folder, scratch):
    with Cavity(scratch) as server:
        graphs = {name: ok(send(server.http, request), 201)["id"] for name, request in uploads().items()}
        repeated = run_jobs(server.http, graphs)

    redis = Redis(scratch)
    server = Cavity(scratch, broker_url=redis.url)
    try:
        http = server.start(workers=0).http
        until(lambda: http.get("/healthz").is_success)
        queued = leave_jobs(http, graphs)
        replies = {path: recorded(http, path) for path in dict.fromkeys(paths(http))}
    finally:
        server.stop()
        redis.stop()

    for name in ("graphs", "inputs", "results"):
        shutil.copytree(server.data / name, folder / name, copy_function=shutil.copyfile)
    with closing(sqlite3.connect(server.data / "database" / "cavity.db")) as database:
        (folder / "database.sql").write_text("".join(f"{line}\n" for line in database.iterdump()), "utf-8")
    parts = {"replies": replies, "queued": queued, "repeated": repeated}
    (folder / "replies.json").write_text(as_lines(parts), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} exists. A released format's folder must stay as it is.")
    with tempfile.TemporaryDirectory() as scratch:
        record(folder, Path(scratch))
