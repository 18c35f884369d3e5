"""Jobs on the command line, as real processes."""

import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
import time

import networkx as nx
import numba
import polars as pl
import pytest
from pydantic import BaseModel
from typer.testing import CliRunner

from app.local.command import command_of
from app.local.start import summaries
from app.local.wording import reworded
from tests.calls import CLUBS, ENDLESS, KARATE, ok, result
from tests.servers import CAVITY
from worker.jobs import KINDS
from worker.jobs.digest import Digest
from worker.jobs.fields import JobRequest, Table, content, forms_of
from worker.jobs.kind import Kind, Outcome, Plan
from worker.settings import Settings


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAVITY_DATA_DIR", str(tmp_path / "data"))
    (tmp_path / "karate.csv").write_bytes(KARATE)
    (tmp_path / "clubs.csv").write_bytes(CLUBS)
    yield
    assert not (tmp_path / "data").exists()
    assert not list(tmp_path.glob(".cavity-*"))


def cavity(*arguments, status=0, **options):
    done = subprocess.run([CAVITY, *arguments], capture_output=True, timeout=200, **options)
    assert done.returncode == status, done.stderr.decode()
    assert b"Traceback" not in done.stderr
    return done.stdout, done.stderr.decode()


def in_process(kind, *arguments):
    """Spares the start of a process, where only the options are in question."""
    return CliRunner().invoke(command_of(KINDS[kind], Settings()), arguments)


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", CAVITY, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return set(re.findall(r"^import time:.*\| +(\w+)$", done.stderr, re.MULTILINE)), done.stdout


def report_data(page):
    return json.loads(re.search(r'<script[^>]* id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])


def test_every_output_is_the_same_as_over_http(embedded, tmp_path):
    files = {"graph": ("karate.csv", KARATE), "truth": ("clubs.csv", CLUBS)}
    job = ok(embedded.http.post("/v1/infer", files=files, data={"seed": 3, "max_groups": 5}))
    outputs = {"nodes.csv": "a.csv", "nodes.parquet": "a.parquet", "graph.graphml": "a.graphml"}
    places = [f"--output={name}" for name in (*outputs.values(), "a.json", "a.html")]
    (tmp_path / "a.csv").touch(0o600)
    printed, said = cavity("infer", "karate.csv", "--truth", "clubs.csv", "--seed", "3", "--max-groups", "5", *places)

    assert printed == b""
    for route, name in outputs.items():
        assert (tmp_path / name).read_bytes() == embedded.http.get(f"{job['links']['self']}/{route}").content
    assert (tmp_path / "a.csv").stat().st_mode & 0o777 == 0o600
    assert json.loads((tmp_path / "a.json").read_bytes()) == job["result"]
    here, there = map(report_data, [(tmp_path / "a.html").read_text(), embedded.http.get(job["links"]["report"]).text])
    assert here["job"]["reading"] == there["job"]["reading"]
    assert here | {"job": None, "graph": None} == there | {"job": None, "graph": None}
    for line in ("karate.csv was read as", "34 nodes and 78 edges", "Set --directed if", "2 groups found", "Accuracy"):
        assert line in said
    assert "\x1b" not in said


def test_a_pipe_in_and_tables_as_json_or_attributes(embedded):
    known = '{"1": "Mr. Hi", "34": "Officer"}'
    options = ["--nodes", "clubs.csv", "--truth", "club", "--known", known, "--aggregates", "count"]
    printed, said = cavity("classify", "-", *options, "--aggregates", "mode", input=KARATE)
    fields = {"truth": "club", "known": known, "aggregates": "count,mode"}
    job = ok(embedded.http.post("/v1/classify", files={"graph": KARATE, "nodes": CLUBS}, data=fields))
    assert printed == embedded.http.get(job["links"]["nodes_csv"]).content
    assert "32 nodes labelled from 2 known" in said


def test_a_result_without_a_table_is_printed_as_json(embedded, tmp_path):
    model = {"groups": 2, "mean_degree": 3, "epsilon": 0.1}
    (tmp_path / "model.json").write_text(json.dumps(model))
    printed, said = cavity("detectability", "--model", "model.json")
    assert json.loads(printed) == result(embedded.http, "detectability", model=model)
    assert "The groups can be found" in said


def test_a_generated_graph_keeps_its_groups(embedded, tmp_path):
    model = {"groups": 2, "mean_degree": 3, "epsilon": 0.1}
    places = ["-o", "g.csv", "-o", "g.graphml", "-o", "g.parquet", "-o", "g.html"]
    _, said = cavity("generate", "--model", json.dumps(model), "--node-count", "200", *places)
    stored = f"/v1/graphs/{result(embedded.http, 'generate', model=model, node_count=200)['graph']}"
    assert (tmp_path / "g.csv").read_bytes() == embedded.http.get(f"{stored}/edges.csv").content
    assert pl.read_parquet("g.parquet").equals(pl.read_csv("g.csv", infer_schema=False))
    planted = pl.read_csv(io.BytesIO(embedded.http.get(f"{stored}/nodes.csv").content))["group"].to_list()
    assert [group for _, group in nx.read_graphml("g.graphml").nodes(data="group")] == planted
    assert "stored" not in said + (report_data((tmp_path / "g.html").read_text())["digest"]["explanation"])


class ToyRequest(JobRequest):
    many_tables: list[Table] | None = None


class ToyResult(BaseModel):
    pass


def toy(rows, *arguments):
    """Run a kind whose table holds these `rows`."""

    def run(request, work):
        return Outcome(ToyResult(), tables={"rows": pl.DataFrame({"row": rows(request, work)})})

    parts = ToyRequest, ToyResult, lambda *_: Plan(0, 0), run, lambda *_: Digest("Done", "")
    done = CliRunner().invoke(
        command_of(Kind("toy", "Try", *parts, {}, {"rows": ""}), Settings()), [*arguments, "-oa.csv"]
    )
    assert done.exit_code == 0, done.output
    return pl.read_csv("a.csv")["row"].to_list()


def test_a_new_kind_gets_its_options_and_its_table():
    def rows(request, _):
        return [str(content(table)) for table in request.many_tables]

    arguments = [f"--many-tables={table}" for table in ("clubs.csv", "club", '{"a": 1}')]
    assert toy(rows, *arguments) == [str(CLUBS), "club", "{'a': 1}"]


def test_compiling_does_not_use_up_the_time_limit():
    kernel = numba.njit(lambda: 1)

    def rows(_, work):
        if not kernel.signatures:
            kernel()
            time.sleep(0.05)  # however fast this machine compiles
        return [work.control.expired()]

    assert toy(rows, "--time-limit=0.05") == [False]


def test_help_lists_every_kind_without_loading_any():
    assert dict(summaries()) == {name: kind.summary for name, kind in KINDS.items()}
    modules, printed = imported("--help")
    assert all(name in printed for name in KINDS)
    assert "typer" in modules
    assert not modules & {"numpy", "polars", "pydantic"}


def test_a_job_loads_nothing_of_the_server():
    modules, printed = imported("infer", "karate.csv", "--groups", "3", "--view", "2")
    assert printed.startswith("node,group,p_0,p_1,probability")
    assert "numba" in modules
    assert not modules & {"celery", "fastapi", "networkx", "sklearn", "sqlalchemy", "starlette"}


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_is_an_option(kind):
    text = in_process(kind, "--help").output
    assert [name for name in forms_of(KINDS[kind].request) if f"--{name.replace('_', '-')} " not in text] in (
        [],
        ["graph"],
    )
    assert not re.search(r"curl|/v1/|stored graph|address|In a form", text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing.csv", "FILE: There is no file 'nothing.csv'."),
        (".", "FILE: '.' is a folder"),
        ("-", "FILE: The file is empty.\n"),
        ("- --truth -", "Standard input can be read only once"),
        ("karate.csv --max-groups 0", "--max-groups: Input should be greater than or equal to 1."),
        ("karate.csv --no-learn", "--no-learn holds a model fixed, but the request has no --model."),
        ('karate.csv --model {"groups":0}', "--model.groups: Input should be"),
        ("karate.csv --model {", "--model: "),
        ("karate.csv --truth club.csv", "--truth: There is no file 'club.csv'. The graph has no node attribute"),
        ("karate.csv --nodes club.csv", "--nodes: There is no file 'club.csv'."),
        ("karate.csv --groups 2 --view 3", "--view: this answer has views of 1 to 2 groups."),
        # An empty graph would be refused too, so these come before it is read.
        ("empty -o a.xlsx", "must end in .csv, .parquet, .graphml, .json or .html."),
        ("empty -o nowhere/a.csv", "'nowhere/a.csv' cannot be written: No such file or directory."),
        ("empty --truth clubs.csv -o link.csv", "'link.csv' is also an input"),
    ],
)
def test_a_refusal_speaks_of_the_command(arguments, message, tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    (tmp_path / "link.csv").symlink_to("clubs.csv")
    command = command_of(KINDS["infer"], Settings())
    with (tmp_path / "empty").open() as empty:
        monkeypatch.setattr(sys, "stdin", empty)
        monkeypatch.setattr(sys, "stderr", said := io.StringIO())
        with pytest.raises(SystemExit, match="1"):
            command(arguments.split())
    assert message in said.getvalue()
    assert "curl" not in said.getvalue()
    assert (tmp_path / "clubs.csv").read_bytes() == CLUBS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Lower `groups` or `max_groups`.", "Lower --groups or --max-groups."),
        ("Set header=true or header=false, or weight=none.", "Set --header or --no-header, or --weight none."),
        ("The graph's id 'send weight=1' is odd. Send `side`.", "The graph's id 'send weight=1' is odd. Give `side`."),
        ("Name the one that is meant `label`.", "Name the one that is meant `label`."),
        ("It has 9 cells (note that curl -d drops line ends), past 8.", "It has 9 cells, past 8."),
        ("It is one line. If it was sent with curl -d, use --data-binary.", "It is one line."),
    ],
)
def test_rewording(text, expected):
    assert reworded(text, forms_of(KINDS["infer"].request)) == expected


def test_a_failed_output_leaves_the_old_file_and_ids_do_not_drive_the_terminal(tmp_path):
    (tmp_path / "odd.csv").write_bytes(KARATE + b"1,\x1b[2Jx\n")
    (tmp_path / "old.graphml").write_text("old")
    _, said = cavity("infer", "odd.csv", "-o", "old.graphml", status=1)
    assert "XML cannot carry. Write Parquet or CSV." in said
    assert (tmp_path / "old.graphml").read_text() == "old"

    (tmp_path / "truth.csv").write_text("node,c\x1b[2J\x9blub\n1,a\n2,b\n")
    said = in_process("infer", "odd.csv", "--truth", "truth.csv", "-o", "a.csv").output
    assert r"c\x1b[2J\x9blub" in said
    assert not re.search("[\x1b\x9b]", said)


def test_a_closed_pipe_ends_quietly():
    options = ["--model", '{"groups": 2, "mean_degree": 3, "epsilon": 0.1}', "--node-count", "50000"]
    with subprocess.Popen([CAVITY, "generate", *options], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"source,target\n"
        process.stdout.close()
        assert process.stderr.read().startswith(b"A graph of 50,000 nodes")
    assert process.returncode == 0


def test_a_first_run_says_that_it_compiles_and_can_be_interrupted(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    with subprocess.Popen([CAVITY, "infer", "karate.csv", "-o", "a.csv"], stderr=subprocess.PIPE, env=env) as process:
        first = process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert first.startswith(b"Compiling")
        assert process.stderr.read() == b""
    assert process.returncode == -signal.SIGINT
    assert not (tmp_path / "a.csv").exists()


def test_a_terminal_shows_progress_and_gets_its_cursor_back():
    options = [f"--{name.replace('_', '-')}={value}" for name, value in ENDLESS.items()]
    screen, device = pty.openpty()
    shown, env = b"", os.environ | {"TERM": "xterm"}
    with subprocess.Popen([CAVITY, "phase-diagram", *options], stderr=device, env=env) as process:
        os.close(device)
        while shown.count(b"%") < 5:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
    shown += os.read(screen, 1 << 16)
    os.close(screen)
    assert process.returncode == -signal.SIGINT
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")
    assert b"Traceback" not in shown
