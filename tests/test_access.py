"""Tokens, keeping users apart, and sharing fairly."""

import socket

import pytest

from tests.calls import KARATE, ended, ok, refusal, running, submit, upload
from tests.servers import Cavity


@pytest.mark.parametrize(
    "headers",
    [{"Host": "lab.example"}, {"Origin": "https://lab.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}],
)
def test_without_tokens_other_sites_are_refused(embedded, headers):
    assert "another site" in refusal(embedded.http.post("/v1/graphs", content=KARATE, headers=headers), 403)
    assert embedded.http.get("/v1/graphs", headers={"Origin": embedded.url}).is_success


def test_without_tokens_it_binds_to_loopback_only(tmp_path):
    refused = Cavity(tmp_path).command("serve", "--host", "0.0.0.0")
    assert refused.returncode == 1
    assert "cavity token add" in refused.stderr


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Cavity(tmp_path_factory.mktemp("lab")) as server:
        server.earlier = upload(server.http)["id"]
        server.tokens = {
            name: server.command("token", "add", name).stdout.removesuffix("\n") for name in ("first", "second")
        }
        yield server


def test_every_route_keeps_users_apart(lab):
    first, second = (lab.client(token) for token in lab.tokens.values())
    key = {"Idempotency-Key": "same"}
    job = ok(first.post("/v1/infer", files={"graph": KARATE}, headers=key))
    ids, walked = {"job_id": job["id"], "graph_id": job["request"]["graph"]}, 0
    for path, operations in ok(lab.http.get("/openapi.json"))["paths"].items():
        for method, operation in operations.items() if path.startswith("/v1") else ():
            address, walked = path.format(**ids), walked + 1
            for stranger in (lab.http, lab.client("cavity_guess")):
                assert "token" in refusal(stranger.request(method, address), 401)
            if address != path:
                assert refusal(second.request(method, address), 404) == refusal(
                    second.request(method, path.format(job_id="0", graph_id="0")), 404
                )
            elif method == "get":
                assert not any(value in second.get(path).text for value in ids.values())
            elif "application/octet-stream" in operation["requestBody"]["content"]:
                fields = {"graph": ids["graph_id"]} | ({"known": {"1": "a"}} if "classify" in path else {})
                fields |= {"partitions": [{"1": "a"}]} if "compare" in path else {}
                assert "no such graph" in refusal(second.post(path, json=fields), 404)
    assert walked >= 23
    borrowed = second.post("/v1/infer", files={"graph": KARATE}, data={"start": job["links"]["self"]})
    assert "no such job" in refusal(borrowed, 404)
    assert ok(second.post("/v1/infer", files={"graph": KARATE}, headers=key))["id"] != job["id"]
    assert ok(first.get(job["links"]["self"], headers={"Host": "lab.example"})) == job


def test_the_token_is_checked_before_the_body_is_read(lab):
    with socket.create_connection(("127.0.0.1", lab.port)) as raw:
        raw.sendall(b"POST /v1/infer HTTP/1.1\r\nHost: x\r\nContent-Length: 9999\r\n\r\n")
        assert raw.recv(100).startswith(b"HTTP/1.1 401")


def test_tokens_are_revoked_and_never_kept(lab):
    made = lab.command("token", "add", "third", "--adopt")
    third = lab.client(made.stdout.strip())
    assert [graph["id"] for graph in ok(third.get("/v1/graphs"))["graphs"]] == [lab.earlier]
    assert lab.command("token", "revoke", "third").returncode == 0
    assert "revoked" in refusal(third.get("/v1/graphs"), 401)
    assert [line.split("\t")[::2] for line in lab.command("token", "list").stdout.splitlines()] == [
        ["first", "valid"],
        ["second", "valid"],
        ["third", "revoked"],
    ]
    assert "no valid token" in lab.command("token", "revoke", "third").stderr
    everything = b"".join(path.read_bytes() for path in lab.folder.rglob("*") if path.is_file())
    assert not any(token.encode() in everything for token in lab.tokens.values())
    assert lab.data.stat().st_mode & 0o077 == 0


def test_revoking_the_last_token_does_not_open_the_server(tmp_path):
    server = Cavity(tmp_path)
    assert (
        server.command("token", "add", "only").returncode == server.command("token", "revoke", "only").returncode == 0
    )
    with server:
        refusal(server.http.get("/v1/graphs"), 401)


def test_many_jobs_of_one_user_do_not_starve_another(lab):
    first, second = (lab.client(token) for token in lab.tokens.values())
    blocker = running(first, submit(first))
    many = [submit(first) for _ in range(30)]
    one = submit(second, "generate", {"model": {"groups": 2, "c_in": 10, "c_out": 2}, "node_count": 300_000})
    first.post(f"{blocker}/cancel")
    assert ended(second, one)["status"] == "succeeded"
    assert all(ok(first.post(f"{job}/cancel"))["status"] == "canceled" for job in many)
