"""Tokens, keeping users apart, sharing, and taking turns."""

import socket

import pytest
import sqlalchemy as sa

from core.things.errors import InputError
from tests.calls import CLUBS, KARATE, ended, ok, refusal, running, submit, upload
from tests.servers import Cavity
from worker.database import connect, migrate
from worker.intake import add_graph, add_job
from worker.jobs import KINDS
from worker.refusal import Refusal
from worker.settings import Settings
from worker.sharing import Readers, share
from worker.store import Store
from worker.tables import graphs, jobs, shares
from worker.tokens import Tokens

SLOW = {"groups": 16, "restarts": 1000}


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


def test_without_tokens_there_is_nobody_to_share_with(http):
    graph = upload(http)
    assert (graph["owner"], ok(http.get("/v1/me"))["name"]) == (None, None)
    assert "--adopt" in refusal(http.put(f"/v1/graphs/{graph['id']}/sharing", json={"everyone": True}), 409)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Cavity(tmp_path_factory.mktemp("lab")) as server:
        server.earlier = upload(server.http)["id"]
        tokens = Tokens(connect(Settings(data_dir=server.data, database_url=None)))
        server.tokens = {name: tokens.add(name) for name in ("first", "second", "other")}
        server.users = [server.client(token) for token in server.tokens.values()]
        yield server


def give(http, address, *users, everyone=False):
    return ok(http.put(f"{address}/sharing", json={"users": users, "everyone": everyone}))


def take_back(http, address):
    assert http.delete(f"{address}/sharing").status_code == 204


def karate_job(http):
    return ok(http.post("/v1/infer", files={"graph": KARATE, "nodes": CLUBS}))


def listed(http, what, **filters):
    return [item["id"] for item in ok(http.get(f"/v1/{what}", params=filters))[what]]


def routes(lab):
    for path, operations in ok(lab.http.get("/openapi.json"))["paths"].items():
        yield from ((method, path, operation) for method, operation in operations.items() if path.startswith("/v1"))


def check_every_route(lab, http, graph, jobs_by_kind, role):
    """As an `owner`, a `reader` or a `stranger`. An owner's deletes are left out."""
    for method, path, operation in routes(lab):
        job = jobs_by_kind[
            next((name for name, kind in KINDS.items() if path.split("/")[-1][:-4] in kind.tables), "infer")
        ]
        address = path.format(graph_id=graph, job_id=job)
        if address != path:
            body = {"patch": {"name": "renamed"}, "put": {}}.get(method)
            if role == "stranger":
                absent = http.request(method, path.format(job_id="0", graph_id="0"), json=body)
                assert refusal(http.request(method, address, json=body), 404) == refusal(absent, 404)
            elif role == "reader" and (method != "get" or path.endswith("/sharing")):
                assert "Only first" in refusal(http.request(method, address, json=body), 403)
            elif method != "delete":
                body = ok(http.get(address)) if method == "put" else body
                body = body and {name: value for name, value in body.items() if name != "notes"}
                assert http.request(method, address, json=body).status_code == 200, (method, path)
        elif path in ("/v1/graphs", "/v1/jobs") and method == "get":
            what, item = ("graphs", graph) if "graphs" in path else ("jobs", job)
            assert (item in listed(http, what)) == (role == "owner")
            assert (item in listed(http, what, shared=True)) == (role == "reader")
        elif method == "post" and "application/octet-stream" in operation["requestBody"]["content"]:
            labels = f"/v1/jobs/{job}"
            fields = {"/v1/classify": {"known": labels}, "/v1/compare": {"partitions": [labels]}}.get(path, {})
            fields |= {"/v1/graphs": {"nodes": ["new"]}, "/v1/detectability": {"groups": 1}}.get(path, {})
            reply = http.post(path, json={"graph": graph, **fields}, headers={"Prefer": "respond-async"})
            if role == "stranger":
                assert "no such graph" in refusal(reply, 404)
            elif path == "/v1/graphs" and role == "reader":
                assert "would store a copy" in refusal(reply, 403)
            else:
                assert http.delete(reply.raise_for_status().headers["location"]).status_code == 204
        else:
            assert path in ("/v1/me", "/v1/generate", "/v1/phase-diagram")  # which name nothing that is stored
    reply = http.post("/v1/infer", files={"graph": KARATE}, data={"start": f"/v1/jobs/{jobs_by_kind['infer']}"})
    assert "no such job" in refusal(reply, 404) if role == "stranger" else ok(reply)["result"]["groups"] == 2


def test_every_route_needs_a_token(lab):
    for stranger in (lab.http, lab.client("cavity_guess")):
        for method, path, _ in routes(lab):
            assert "token" in refusal(stranger.request(method, path.format(job_id="0", graph_id="0")), 401)
    assert lab.users[0].get("/v1/me", headers={"Host": "lab.example"}).is_success


def test_every_route_before_during_and_after_sharing(lab):
    owner, job = lab.users[0], karate_job(lab.users[0])
    graph, made = job["request"]["graph"], {"infer": job["id"]}
    for kind, fields in {"links": {}, "compare": {"partitions": ["club", job["links"]["self"]]}}.items():
        made[kind] = ok(owner.post(f"/v1/{kind}", json={"graph": graph, **fields}))["id"]
    addresses = [f"/v1/graphs/{graph}", *(f"/v1/jobs/{job}" for job in made.values())]

    def check(*roles):
        for http, role in zip(lab.users, ("owner", *roles), strict=True):
            check_every_route(lab, http, graph, made, role)

    check("stranger", "stranger")
    for address in addresses:
        assert give(owner, address, "second", "first")["users"] == ["second"]
    check("reader", "stranger")
    assert ok(lab.users[1].get(addresses[1])) == ok(owner.get(addresses[1]))
    for address in addresses:
        give(owner, address, everyone=True)
    check_every_route(lab, lab.users[2], graph, made, "reader")
    for address in addresses:
        take_back(owner, address)
    check("stranger", "stranger")


def sees_graph(http, job):
    """All that a job's routes draw from its graph must come and go together."""
    shown, groups, report = (ok(http.get(job + part)) for part in ("", "/groups", "/report.json"))
    (in_list,) = (
        item
        for shared in (False, True)
        for item in ok(http.get("/v1/jobs", params={"shared": shared}))["jobs"]
        if item["id"] == shown["id"]
    )
    assert len(shown["result"]["nodes"]) == 34
    (seen,) = {
        *(bool(fields["reading"]) for fields in (shown, in_list, report["job"])),
        '"reading":null' not in http.get(f"{job}/events").text,
        "graph_graphml" in shown["links"],
        http.get(f"{job}/graph.graphml").is_success,
        groups["groups"][0]["edges"] is not None,
        "Officer" in str(groups),
        *(bool(report.get(part)) for part in ("graph", "network", "matrix")),
        '"matrix":{"density"' in http.get(f"{job}/report").text,
    }
    return seen


def test_a_shared_job_does_not_give_its_graph(lab):
    owner, reader, _ = lab.users
    links = karate_job(owner)["links"]
    assert links["graph"] in give(owner, links["self"], "second")["notes"][0]
    assert (sees_graph(owner, links["self"]), sees_graph(reader, links["self"])) == (True, False)
    refusal(reader.get(links["graph"]), 404)
    give(owner, links["graph"], "second")
    assert sees_graph(reader, links["self"])
    assert "second" not in reader.get(links["self"]).text + reader.get(links["graph"]).text
    take_back(owner, links["self"])
    refusal(reader.get(links["self"]), 404)


def test_a_reader_cannot_pass_a_graph_on(lab):
    owner, reader, other = lab.users
    first = karate_job(owner)
    graph, before = first["links"]["graph"], [ok(http.get("/v1/me")) for http in (owner, reader)]
    give(owner, graph, "second")
    done = ok(reader.post("/v1/infer", json={"graph": first["request"]["graph"]}))
    job, after = done["links"]["self"], [ok(http.get("/v1/me")) for http in (owner, reader)]
    assert (done["owner"], ok(reader.get(graph))["owner"], after[1]["name"]) == ("second", "first", "second")
    assert after[0] == before[0]
    assert before[1]["stored_bytes"] < after[1]["stored_bytes"] < after[1]["max_stored_bytes"]
    refusal(owner.get(job), 404)
    assert "copy" in refusal(reader.post("/v1/infer", json={"graph": first["request"]["graph"], "nodes": ["x"]}), 403)

    assert "someone else's" in give(reader, job, everyone=True)["notes"][0]
    assert sees_graph(owner, job)
    assert sees_graph(reader, job)
    refusal(other.get(job), 404)
    assert done["id"] not in listed(other, "jobs", shared=True)
    give(owner, graph, "other")
    assert (sees_graph(reader, job), sees_graph(other, job)) == (False, True)
    owner.delete(graph)
    refusal(other.get(job), 404)
    assert not sees_graph(reader, job)


def test_taking_back_ends_streams_and_unfinished_jobs(lab):
    owner, reader, other = lab.users
    done, endless = karate_job(owner), submit(owner)
    links = done["links"]
    for address in (links["graph"], links["self"], endless):
        give(owner, address, "second", "other")
    on_graph, spared = (submit(http, "infer", {"graph": done["request"]["graph"], **SLOW}) for http in (reader, other))
    on_labels = submit(reader, "infer", {"graph": upload(reader)["id"], "truth": links["self"], **SLOW})
    with reader.stream("GET", f"{endless}/events", timeout=30) as stream:
        lines = stream.iter_lines()
        assert next(lines) == "event: progress"
        take_back(owner, endless)
        assert "event: done" not in list(lines)
    for address, job in ((links["graph"], on_graph), (links["self"], on_labels)):
        assert ok(reader.get(job))["error"] is None
        give(owner, address, "other")
        assert "no longer shared" in ok(reader.get(job))["error"]["detail"]
    on_deleted = submit(other, "infer", {"graph": upload(other)["id"], "truth": links["self"], **SLOW})
    owner.delete(links["self"])
    assert "no longer shared" in ok(other.get(on_deleted))["error"]["detail"]
    assert ok(other.post(f"{spared}/cancel"))["status"] == ok(owner.post(f"{endless}/cancel"))["status"] == "canceled"


def test_readers_are_checked(lab):
    owner = lab.users[0]
    sharing = f"/v1/graphs/{upload(owner)['id']}/sharing"
    assert ok(owner.put(sharing, data={"users": "second,other"}))["users"] == ["other", "second"]
    for name in ("Second", "*", "", "a\0"):
        assert repr(name) in refusal(owner.put(sharing, json={"users": ["second", name]}))
    assert "Did you mean `users`" in refusal(owner.put(sharing, json={"user": "second"}))
    refusal(owner.put(sharing, json={"users": ["second"] * 20_000}), 413)
    assert "users" in refusal(owner.delete(sharing, params={"users": "other"}))
    assert ok(owner.get(sharing)) == {"users": ["other", "second"], "everyone": False, "notes": []}


def test_users_have_their_own_idempotency_keys(lab):
    for route in ("/v1/graphs", "/v1/infer"):
        replies = (http.post(route, content=KARATE, headers={"Idempotency-Key": "same"}) for http in lab.users)
        assert len({reply.json()["id"] for reply in replies}) == 3


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_sharing_and_races_in_each_database(database, request, tmp_path, monkeypatch):
    url = request.getfixturevalue("postgres").new_database() if database == "postgres" else None
    settings = Settings(data_dir=tmp_path, database_url=url)
    migrate(engine := connect(settings), settings)
    store = Store(engine, settings)
    for name in "abc":
        Tokens(engine).add(name)
    graph = store.graph("a", add_graph(store, "a", {"graph": {"edges": [[1, 2], [2, 3]]}}, None))
    with pytest.raises(InputError, match="nobody"):
        share(store, graphs, graph, Readers(users=["b\0"]))
    share(store, graphs, graph, Readers(users=["b"]))
    job = store.job("b", add_job(store, "b", KINDS["infer"], {"graph": graph.id}, None))
    share(store, jobs, job, Readers(everyone=True))
    assert [store.page(jobs, user, 0, 9, shared=True)[1] for user in "abc"] == [1, 0, 0]

    def upload_with_key():
        return add_graph(store, "c", {"graph": {"edges": [[1, 2]]}}, "key")

    monkeypatch.setattr("worker.storing.begin", lambda: (monkeypatch.undo(), upload_with_key()))  # it is overtaken
    assert [upload_with_key()] == [row.id for row in store.page(graphs, "c", 0, 9, shared=False)[0]]

    monkeypatch.setattr("worker.storing.begin", lambda: share(store, graphs, graph, Readers()))
    with pytest.raises(Refusal, match="no such graph"):  # taken back while the job was planned
        add_job(store, "b", KINDS["infer"], {"graph": graph.id}, None)
    assert [(row.status, row.reading) for row in store.page(jobs, "b", 0, 9, shared=False)[0]] == [("failed", None)]

    share(store, graphs, graph, Readers(everyone=True))
    store.delete_graph("a", graph.id)
    store.delete_job("b", job.id)
    with engine.connect() as connection:
        assert connection.execute(sa.select(shares)).all() == []
    engine.dispose()


def test_the_token_is_checked_before_the_body_is_read(lab):
    with socket.create_connection(("127.0.0.1", lab.port)) as raw:
        raw.sendall(b"POST /v1/infer HTTP/1.1\r\nHost: x\r\nContent-Length: 9999\r\n\r\n")
        assert raw.recv(100).startswith(b"HTTP/1.1 401")


def test_tokens_are_revoked_and_never_kept(lab):
    made = lab.command("token", "add", "third", "--adopt")
    third = lab.client(made.stdout.strip())
    assert [graph["id"] for graph in ok(third.get("/v1/graphs"))["graphs"]] == [lab.earlier]
    first, adopted = lab.users[0], f"/v1/graphs/{lab.earlier}"
    give(third, adopted, "first")
    give(first, endless := submit(first), "third")
    with third.stream("GET", f"{endless}/events", timeout=30) as stream:
        assert lab.command("token", "revoke", "third").returncode == 0
        assert b"event: done" not in stream.read()
    assert "revoked" in refusal(third.get(endless), 401)
    assert give(first, endless, "third", "second")["users"] == ["second", "third"]  # it may stay, but not be added
    assert "valid token" in refusal(first.put(f"/v1/graphs/{upload(first)['id']}/sharing", json={"users": ["third"]}))
    assert (first.delete(endless).status_code, ok(first.get(adopted))["owner"]) == (204, "third")
    assert [line.split("\t")[::2] for line in lab.command("token", "list").stdout.splitlines()] == [
        ["first", "valid"],
        ["second", "valid"],
        ["other", "valid"],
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
    first, second, _ = lab.users
    blocker = running(first, submit(first))
    many = [submit(first) for _ in range(30)]
    one = submit(second, "generate", {"model": {"groups": 2, "c_in": 10, "c_out": 2}, "node_count": 300_000})
    first.post(f"{blocker}/cancel")
    assert ended(second, one)["status"] == "succeeded"
    assert all(ok(first.post(f"{job}/cancel"))["status"] == "canceled" for job in many)
