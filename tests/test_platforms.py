"""Other people's machines: containers, old SQLite, Windows, a Redis with TLS, and missing extras."""

import re
import shutil
import sys

import numpy as np
import psutil
import pytest
from redis import Redis as Client

from tests.conftest import need
from tests.reference import ROOT
from tests.servers import Redis
from worker import arrayfile
from worker.broker import Broker
from worker.database import connect
from worker.machine import usable_memory
from worker.refusal import Refusal
from worker.settings import Settings

V1, V2, UNCAPPED = "memory.limit_in_bytes", "memory.max", 2**63 - 4096


@pytest.mark.parametrize(
    ("membership", "files", "cap"),
    [
        ("0::/", {V2: 1000}, 1000),
        ("0::/", {V2: "max"}, None),
        ("0::/slurm/job/step", {f"slurm/job/step/{V2}": "max", f"slurm/job/{V2}": 1000, f"other/{V2}": 5}, 1000),
        ("4:memory:/docker/abc\n3:cpu,cpuacct:/\n0::/", {f"memory/{V1}": 1000}, 1000),
        ("4:memory:/job", {f"memory/job/{V1}": 1000, f"memory/{V1}": UNCAPPED}, 1000),
        ("4:memory:/", {f"memory/{V1}": UNCAPPED}, None),
        (None, {}, None),
    ],
)
def test_a_containers_memory_cap_is_honoured(tmp_path, membership, files, cap):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_memory(tmp_path) == (cap or psutil.virtual_memory().total)


def test_no_sql_is_too_new_for_sqlite_3_34():
    too_new = re.compile(r"\.(returning|return_defaults|drop_column|unixepoch)\(|\.is_(not_)?distinct_from\(|full=True")
    sources = [path for package in ("app", "worker") for path in (ROOT / package).rglob("*.py")]
    assert [path.name for path in sources if too_new.search(path.read_text("utf-8"))] == []


def test_a_workers_threads_are_capped_before_it_imports_anything(server):
    server.wait_until_ready()
    (small,) = (worker for worker in server.workers() if "small" in worker.cmdline())
    at_its_start = small.environ()
    assert {at_its_start[f"{name}_NUM_THREADS"] for name in ("OPENBLAS", "OMP", "NUMBA")} == {"1"}


def test_postgresql_without_its_driver_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(Refusal, match=r"pip install '\.\[postgresql\]'"):
        connect(Settings(database_url="postgresql:///cavity"))


def test_on_windows_no_file_stays_mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(arrayfile, "_ON_WINDOWS", True)
    with arrayfile.draft(arrayfile.Bundle({"numbers": np.arange(5)}), tmp_path) as file:
        file.publish(path := tmp_path / "stored")
    numbers = arrayfile.read(path).arrays["numbers"]
    assert str(path) not in [mapping.path for mapping in psutil.Process().memory_maps()]
    assert (numbers.tolist(), numbers.flags.writeable) == ([0, 1, 2, 3, 4], True)


def test_redis_must_show_a_trusted_certificate_for_its_name(tmp_path, monkeypatch):
    need(shutil.which("redis-server") and shutil.which("openssl"), "Redis or OpenSSL")
    redis = Redis(tmp_path, tls=True)

    def trouble_and_messages(host):
        broker = Broker(f"rediss://{host}:{redis.port}")
        broker.send("job", "worker")
        broker.close()
        with Client.from_url(redis.url) as client:
            return broker.trouble(), client.llen("cavity.worker")

    try:
        trouble, messages = trouble_and_messages("127.0.0.1")
        assert ("certificate is not trusted: self" in trouble, messages) == (True, 0)
        monkeypatch.setenv("SSL_CERT_FILE", str(redis.certificate))
        trouble, messages = trouble_and_messages("localhost")
        assert ("Hostname mismatch" in trouble, messages) == (True, 0)
        assert trouble_and_messages("127.0.0.1") == (None, 1)
    finally:
        redis.stop()
