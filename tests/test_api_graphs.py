"""The graph routes, names, and limits."""

import gzip
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from tests.calls import CLUBS, KARATE, ok, refusal, result, running, stored_files, submit, upload
from tests.servers import Cavity


def test_a_graph_is_cleaned_and_comes_back(http):
    graph = upload(http, gzip.compress(b"from;to;Weight;label\nb;a;1,5;x\na;b;2;x\na;b;1;y\nc;c;1;y\nb;c;1;x\n"))
    assert (graph["node_count"], graph["edge_count"], graph["edge_labels"], graph["weighted"]) == (
        3,
        3,
        ["x", "y"],
        True,
    )
    assert graph["cleanup"] == {"self_loops": 1, "repeated_edges": 1, "zero_weights": 0}
    assert graph["reading"]["columns"] == {"source": "from", "target": "to", "weight": "Weight", "label": "label"}
    here = f"/v1/graphs/{graph['id']}"
    assert http.get(f"{here}/edges.csv").text == "source,target,weight,label\na,b,3.5,x\na,b,1.0,y\nb,c,1.0,x\n"
    assert ok(http.get(here)) == ok(http.get("/v1/graphs?limit=1"))["graphs"][0] == graph
    assert (http.delete(here).status_code, http.get(here).status_code) == (204, 404)


def test_json_takes_options_beside_its_edges(http):
    graph = ok(http.post("/v1/graphs", json={"edges": [[1, 2], [2, 1]], "directed": True, "nodes": [3]}), 201)
    assert (graph["node_count"], graph["edge_count"], graph["directed"]) == (3, 2, True)
    assert "Did you mean `directed`" in refusal(http.post("/v1/graphs", json={"edges": [[1, 2]], "direkted": True}))


def test_a_stored_graph_takes_more_nodes_or_drops_its_direction(http):
    stored = upload(http, directed=True)["id"]
    job = ok(
        http.post(
            "/v1/infer",
            files={"nodes": CLUBS + b"35,Officer\n"},
            data={"graph": stored, "directed": False, "truth": "club"},
        )
    )
    assert (job["result"]["scored_nodes"], job["result"]["model"]["directed"]) == (35, False)
    assert pl.read_csv(http.get(job["links"]["graph"] + "/nodes.csv").content).row(-1) == (35, "Officer")
    assert ok(http.get(f"/v1/graphs/{stored}"))["node_count"] == 34
    assert "Upload the file again" in refusal(
        http.post("/v1/infer", json={"graph": job["request"]["graph"], "directed": True})
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "graph: it is required"),
        (b"\n\n", "empty"),
        (b"source,target\na,b\nc\nd,e\n", "line 3"),
        (KARATE.replace(b"\n", b""), "--data-binary"),
        (gzip.compress(KARATE)[:-20], "cut short"),
        ("source,target\né,b\n".encode("latin-1"), "UTF-8"),
    ],
)
def test_bad_files_name_their_cause(server, content, cause):
    before = stored_files(server)
    assert cause in refusal(server.http.post("/v1/graphs", content=content))
    assert stored_files(server) == before


def test_names_come_from_files_and_graphs(http):
    def job(route="cluster", **request):
        done = ok(http.post(f"/v1/{route}", **request))
        graph = done["request"].get("graph") or done["result"].get("graph")
        return done["name"], graph and ok(http.get(f"/v1/graphs/{graph}"))["name"]

    files = {"graph": ("klüb.csv", KARATE)}
    assert job(files=files) == ("klüb.csv", "klüb.csv")
    assert job(files=files, data={"name": "try 2"}) == ("try 2", "klüb.csv")
    assert job(content=KARATE, params={"name": "bare"}) == ("bare", "bare")
    assert job(content=KARATE) == (None, None)
    stored = ok(http.post("/v1/graphs", files=files, data={"name": "club"}), 201)["id"]
    assert job(json={"graph": stored}) == job(json={"graph": stored, "nodes": [35]}) == ("club", "club")
    named = ok(http.post("/v1/cluster", json={"graph": stored, "name": 2024}))
    assert (named["name"], named["request"]["graph"], "name" in named["request"]) == ("2024", stored, False)
    assert ok(http.post("/v1/graphs", json={"graph": stored, "nodes": [35], "name": "more"}), 201)["name"] == "more"
    assert "PATCH" in refusal(http.post("/v1/graphs", json={"graph": stored, "name": "copy"}))
    model = {"groups": 2, "c_in": 9, "c_out": 1}
    assert job("detectability", json={"model": model, "name": "a model"}) == ("a model", None)
    assert job("generate", json={"model": model, "node_count": 1000}) == (None, "Generated, 1,000 nodes")
    assert job("generate", json={"model": model, "node_count": 1000, "name": "planted"}) == ("planted", "planted")
    assert job(json={"source": [1, 2], "target": [2, 3], "name": ["a column", "of edges"]}) == (None, None)


def test_lists_filter_by_names_that_can_change(http):
    name = f"%_' OR \\ <é> {secrets.token_hex(4)}"
    first, second = (upload(http, name=name)["id"] for _ in range(2))
    made = [
        ok(http.post(f"/v1/{kind}", json={"graph": graph, "groups": 2}))["id"]
        for kind, graph in (("cluster", first), ("infer", first), ("cluster", second))
    ]

    def found(what, **filters):
        page, ids = ok(http.get(f"/v1/{what}", params={**filters, "limit": 1})), []
        while (ids := ids + [item["id"] for item in page[what]]) and page["next"]:
            page = ok(http.get(page["next"]))
        assert page["total"] == len(ids)
        return ids[::-1]

    assert (found("graphs", name=name), found("jobs", name=name)) == ([first, second], made)
    assert (
        found("graphs", name="%") == found("jobs", name=name[:-1]) == found("jobs", graph=first, status="failed") == []
    )
    assert (found("jobs", graph=first), found("jobs", name=name, kind="cluster")) == (made[:2], made[::2])
    for address in (f"/v1/graphs/{first}", f"/v1/jobs/{made[0]}"):
        before = ok(http.get(address))
        assert ok(http.patch(address, json={"name": "new"})) == ok(http.get(address)) == before | {"name": "new"}
    assert (found("graphs", name=name), found("jobs", name=name)) == ([second], made[1:])
    assert "'phase-diagram'" in refusal(http.get("/v1/jobs?kind=infre"))


def test_a_name_is_short_text(http):
    graph = f"/v1/graphs/{upload(http)['id']}"
    for name in ("a\0b", "n" * 256, "", ["a"]):
        assert refusal(http.patch(graph, json={"name": name})).startswith("name:")
        assert refusal(http.post("/v1/infer", json={"graph": {"edges": [[1, 2]]}, "name": name})).startswith("name:")
    for query in ("graphs?name=%00", "jobs?name=%00", "jobs?graph=%00"):
        refusal(http.get(f"/v1/{query}"))
    form = b'--x\r\nContent-Disposition: form-data; name="graph"; filename="a\0.csv"\r\n\r\n%s\r\n--x--' % KARATE
    reply = http.post("/v1/graphs", content=form, headers={"Content-Type": "multipart/form-data; boundary=x"})
    assert ok(reply, 201)["name"] == "a\ufffd.csv"


def test_an_upload_that_is_sent_again_is_stored_once(server):
    http, key, before = server.http, {"Idempotency-Key": secrets.token_hex(4)}, stored_files(server)

    def send(content=KARATE, **options):
        return http.post("/v1/graphs", content=content, params=options, headers=key)

    with ThreadPoolExecutor(4) as pool:
        first, *others = (ok(reply, 201) for reply in pool.map(send, [KARATE] * 4))
    assert others == [first] * 3
    for reply in (send(KARATE + b"1,35\n"), send(directed=True)):
        assert first["id"] in refusal(reply)
    assert [path.stem for path in set(stored_files(server)) - set(before)] == [first["id"]]
    http.delete(f"/v1/graphs/{first['id']}")
    assert ok(send(), 201)["id"] != first["id"]


def test_limits_are_settable_and_say_what_to_do(tmp_path):
    limits = {
        "max_upload_bytes": "100kB",
        "max_unpacked_bytes": "1MB",
        "max_stored_bytes": "300kB",
        "max_job_memory": "2GB",
    }
    with Cavity(tmp_path, **limits, max_queued_jobs=2, max_id_length=10) as server:
        http = server.http
        with socket.create_connection(("127.0.0.1", server.port)) as raw:  # refused before any of the body is sent
            raw.sendall(b"POST /v1/graphs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n")
            assert raw.recv(100).startswith(b"HTTP/1.1 413")
        assert "MAX_UPLOAD_BYTES" in refusal(http.post("/v1/graphs", content=iter([b"a,b\n" * 10_000] * 4)), 413)
        assert "MAX_UNPACKED_BYTES" in refusal(http.post("/v1/graphs", content=gzip.compress(b"a,b\n" * 10**6)), 413)
        assert "MAX_ID_LENGTH" in refusal(http.post("/v1/graphs", content=b"a,bbbbbbbbbbbbbbb\n"), 413)
        model = {"groups": 2, "c_in": 10, "c_out": 2}
        assert "GiB of memory" in refusal(
            http.post("/v1/generate", json={"model": model, "node_count": 30_000_000}), 413
        )

        first = result(http, "generate", model=model, node_count=3000)["graph"]
        assert "Delete graphs or jobs" in refusal(
            http.post("/v1/generate", json={"model": model, "node_count": 3000}), 413
        )
        http.delete(f"/v1/graphs/{first}")
        result(http, "generate", model=model, node_count=3000)

        running(http, submit(http))
        queued = [submit(http), submit(http)]
        reply = http.post("/v1/infer", files={"graph": KARATE})
        assert "cancel some" in refusal(reply, 429)
        assert "retry-after" in reply.headers
        http.post(f"{queued[0]}/cancel")
        assert result(http, "infer", files={"graph": KARATE})["groups"] == 2
