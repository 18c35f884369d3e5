"""Other people's clients, against a real server."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.calls import KARATE, ok
from tests.conftest import need
from tests.reference import ROOT

GENERATOR = Path(sys.prefix, "generator", "bin")  # see the Makefile
USE_THE_CLIENT = """
import importlib, pkgutil, sys

from generated import Client, api, models
from generated.api.answers import download_csv, download_graphml, download_parquet, list_nodes
from generated.api.graphs import upload_graph
from generated.api.jobs import show_job
from generated.api.run_a_job import cluster, detectability, infer
from generated.types import File

for module in pkgutil.walk_packages(api.__path__, "generated.api."):
    importlib.import_module(module.name)
client = Client(sys.argv[1], raise_on_unexpected_status=True, httpx_args={"trust_env": False})
karate, clubs = (File(open(path, "rb"), "table.csv") for path in sys.argv[2:])

assert upload_graph.sync(client=client, body=karate, directed=True).directed
graph = upload_graph.sync(client=client, body=models.GraphFieldsForm(graph=karate, nodes=clubs))
assert graph.node_count == 34, graph
job = cluster.sync(client=client, body=models.ClusterRequest(graph=graph.id, truth="club"), prefer="respond-async")
job = show_job.sync(job.id, client=client, prefer="wait=60")
assert isinstance(job, models.ClusterJob) and job.result.accuracy > 0.9, job

job = infer.sync(client=client, body=models.InferRequestForm(graph=karate, truth=clubs, groups=2))
assert job.result.accuracy > 0.9, job
assert len(list_nodes.sync(job.id, client=client, limit=5).nodes) == 5
assert download_csv.sync(job.id, client=client).startswith("node,group")
assert download_parquet.sync(job.id, client=client).payload.read(4) == b"PAR1"
assert download_graphml.sync(job.id, client=client).payload.read(5) == b"<?xml"

model = models.ModelFields(groups=2, mean_degree=3, epsilon=0.1)
job = detectability.sync(client=client, body=models.DetectabilityRequest(model=model))
assert job.result.phase == "easy", job
assert show_job.sync("0", client=client).status == 404
"""


def test_a_generated_client_has_every_route_and_runs_jobs(embedded, tmp_path):
    generator = need(shutil.which("openapi-python-client", path=GENERATOR), "openapi-python-client")
    page = ok(embedded.http.get("/openapi.json"))
    (tmp_path / "openapi.json").write_text(json.dumps(page))
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "env": os.environ | {"PATH": str(GENERATOR)}}

    arguments = ["--path=openapi.json", "--output-path=generated", "--meta=none", "--fail-on-warning"]
    done = subprocess.run([generator, "generate", *arguments], **options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    routes = [operation["operationId"] for path in page["paths"].values() for operation in path.values()]
    assert sorted(path.stem for path in tmp_path.glob("generated/api/*/[!_]*.py")) == sorted(routes)

    files = [ROOT / "examples" / name for name in ("karate.csv", "karate-clubs.csv")]
    done = subprocess.run([GENERATOR / "python", "-c", USE_THE_CLIENT, embedded.url, *files], **options)
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("body", ["--data-binary @-", "--form graph=@-", "--request POST --upload-file -"])
def test_a_body_outlasts_an_offer_of_http_2(embedded, body):
    """Java's default client makes the same offer."""
    command = [need(shutil.which("curl"), "curl"), "--verbose", "--http2", *body.split(), f"{embedded.url}/v1/graphs"]
    done = subprocess.run(command, input=KARATE, capture_output=True, check=True, timeout=60)
    assert b"> Upgrade: h2c" in done.stderr
    assert json.loads(done.stdout)["edge_count"] == 78
    assert not re.search("Unsupported upgrade|WebSocket", embedded.log)


def test_a_redirect_keeps_the_scheme_that_a_proxy_hides(embedded):
    reply = embedded.http.get("/v1/jobs/?limit=1")
    assert (reply.status_code, reply.headers["location"]) == (307, "/v1/jobs?limit=1")
    assert "jobs" in ok(embedded.http.send(reply.next_request))
