"""Time and peak memory as the graph grows."""

from benchmarks.harness import duration, peak_of_job, serving, timed
from core.searching.memory import sweep_memory
from tests.calls import ok, result


def _row(groups, mean_degree, epsilon, edges):
    model, nodes = {"groups": groups, "mean_degree": mean_degree, "epsilon": epsilon}, 2 * edges // mean_degree
    with serving() as server:
        graph = result(server.http, "generate", model=model, node_count=nodes)["graph"]
        server.stop()  # so that nothing of the generation counts
        with server:
            seconds, job, peak = peak_of_job(server, "infer", graph=graph, model=model)
            row = {"edges": f"{edges // 10**6}M, q = {groups}"}
            row["a sweep"] = duration(job["timings"]["compute_s"] / job["result"]["sweeps"])
            row["model given"] = f"{duration(seconds)}, {peak / 1e6:,.0f} MB"
            for name, route in {"q given": "infer", "cluster, q given": "cluster"}.items():
                seconds, job, peak = peak_of_job(server, route, graph=graph, groups=groups)
                row[name] = f"{duration(seconds)}, {peak / 1e6:,.0f} MB"
    return row | {"memory bound": f"{sweep_memory(edges, nodes, groups) / 1e6:,.0f} MB"}


def growth():
    for edges in (10**6, 10**7, 10**8):
        yield _row(2, 10, 0.3, edges)


def more_groups():
    for groups in (3, 10, 40):
        row = _row(groups, 10, 0.3 / groups, 2 * 10**6)
        del row["a sweep"]  # with many groups a job has several fits
        yield row


def report():
    with serving() as server:
        model = {"groups": 8, "mean_degree": 10, "epsilon": 0.05}
        graph = result(server.http, "generate", model=model, node_count=10**6)["graph"]
        job = ok(server.http.post("/v1/infer", json={"graph": graph, "groups": 8, "truth": "group"}))
        seconds, page = timed(lambda: server.http.get(job["links"]["report"]).raise_for_status(), 1)
        yield {"report": "1M nodes", "time": duration(seconds), "size": f"{len(page.content) / 1e6:.1f} MB"}


PARTS = (growth, more_groups, report)
