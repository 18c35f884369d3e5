"""Short ways to say what API tests often say."""

from tests.reference import ROOT
from tests.servers import until

KARATE = (ROOT / "examples" / "karate.csv").read_bytes()
CLUBS = (ROOT / "examples" / "karate-clubs.csv").read_bytes()
ASYNC = {"Prefer": "respond-async"}
# Minutes of work in the large lane, in small steps.
ENDLESS = {
    "groups": 2,
    "mean_degree": 3,
    "epsilon": [0.26 + k / 1000 for k in range(20)],
    "node_count": 50_000,
    "trials": 100,
}


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json()


def result(http, route, files=None, **fields):
    job = ok(http.post(f"/v1/{route}", files=files, data=fields) if files else http.post(f"/v1/{route}", json=fields))
    assert job["status"] == "succeeded"
    return job["result"]


def refusal(reply, status=422):
    """The detail of a problem with this status."""
    assert reply.headers["content-type"] == "application/problem+json"
    problem = ok(reply, status)
    assert problem["status"] == status
    return problem["detail"]


def upload(http, content=KARATE, **options):
    return ok(http.post("/v1/graphs", content=content, params=options), 201)


def submit(http, route="phase-diagram", fields=ENDLESS):
    return http.post(f"/v1/{route}", json=fields, headers=ASYNC).raise_for_status().json()["links"]["self"]


def running(http, job):
    until(lambda: (now := http.get(job).json())["status"] == "running" and now["progress"]["stage"] != "loading")
    return job


def ended(http, job):
    return ok(http.get(job, headers={"Prefer": "wait=60"}))


def stored_files(server):
    return sorted(path for name in ("graphs", "inputs", "results", "drafts") for path in (server.data / name).iterdir())
