"""What a release stored must open in every later one.

Each folder in stored/ is a data folder of one format, which stored/record.py made with the release that wrote it.
"""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import networkx as nx
import pytest
import sqlalchemy as sa
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from core.kernels.compiled import KERNELS_VERSION
from tests.calls import ended, ok, refusal, result
from tests.reference import ROOT
from tests.servers import Cavity
from tests.stored.replies import body_of, media_type, send
from worker.database import connect, migrate
from worker.settings import Settings
from worker.tables import graphs, jobs, metadata

FORMATS = sorted(Path(__file__).with_name("stored").glob("format-*"))


def change_database(server, script):
    with closing(sqlite3.connect(server.data / "database" / "cavity.db")) as database:
        database.executescript(script)


def restored(stored, folder):
    server = Cavity(folder)
    shutil.copytree(stored, server.data)
    (server.data / "database").mkdir()
    change_database(server, (stored / "database.sql").read_text("utf-8"))
    return server


def without_new_fields(now, earlier):
    if isinstance(now, dict) and isinstance(earlier, dict):
        return {name: without_new_fields(now[name], earlier[name]) for name in earlier if name in now}
    if isinstance(now, list) and isinstance(earlier, list) and len(now) == len(earlier):
        return list(map(without_new_fields, now, earlier))
    return now


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def graph_in(graphml):
    return nx.node_link_data(nx.parse_graphml(graphml, force_multigraph=True))


def check_reply(reply, earlier):
    """Later releases may add fields and attributes, and columns at the end of a table."""
    assert reply.status_code == earlier["status"], reply.url
    if "body" not in earlier:
        return
    if media_type(reply) == "text/csv":
        rows = rows_of(earlier["body"])
        assert [row[: len(rows[0])] for row in rows_of(reply.text)] == rows, reply.url
    elif media_type(reply) == "application/vnd.apache.parquet":
        assert body_of(reply)[: len(earlier["body"])] == earlier["body"], reply.url
    elif media_type(reply) == "application/graphml+xml":
        now, before = graph_in(reply.text), graph_in(earlier["body"])
        assert without_new_fields(now, before) == before, reply.url
    else:
        assert without_new_fields(body_of(reply), earlier["body"]) == earlier["body"], reply.url


def check_queued_job(http, job, request):
    """Its stored input files must give the answer that the same files give when they are sent now."""
    done = ended(http, job)
    assert done["status"] == "succeeded", done["error"]
    assert done["result"]["accuracy"] > 0.9
    assert done["result"] == ok(send(http, request))["result"]


def check_repeated_request(http, job, request):
    assert ok(send(http, request))["links"]["self"] == job
    assert "different request" in refusal(send(http, request | {"data": request["data"] | {"seed": 1}}))


def check_new_jobs(http, graph):
    ids = [row[0] for row in rows_of(http.get(f"/v1/graphs/{graph}/nodes.csv?escape=false").text)[1:]]
    known = {ids[0]: "first", ids[-1]: "last"}
    for route, fields in {"infer": {"groups": 2}, "cluster": {"groups": 2}, "classify": {"known": known}}.items():
        nodes = result(http, route, graph=graph, **fields)["nodes"]
        assert [node["id"] for node in nodes] == ids
        assert [sum(node["marginals"]) for node in nodes] == pytest.approx([1] * len(ids), abs=1e-4)


@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
def test_stored_data_opens_whole(stored, tmp_path):
    record = json.loads((stored / "replies.json").read_text("utf-8"))
    with restored(stored, tmp_path) as server:
        http = server.http
        for path, earlier in record["replies"].items():  # first, since new jobs change the lists
            check_reply(http.get(path), earlier)
        names = {graph["id"]: graph["name"] for graph in ok(http.get("/v1/graphs"))["graphs"]}
        for job in ok(http.get("/v1/jobs"))["jobs"]:
            assert job["name"] == names.get(job["request"].get("graph"))
        assert ok(http.get("/v1/graphs?name=graph.csv"))["total"] == len(names) - 1  # one was generated
        for job, request in record["queued"].items():
            check_queued_job(http, job, request)
        for job, request in record["repeated"].items():
            check_repeated_request(http, job, request)
        for graph in ok(http.get("/v1/graphs"))["graphs"]:
            check_new_jobs(http, graph["id"])


def test_a_newer_format_is_refused(tmp_path):
    server = restored(FORMATS[0], tmp_path)
    path = min((server.data / "graphs").iterdir())
    path.write_bytes(path.read_bytes().replace(b'"format_version":1', b'"format_version":9'))
    with server:
        assert "newer Cavity" in refusal(server.http.post("/v1/infer", json={"graph": path.stem}), 409)
    change_database(server, "UPDATE alembic_version SET version_num = '9999'")
    assert "newer Cavity" in server.command("token", "list").stderr


def test_the_migrations_give_the_tables(tmp_path):
    settings = Settings(data_dir=tmp_path, database_url=None)
    migrate(engine := connect(settings), settings)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_earlier_graphs_and_jobs_get_their_names_in_postgresql(postgres, tmp_path):
    settings, options = Settings(data_dir=tmp_path, database_url=postgres.new_database()), config.Config()
    options.set_main_option("script_location", str(ROOT / "worker" / "migrations"))
    with (engine := connect(settings)).begin() as connection:
        options.attributes["connection"] = connection
        command.upgrade(options, "0003")
        earlier = sa.MetaData()
        earlier.reflect(connection)
        job = {"kind": "infer", "lane": "small", "status": "failed", "stage": "failed", "request": "{}"}
        job |= dict.fromkeys(("fraction", "attempt", "losses", "created_at"), 0)
        for number, name in enumerate(["é's.csv", "a\0", None]):
            row = {"id": str(number), "owner": "", "bytes": 0}
            connection.execute(earlier.tables["graphs"].insert(), row | {"summary": json.dumps({"name": name})})
            connection.execute(earlier.tables["jobs"].insert(), row | job | {"graph": str(number)})
    migrate(engine, settings)
    with engine.connect() as connection:
        for table in (graphs, jobs):
            assert list(connection.scalars(sa.select(table.c.name).order_by(table.c.id))) == [
                "é's.csv",
                "a\ufffd",
                None,
            ]
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    engine.dispose()


def test_a_layout_is_only_a_cache(tmp_path):
    with Cavity(tmp_path) as server:
        http = server.http
        graph = result(http, "generate", model={"groups": 2, "c_in": 9, "c_out": 1}, node_count=8000)["graph"]
        first, cached = result(http, "infer", graph=graph), server.data / "layouts" / f"{graph}.cavity"
        whole = cached.read_bytes()
        from_other_kernels = whole.replace(KERNELS_VERSION.encode(), b"0" * len(KERNELS_VERSION))
        for spoil in (
            lambda: shutil.rmtree(cached.parent),
            lambda: cached.write_bytes(whole[:5000]),
            lambda: cached.write_bytes(from_other_kernels),
        ):
            spoil()
            assert result(http, "infer", graph=graph) == first
            assert cached.read_bytes() == whole
        http.delete(f"/v1/graphs/{graph}")
        assert list(cached.parent.iterdir()) == []


def test_an_edge_of_weight_zero_in_format_1_is_none_to_a_job(tmp_path):
    with restored(FORMATS[0], tmp_path) as server:
        http = server.http
        files = {
            graph["id"]: http.get(f"/v1/graphs/{graph['id']}/edges.csv")
            for graph in ok(http.get("/v1/graphs"))["graphs"]
        }
        ((graph, edges),) = ((graph, reply.content) for graph, reply in files.items() if ",0.0\n" in reply.text)
        assert result(http, "infer", graph=graph, groups=2) == result(http, "infer", {"graph": edges}, groups=2)
