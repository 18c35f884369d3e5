"""docker-compose.yml's own commands, settings and health checks, run as plain processes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.calls import KARATE, result
from tests.reference import ROOT
from tests.servers import Cavity, Process, until

TEXT = (ROOT / "docker-compose.yml").read_text()


def test_there_is_no_default_password_and_one_published_port():
    assert not re.search(r"PASSWORD:?-", TEXT)
    assert [name for name, service in yaml.safe_load(TEXT)["services"].items() if "ports" in service] == ["api"]


def test_the_services_work_together(tmp_path, redis, postgres):
    server = Cavity(tmp_path)
    text = re.sub(r"\$\{\w+_PASSWORD[^}]*\}", "sesame", TEXT).replace("@redis:6379", f"@127.0.0.1:{redis.port}")
    text = text.replace("@postgres:5432/cavity", "@" + postgres.new_database().partition("@")[2])
    services = yaml.safe_load(text.replace("127.0.0.1:8000/", f"127.0.0.1:{server.port}/"))["services"]
    server.env |= services["api"]["environment"] | services["redis"]["environment"]
    server.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def is_healthy(name):
        return subprocess.run(services[name]["healthcheck"]["test"][1:], env=server.env).returncode == 0

    redis.stop()
    redis.command += services["redis"]["command"][1:]
    redis.start()
    assert not is_healthy("worker")
    token = server.command("token", "add", "first").stdout.strip()
    command = ["cavity", *services["api"]["command"], "--port", server.port]
    server.api = Process(command, tmp_path / "cavity.log", env=server.env)
    for _ in range(2):
        server.add_worker(*services["worker"]["command"])
    with server:
        until(lambda: 'cavity_workers{lane="small"} 2' in server.http.get("/metrics").text)
        assert is_healthy("api")
        assert is_healthy("worker")
        assert result(server.client(token), "infer", {"graph": KARATE})["groups"] == 2
    assert "sesame" not in server.log
