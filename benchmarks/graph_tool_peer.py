"""graph-tool is not on PyPI, so it runs in its own Python: GRAPH_TOOL_PYTHON, or else Debian's."""

import io
import os
import shutil
import subprocess
import sys
import time

import numpy as np


def minimize_blockmodel_dl(edges, node_count, seed=0, patience=60):
    """The seconds and the groups, or None if graph-tool is not installed or takes longer than `patience`."""
    given = io.BytesIO()
    np.savez(given, edges=edges, node_count=node_count, seed=seed)
    python = shutil.which(os.environ.get("GRAPH_TOOL_PYTHON", "/usr/bin/python3"))
    if not python or subprocess.run([python, "-c", "import graph_tool"], capture_output=True, check=False).returncode:
        return None
    command = [python, "-W", "ignore", __file__]
    try:
        run = subprocess.run(command, input=given.getvalue(), stdout=subprocess.PIPE, timeout=patience, check=True)
    except subprocess.TimeoutExpired:
        return None
    found = np.load(io.BytesIO(run.stdout))
    return float(found["seconds"]), found["groups"]


if __name__ == "__main__":
    import graph_tool.all as graph_tool

    given, answer = np.load(io.BytesIO(sys.stdin.buffer.read())), io.BytesIO()
    graph = graph_tool.Graph(directed=False)
    graph.add_vertex(int(given["node_count"]))
    graph.add_edge_list(given["edges"])
    graph_tool.seed_rng(int(given["seed"]) + 1)
    start = time.perf_counter()
    state = graph_tool.minimize_blockmodel_dl(graph)
    np.savez(answer, seconds=time.perf_counter() - start, groups=state.b.a)
    sys.stdout.buffer.write(answer.getvalue())
