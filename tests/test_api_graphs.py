"""The graph routes, and limits."""

import gzip
import socket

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
