"""Schemathesis against the project's own OpenAPI page: no server error, and no reply outside its schema."""

import subprocess
import sys
from pathlib import Path
from typing import get_args

from tests.calls import CLUBS, KARATE, ok
from tests.servers import Cavity
from worker.jobs import KINDS
from worker.summary import GraphSummary

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_replies_follow_the_openapi_page(tmp_path):
    with Cavity(tmp_path, max_nodes=20_000, max_edges=100_000, threads=1) as server:
        job = ok(server.http.post("/v1/infer", files={"graph": KARATE, "truth": CLUBS}))
        # Reads get real ids, so that they reach real answers. Deletes keep their made-up ones.
        (tmp_path / "schemathesis.toml").write_text(
            '[[operations]]\ninclude-method = "GET"\n'
            f'parameters = {{ job_id = "{job["id"]}", graph_id = "{job["request"]["graph"]}" }}\n'
        )
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        options = ["--seed=1", "--max-examples=10", "--phases=examples,coverage,fuzzing", f"--checks={CHECKS}"]
        run = subprocess.run(
            [*command, *options, "--header=Prefer: wait=1", "--generation-database=none"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert run.returncode == 0, run.stdout[-8000:] + run.stderr[-2000:]
        assert "Traceback" not in server.log, server.log[server.log.find("Traceback") :][:4000]


def test_the_schema_holds_no_class_of_core():
    def classes(annotation):
        yield annotation
        fields = getattr(annotation, "model_fields", {}).values()
        for inner in (*get_args(annotation), *(field.annotation for field in fields)):
            yield from classes(inner)

    roots = [GraphSummary, *(model for kind in KINDS.values() for model in (kind.request, kind.result))]
    modules = {getattr(found, "__module__", "") for root in roots for found in classes(root)}
    assert "worker.jobs.parts" in modules
    assert [module for module in modules if module.startswith("core")] == []
