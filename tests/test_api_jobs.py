"""The job routes. Where the database or the way to a worker could matter, both embedded and through Celery."""

import io
import json
import time
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import polars as pl
import pytest

from tests.calls import ASYNC, CLUBS, ENDLESS, KARATE, ended, ok, refusal, result, running, stored_files, submit, upload
from tests.servers import until

PLANTED = {"groups": 4, "mean_degree": 10, "epsilon": 0.1}


def test_the_first_call(http):
    job = ok(http.post("/v1/infer", files={"graph": KARATE, "truth": CLUBS}, data={"groups": 2}))
    found = job["result"]
    assert (found["groups"], found["converged"], found["detectability"]["phase"]) == (2, True, "easy")
    assert found["accuracy"] >= 33 / 34
    assert [node["id"] for node in found["nodes"]] == [str(k) for k in range(1, 35)]
    assert all(sum(node["marginals"]) == pytest.approx(1) for node in found["nodes"])
    assert ok(http.get(job["links"]["self"])) == job
    assert all(http.get(link).is_success for name, link in job["links"].items() if name != "cancel")


def test_every_form_of_request_gives_one_answer(http):
    rows = [line.split(",") for line in KARATE.decode().split()[1:]]
    replies = [
        http.post("/v1/infer", json={"graph": upload(http)["id"], "groups": 2}),
        http.post("/v1/infer", json={"graph": {"edges": [[int(b), a] for a, b in reversed(rows)]}, "groups": 2}),
        http.post(
            "/v1/infer", files={"graph": (None, json.dumps({"edges": rows})), "groups": (None, "2"), "seed": (None, "")}
        ),
        http.post("/v1/infer?groups=2", content=KARATE),
        http.post("/v1/infer", data={"graph": upload(http)["id"], "groups": 2}),
        http.post("/v1/infer", files={"graph": KARATE, "truth": CLUBS}, data={"groups": 2}),
    ]
    answers = [ok(reply)["result"]["nodes"] for reply in replies]
    assert all(answer == answers[0] for answer in answers)


def test_a_fitted_model_goes_back_to_every_route(embedded):
    http = embedded.http
    graph = result(http, "generate", model=PLANTED, node_count=3000, seed=4)["graph"]
    for route in ("infer", "cluster"):
        found = result(http, route, graph=graph, truth="group")
        assert found["groups"] == 4
        assert found["overlap"] > 0.9
        again = result(http, "infer", graph=graph, model=found["model"], truth="GROUP")
        assert np.allclose(again["model"]["affinity"], found["model"]["affinity"])
        assert again["overlap"] == pytest.approx(found["overlap"], abs=0.01)
        assert result(http, "detectability", model=found["model"])["predicted_overlap"] == pytest.approx(
            found["overlap"], abs=0.03
        )
        assert result(http, "generate", model=found["model"], node_count=3000)["edge_count"] == pytest.approx(
            15_000, rel=0.05
        )


def test_nodes_come_in_pages_files_and_coarser_views(embedded):
    http = embedded.http
    graph = result(http, "generate", model=PLANTED, node_count=12_000)["graph"]
    job = ok(http.post("/v1/infer", json={"graph": graph, "groups": 4}))
    links, nodes, page = job["links"], [], job["links"]["nodes"] + "?limit=5000"
    assert job["result"]["nodes"] is None
    while page:
        reply = ok(http.get(page))
        nodes, page = nodes + reply["nodes"], reply["next"]
    table = pl.read_csv(http.get(links["nodes_csv"]).content, schema_overrides={"node": pl.String})
    assert table.columns == ["node", "group", "p_0", "p_1", "p_2", "p_3", "probability", "degree"]
    assert table["node"].to_list() == [node["id"] for node in nodes] == [str(k) for k in range(12_000)]
    assert np.allclose(table[:, 2:6].to_numpy(), [node["marginals"] for node in nodes])
    assert pl.read_parquet(http.get(links["nodes_parquet"]).content)[:, :2].equals(table[:, :2])
    assert (np.diff(np.bincount(table["group"])) <= 0).all()

    merge, coarse = job["result"]["merges"][0], pl.read_csv(http.get(links["nodes_csv"], params={"groups": 3}).content)
    assert np.allclose(coarse["p_0"], table[f"p_{merge['kept']}"] + table[f"p_{merge['absorbed']}"], atol=1e-6)
    assert "up to 4" in refusal(http.get(links["nodes"], params={"groups": 5}))
    assert "Did you mean `groups`" in refusal(http.get(links["nodes_csv"], params={"group": 2}))


def test_ids_come_back_exactly(http):
    ids = ["007", "7", "7.0", "NA", "北京", "Ng, A.", str(2**53 + 1), '=SUM("A1")', "<b>&", "-5", "two\nlines"]
    edges = [[a, b] for a, b in zip(ids, ids[1:] + ids[:1], strict=True)]
    job = ok(http.post("/v1/infer", json={"graph": {"edges": edges}, "nodes": {"alone": {"group": "x"}}, "groups": 2}))
    links, expected = job["links"], {*ids, "alone"}
    assert {node["id"] for node in job["result"]["nodes"]} == expected
    assert set(pl.read_parquet(http.get(links["nodes_parquet"]).content)["node"]) == expected
    assert set(pl.read_csv(http.get(links["nodes_csv"], params={"escape": False}).content)["node"]) == expected
    assert set(pl.read_csv(http.get(links["nodes_csv"]).content)["node"]) ^ expected == {'=SUM("A1")', '\'=SUM("A1")'}
    drawn = nx.read_graphml(io.BytesIO(http.get(links["graph_graphml"]).content))
    assert {frozenset(edge) for edge in drawn.edges} == {frozenset(edge) for edge in edges}
    assert dict(drawn.nodes(data="cavity_group")) == {node["id"]: node["group"] for node in job["result"]["nodes"]}
    assert drawn.nodes["alone"]["group"] == "x"


@pytest.mark.parametrize(
    ("route", "fields", "cause"),
    [
        ("infer", {"grups": 2}, "Did you mean `groups`"),
        ("infer", {"groups": 35}, "34 nodes"),
        ("infer", {"groups": "many"}, "groups: Input should be a valid integer"),
        ("infer", {"graph": "karate.csv"}, "put @ before"),
        ("infer", {"truth": {"nobody": "x"}}, "truth: It labels no node"),
        ("infer", {"truth": "club"}, "no node attribute 'club'"),
        ("infer", {"weights": "bins"}, "needs edge weights"),
        ("infer", {"model": {"group_sizes": [0.5, 0.6], "affinity": [[1, 1], [1, 1]]}}, "sum to 1.1"),
        ("infer", {"model": {"group_sizes": [0.5, 0.5], "affinity": [[1, -1], [-1, 1]]}}, "negative"),
        (
            "infer",
            {"model": {"group_sizes": [0.5, 0.5], "affinity": [[1, "inf"], [1, 1]]}},
            "model.affinity.0.1: Input should be a finite",
        ),
        ("infer", {"model": {"group_sizes": [0.5, 0.5], "affinity": [[1, 1], [1]]}}, "2 × 2"),
        ("infer", {"model": {"groups": 2, "epsilon": 0.1}}, "mean_degree"),
        ("infer", {"model": {"groups": 2, "c_in": 50, "c_out": 1}}, "above 1"),
        ("classify", {}, "known: it is required"),
        (
            "classify",
            {"known": {"1": "a", "34": "b"}, "method": "relational", "classifier": "svm"},
            "belongs to method=iterative",
        ),
        ("classify", {"known": {"1": "a", "34": "b"}, "potential": [[1, 2], [3, 1]]}, "directed graph"),
        ("detectability", {"model": {"groups": 2, "c_in": 5, "c_out": 1}}, "either"),
    ],
)
def test_bad_requests_name_their_cause_and_store_nothing(server, route, fields, cause):
    graph = {"edges": [line.split(",") for line in KARATE.decode().split()[1:]]}
    before = stored_files(server), ok(server.http.get("/v1/jobs"))["total"]
    assert cause in refusal(server.http.post(f"/v1/{route}", json={"graph": graph, **fields}))
    assert (stored_files(server), ok(server.http.get("/v1/jobs"))["total"]) == before


def test_a_job_that_fails_in_the_worker_answers_with_its_error(http):
    model = {"group_sizes": [0.5, 0.5], "affinity": {"trust": [[2, 1], [1, 2]]}}
    reply = http.post("/v1/infer", json={"graph": upload(http)["id"], "model": model})
    assert "has no labels" in refusal(reply)
    job = ok(http.get(reply.headers["location"]))
    assert (job["status"], job["error"]["status"], job["result"]) == ("failed", 422, None)
    assert "failed" in refusal(http.get(reply.headers["location"] + "/nodes"), 409)


def test_too_much_is_refused_with_the_reason(http):
    assert "CAVITY_MAX_NODES" in refusal(http.post("/v1/generate", json={"model": PLANTED, "node_count": 10**12}), 413)
    assert "points" in refusal(http.post("/v1/phase-diagram", json={**ENDLESS, "mean_degree": list(range(2, 60))}), 413)


def test_errors_outside_the_routes_are_problems_too(http):
    assert "no such route" in refusal(http.get("/v2"), 404)
    assert "method" in refusal(http.put("/v1/infer"), 405)
    assert "no such job" in refusal(http.get("/v1/jobs/%00"), 404)
    assert "not valid JSON" in refusal(http.post("/v1/infer", content=b'{"groups": '))
    assert "nested" in refusal(http.post("/v1/infer", content=b'{"graph": ' + b"[" * 100_000), 413)


def test_progress_events_and_cancelling(http):
    reply = http.post("/v1/phase-diagram", json=ENDLESS, headers={"Prefer": "wait=0.2"})
    job = running(http, reply.headers["location"])
    assert reply.status_code == 202
    assert result(http, "infer", files={"graph": KARATE})["groups"] == 2  # a small job does not wait behind it
    assert job in [item["links"]["self"] for item in ok(http.get("/v1/jobs?status=running"))["jobs"]]
    with http.stream("GET", f"{job}/events") as stream:
        lines = stream.iter_lines()
        assert next(lines) == "event: progress"
        assert json.loads(next(lines).removeprefix("data: "))["progress"]["stage"].startswith("point")
        assert ok(http.post(f"{job}/cancel"))["status"] == "canceled"
        name, data = [line for line in lines if line][-2:]
    assert (name, json.loads(data.removeprefix("data: "))["status"]) == ("event: done", "canceled")
    assert (
        result(http, "generate", model=PLANTED, node_count=300_000)["node_count"] == 300_000
    )  # its lane is free again
    assert ended(http, job)["status"] == "canceled"


def test_a_time_limit_gives_the_best_answer_so_far(embedded):
    http = embedded.http
    graph = result(http, "generate", model=PLANTED, node_count=5000)["graph"]
    for route, fields in [
        ("infer", {}),
        ("infer", {"model": PLANTED}),
        ("cluster", {}),
        ("classify", {"known": {"0": "a", "1": "b"}}),
    ]:
        found = result(http, route, graph=graph, time_limit=1e-6, **fields)
        assert (found["converged"], len(found["nodes"])) == (False, 5000)
    diagram = result(http, "phase-diagram", **ENDLESS, time_limit=0.05)
    assert diagram == {"points": [], "boundaries": [], "converged": False}


def test_one_idempotency_key_gives_one_job(http):
    def send(groups):
        return http.post("/v1/infer", files={"graph": KARATE}, data={"groups": groups}, headers=key)

    key, before = {"Idempotency-Key": str(time.time())}, ok(http.get("/v1/graphs"))["total"]
    with ThreadPoolExecutor(6) as pool:
        assert len({ok(reply)["id"] for reply in pool.map(send, [2] * 6)}) == 1
    assert ok(http.get("/v1/graphs"))["total"] == before + 1
    assert "different request" in refusal(send(3))


def test_deleting_frees_the_disk_and_answers_outlive_their_graph(server):
    http, before = server.http, stored_files(server)
    done = ok(http.post("/v1/infer", files={"graph": KARATE, "truth": CLUBS}))
    blocker = running(http, submit(http))
    waiting = ok(
        http.post(
            "/v1/infer", json={"graph": done["request"]["graph"], "restarts": 1000, "truth": {"1": "a"}}, headers=ASYNC
        ),
        202,
    )
    assert http.delete(done["links"]["graph"]).status_code == 204
    assert "graph was deleted" in ended(http, waiting["links"]["self"])["error"]["detail"]
    assert ok(http.get(done["links"]["self"])) == done
    assert http.get(done["links"]["report"]).is_success
    for job in (done["links"]["self"], waiting["links"]["self"], blocker):
        assert (http.delete(job).status_code, http.get(job).status_code) == (204, 404)
    assert until(lambda: stored_files(server) == before)


def test_detectability_of_a_graph_and_a_phase_diagram(embedded):
    http = embedded.http
    noise = result(http, "generate", model={"groups": 1, "c_in": 5, "c_out": 5}, node_count=2000)["graph"]
    assert [result(http, "detectability", graph=noise, groups=groups)["phase"] for groups in (None, 2)] == [
        "undetectable"
    ] * 2
    assert result(http, "detectability", files={"graph": KARATE})["phase"] == "easy"
    clear, lost = result(http, "phase-diagram", groups=2, mean_degree=3, epsilon=[0.1, 0.5], node_count=20_000)[
        "points"
    ]
    assert (clear["phase"], lost["phase"]) == ("easy", "undetectable")
    assert clear["overlap"] == pytest.approx(0.79, abs=0.02)
    assert lost["overlap"] < 0.03
    assert 0 < clear["overlap_std"] < 0.02


def test_classify_reports_what_did_not_match(http):
    files = {
        "graph": KARATE,
        "known": b"node,club\n1,Mr. Hi\n34,Officer\n99,Officer\n",
        "truth": CLUBS,
        "features": b"id,age\n1,30\n2,41\n77,5\n",
    }
    found = result(http, "classify", files=files)
    assert (found["classes"], found["known_nodes"], found["scored_nodes"]) == (["Mr. Hi", "Officer"], 2, 32)
    assert found["nodes"][0] == {"id": "1", "label": "Mr. Hi", "marginals": [1, 0], "probability": 1, "degree": 16}
    assert all(text in " ".join(found["notes"]) for text in ("'99'", "'77'", "32 nodes have no row"))


def test_a_potential_and_priors_by_name(http):
    potential = {"fraud": {"fraud": 1, "helper": 9}, "helper": {"fraud": 9, "helper": 1}}
    fields = {"graph": {"edges": [["a", "b"]]}, "known": {"a": "fraud"}, "potential": potential}
    for priors in ([3, 1], {"helper": 1, "fraud": 3}, {"b": [3, 1]}, {"b": {"helper": 1, "fraud": 3}}):
        found = result(http, "classify", **fields, priors=priors)
        assert (found["method"], found["classes"]) == ("belief_propagation", ["fraud", "helper"])
        assert found["nodes"][1]["marginals"] == pytest.approx([3 / 12, 9 / 12], abs=1e-5)


def test_metrics(http):
    result(http, "infer", files={"graph": ("secret-name.csv", KARATE)})
    metrics = http.get("/metrics").text
    assert 'cavity_workers{lane="small"}' in metrics
    assert 'cavity_job_duration_seconds_count{kind="infer"}' in metrics
    assert "secret" not in metrics


def test_the_api_page_is_local_and_its_examples_run(embedded):
    http = embedded.http
    assert "https://" not in http.get("/docs").text
    for path, operations in ok(http.get("/openapi.json"))["paths"].items():
        if body := operations.get("post", {}).get("requestBody"):
            assert http.post(path, json=body["content"]["application/json"]["example"]).is_success
