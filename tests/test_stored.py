"""What a release stored must open in every later one. Each folder in stored/ is a data folder of one format."""

import json
import shutil
import sqlite3
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from worker.stored import unpack_network

from core.kernels.layout import LOOKAHEAD, PARTS
from tests.calls import refusal, result
from tests.servers import Cavity
from worker import arrayfile
from worker.database import connect, migrate
from worker.settings import Settings
from worker.tables import metadata

FORMATS = sorted(Path(__file__).with_name("stored").iterdir())


def restored(stored, folder):
    server = Cavity(folder)
    shutil.copytree(stored, server.data)
    (server.data / "database").mkdir()
    with sqlite3.connect(server.data / "database" / "cavity.db") as database:
        database.executescript((stored / "database.sql").read_text("utf-8"))
    return server


def holds(reply, earlier):
    """Later releases may add fields."""
    if isinstance(earlier, dict):
        return all(name in reply and holds(reply[name], value) for name, value in earlier.items())
    return reply == earlier


@pytest.mark.parametrize("stored", FORMATS, ids=lambda path: path.name)
def test_stored_data_opens_whole(stored, tmp_path):
    with restored(stored, tmp_path) as server:
        for path, earlier in json.loads((stored / "replies.json").read_text("utf-8")).items():
            reply = server.http.get(path)
            assert reply.text == earlier if ".csv" in path else holds(reply.json(), json.loads(earlier))
        for path in (server.data / "graphs").iterdir():
            layout = unpack_network(arrayfile.read(path)).graph.layout
            assert len(layout.opposite) >= layout.slot_count + LOOKAHEAD, "kernels read this far"
            assert layout.cuts.shape[1] == PARTS + 1
            assert result(server.http, "infer", graph=path.stem, groups=2)["node_count"] == layout.node_count


def test_a_newer_format_is_refused(tmp_path):
    server = restored(FORMATS[0], tmp_path)
    path = next((server.data / "graphs").iterdir())
    path.write_bytes(path.read_bytes().replace(b'"format_version":1', b'"format_version":9'))
    with server:
        assert "newer Cavity" in refusal(server.http.post("/v1/infer", json={"graph": path.stem}), 409)
    with sqlite3.connect(server.data / "database" / "cavity.db") as database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "newer Cavity" in server.command("token", "list").stderr


def test_the_migrations_give_the_tables(tmp_path):
    settings = Settings(data_dir=tmp_path, database_url=None)
    migrate(engine := connect(settings), settings)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
