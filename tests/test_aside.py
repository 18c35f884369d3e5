"""Whatever one user sends or fetches, the API stays small, and others are served."""

import gzip
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl
import psutil
import pytest

from app.aside import OPEN_STREAMS
from app.side_pool import MOST_IDLE
from tests.calls import KARATE, ok, refusal, result, stored_files, upload
from tests.servers import Cavity, until

MATRIX = b"%%MatrixMarket matrix coordinate pattern general\n"


def slow_to_read(edges):
    """A few kilobytes that are parsed in Python, edge by edge."""
    return gzip.compress(b"graph {\n" + b"a -- b;\n" * edges + b"}")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    server = Cavity(tmp_path_factory.mktemp("lab"), max_job_memory="700MB")
    server.tokens = {name: server.command("token", "add", name).stdout.strip() for name in ("heavy", "light")}
    server.heavy, server.light = map(server.client, server.tokens.values())
    with server:
        result(server.light, "infer", files={"graph": KARATE})
        yield server
    assert "Traceback" not in server.log


def side_processes(server):
    """The children of their template."""
    return [process for child in psutil.Process(server.api.popen.pid).children() for process in child.children()]


def at_work(server):
    with suppress(psutil.NoSuchProcess):
        return [process for process in side_processes(server) if process.status() == psutil.STATUS_RUNNING]
    return at_work(server)


@contextmanager
def leaving_no_trace(server):
    """No file is left, and the API's peak of memory has hardly risen."""

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.api.popen.pid}/status").read_text())[1]) << 10

    until(lambda: not any((server.data / "drafts").iterdir()))
    files, before = stored_files(server), peak()
    yield
    until(lambda: stored_files(server) == files, 10)
    assert peak() - before < 30 << 20


@contextmanager
def unread(server, request_line, body=b""):
    """A request of the heavy user, who reads nothing unless told to, and hangs up at the end."""
    with socket.socket() as raw:
        raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        raw.connect(("127.0.0.1", server.port))
        head = f"Host: localhost\r\nAuthorization: Bearer {server.tokens['heavy']}\r\nContent-Length: {len(body)}"
        raw.sendall(f"{request_line} HTTP/1.1\r\n{head}\r\n\r\n".encode() + body)
        yield raw


@pytest.mark.parametrize(
    "content",
    [
        MATRIX + b"100000000 100000000 1\n2 1\n",
        b"*Vertices 100000000\n*Edges\n1 2\n",
        b"DL N=100000000 FORMAT=edgelist1\nDATA:\n1 2\n",
    ],
    ids=["mtx", "pajek", "dl"],
)
def test_declared_nodes_are_estimated_before_they_are_made(lab, content):
    with leaving_no_trace(lab):
        assert "takes at least" in refusal(lab.heavy.post("/v1/graphs", content=content), 413)


def test_what_no_estimate_foresaw_is_ended_at_the_limit(lab):
    """The rows and columns of a rectangle get text for ids."""
    with leaving_no_trace(lab):
        reply = lab.heavy.post("/v1/graphs", content=MATRIX + b"15000000 14000000 1\n2 1\n")
        assert "takes more memory than the limit" in refusal(reply, 413)
    assert upload(lab.heavy)["node_count"] == 34


def test_the_api_holds_no_large_body(lab):
    with leaving_no_trace(lab):
        form = {"graph": (None, KARATE), "direkted": (None, b"x" * (60 << 20))}
        assert "Did you mean" in refusal(lab.heavy.post("/v1/graphs", files=form))
        assert "not valid JSON" in refusal(lab.heavy.post("/v1/infer", content=b"{" + b" " * (40 << 20)))
        label = gzip.compress(b"source,target,label\na,b,x\nb,c," + b"y" * (5 << 20) + b"\n")
        assert "Shorten" in refusal(lab.heavy.post("/v1/graphs?label=label", content=label), 413)


def test_one_row_of_priors_is_refused_before_each_node_gets_one(lab):
    graph = upload(lab.heavy, MATRIX + b"1000000 1000000 1\n2 1\n", directed=False)["id"]
    known = {str(node): f"class {node}" for node in range(1, 257)}
    fields = {"graph": graph, "known": known, "priors": {"1": dict.fromkeys(known.values(), 1)}}
    with leaving_no_trace(lab):
        assert "This job needs about" in refusal(lab.heavy.post("/v1/classify", json=fields), 413)


def test_heavy_requests_hold_up_nobody_else_and_end_with_their_client(lab):
    with leaving_no_trace(lab):
        with ExitStack() as connections:
            body = slow_to_read(10_000_000)
            waiting = [connections.enter_context(unread(lab, "POST /v1/graphs", body)) for _ in range(4)]
            until(lambda: at_work(lab))
            for http in (lab.light, lab.heavy):  # nor their own sender's small requests
                job = ok(http.post("/v1/infer", files={"graph": KARATE}))
                assert http.get(job["links"]["report"]).is_success
                assert http.get("/healthz").is_success
                http.delete(job["links"]["self"])
                http.delete(job["links"]["graph"])
            for raw in waiting:
                with pytest.raises(BlockingIOError):
                    raw.recv(1, socket.MSG_DONTWAIT)
        until(lambda: not at_work(lab), 5)


def test_a_call_that_begins_again_in_the_heavy_lane_is_stored_once(lab):
    before, body = ok(lab.heavy.get("/v1/graphs"))["total"], slow_to_read(100_000)
    with ThreadPoolExecutor(2) as pool:
        graphs = list(pool.map(lambda _: upload(lab.heavy, body), range(2)))
    assert [graph["cleanup"]["repeated_edges"] for graph in graphs] == [99_999] * 2
    assert ok(lab.heavy.get("/v1/graphs"))["total"] == before + 2


def test_processes_that_die_are_replaced(lab):
    earlier = {process: process.cpu_times().user for process in side_processes(lab)}
    with ThreadPoolExecutor(1) as pool, leaving_no_trace(lab):
        reply = pool.submit(lab.heavy.post, "/v1/graphs", content=slow_to_read(10_000_000))
        busy = until(
            lambda: [process for process in at_work(lab) if process.cpu_times().user > earlier.get(process, 0) + 1]
        )
        busy[0].kill()
        assert "died" in refusal(reply.result(), 507)
    until(lambda: not at_work(lab))
    for process in (idle := side_processes(lab)):
        process.kill()
    psutil.wait_procs(idle)
    assert upload(lab.light)["node_count"] == 34


def test_downloads_stream_and_unread_ones_hold_up_nobody(lab):
    ids = [f"{node:0900}" for node in range(300)]
    edges = pl.DataFrame([(a, b) for a in ids for b in ids if a < b], ["source", "target"], orient="row")
    path = f"/v1/graphs/{upload(lab.heavy, edges.write_csv().encode())['id']}/edges.csv"  # 80 MB
    with leaving_no_trace(lab):
        with unread(lab, f"GET {path}") as first, unread(lab, f"GET {path}") as second:
            assert first.recv(12) == second.recv(12) == b"HTTP/1.1 200"
            assert lab.light.delete(f"/v1/graphs/{upload(lab.light)['id']}").is_success
            assert pl.read_csv(lab.heavy.get(path).content, infer_schema=False).sort(pl.all()).equals(edges)
            holders = set(side_processes(lab))
        until(lambda: len(holders - set(side_processes(lab))) >= 2, 10)
    small = f"/v1/graphs/{upload(lab.heavy)['id']}/edges.csv"
    assert all(lab.heavy.get(small).is_success for _ in range(OPEN_STREAMS + 1))
    until(lambda: len(side_processes(lab)) <= MOST_IDLE, 10)


def test_a_graph_that_is_too_large_for_the_ladder_is_refused_at_once(lab):
    http, model = lab.heavy, {"groups": 2, "c_in": 35, "c_out": 5}
    graph = result(http, "generate", model=model, node_count=190_000)["graph"]
    before = ok(http.get("/v1/jobs"))["total"]
    assert "max_groups" in refusal(http.post("/v1/infer", json={"graph": graph}), 413)
    assert ok(http.get("/v1/jobs"))["total"] == before
    assert result(http, "infer", graph=graph, max_groups=4)["groups"] == 2
