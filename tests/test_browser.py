"""The page and the report in real Chromium. Every test also fails on a console error or an outside request."""

import io
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.calls import CLUBS, ENDLESS, KARATE, ok, result
from tests.conftest import need
from tests.families import ring
from tests.graphs import edges_of
from tests.reference import as_csv
from tests.servers import Cavity
from tests.weighted import correlation_matrix

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    """One window, in which each test gets a tab. A window takes seconds to open."""
    path = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        window = playwright.chromium.launch(executable_path=path, args=QUIET).new_context()
        window.new_page()  # or it would close with each test's tab
        yield window


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.expected_status = None  # Chromium logs every refusal

    def on_console(message):
        if message.type == "error" and f"status of {page.expected_status}" not in message.text:
            faults.append(message.text)

    page.on("console", on_console)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    page.on("request", lambda sent: re.match(r"http://127\.0\.0\.1:|file:|blob:", sent.url) or faults.append(sent.url))
    yield page
    page.close()
    assert not faults


def choose(page, field, content, name="file.csv"):
    page.locator(f"#{field}").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def run(page, headline):
    page.get_by_role("button", name="Run").press("Enter")
    expect(page.locator("#report h2")).to_have_text(headline)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text()


@pytest.mark.parametrize(
    ("kind", "headline"),
    [("Find groups", "2 groups found"), ("Cluster", "2 groups found"), ("Classify", "32 nodes labelled from 2 known")],
)
def test_from_upload_to_result(page, embedded, kind, headline):
    page.goto(embedded.url)
    choose(page, "graph", KARATE)
    expect(page.locator("#reading")).to_contain_text("34 nodes and 78 edges")
    page.get_by_role("radio", name=kind).check()
    if kind == "Classify":
        choose(page, "known", b"node,club\n1,Mr. Hi\n34,Officer\n")
    else:
        page.get_by_label("Number of groups").fill("2")
    run(page, headline)
    expect(page.get_by_role("img", name="The network").locator(".scatterlayer .point")).to_have_count(34)
    assert downloaded(page, "Save SVG: The network").startswith("<svg")
    assert len(downloaded(page, "All nodes as CSV").splitlines()) == 35
    page.get_by_label("Search nodes").fill("34")
    expect(page.locator(".nodes tbody tr")).to_have_count(1)

    page.reload()
    page.get_by_role("button", name="Open").first.click()
    expect(page.locator("#report h2")).to_have_text(headline)


def test_examples_and_coarser_views_on_a_narrow_screen(page, embedded):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(embedded.url)
    page.get_by_role("button", name="Pure noise").click()
    run(page, "No groups found")
    page.get_by_role("button", name="Planted groups").click()
    run(page, "4 groups found")
    page.get_by_label("Coarser and finer views").first.press("ArrowLeft")
    expect(page.get_by_role("img", name="The network").locator(".legendtext")).to_have_count(3)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_bad_file_is_explained_beside_it(page, embedded):
    page.expected_status = 422
    page.goto(embedded.url)
    choose(page, "graph", b"source,target\na,b\nc\nd,e\n")
    expect(page.locator("[data-error=graph]")).to_contain_text("line 3")


def test_following_advice_and_seeing_how_the_files_were_read(page, embedded):
    page.expected_status = 422
    page.goto(embedded.url)
    choose(
        page, "graph", b"".join(b"1600000000,%s\n" % row for row in KARATE.splitlines()[1:]).decode().encode("utf-16")
    )
    expect(page.locator("[data-error=graph]")).to_contain_text("encoding=utf-16")
    page.locator("details:has([name=encoding])").evaluate("details => details.open = true")
    page.get_by_label("Encoding").fill("utf-16")
    page.get_by_label("Encoding").blur()
    expect(page.locator("#reading")).to_contain_text("The ends are column 2 and column 3")
    page.get_by_role("radio", name="Classify").check()
    choose(page, "known", "node,club\n1,Café\n2,NA\n34,Thé\n".encode("utf-16"))
    run(page, "32 nodes labelled from 2 known")
    for note in ("The ends are column 2 and column 3", "Taken for no label: NA"):
        expect(page.locator("#report .reading")).to_contain_text(note)


def test_cancelling(page, embedded):
    page.goto(embedded.url)
    page.get_by_role("button", name="Planted groups").click()
    page.get_by_label("Number of groups").fill("100")
    page.get_by_text("More options").click()
    page.get_by_label("Starts for each fit").fill("1000")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#stage")).to_have_text("fitting 100 groups")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#report")).to_have_text("The job was canceled.")


def test_a_token(page, tmp_path):
    server, page.expected_status = Cavity(tmp_path), 401
    token = server.command("token", "add", "lab").stdout.strip()
    with server:
        page.goto(server.url)
        page.get_by_label("needs a token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#token-error")).to_contain_text("unknown or revoked")
        page.get_by_label("needs a token").fill(token)
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Karate club").click()
        run(page, "2 groups found")
        assert token not in page.locator("#curl").text_content()


def test_users_text_stays_text_in_the_page_the_curl_line_and_a_mailed_report(page, embedded, tmp_path):
    graph = re.sub(rb"(?m)^1,", HOSTILE.encode() + b",", KARATE)
    files = {
        "graph": ("<img src=x> $(a) 'b';.csv", graph),
        "truth": ("t.csv", CLUBS.replace(b"Officer", HOSTILE.encode())),
    }
    page.goto(embedded.url)
    for field, (name, content) in files.items():
        (tmp_path / name).write_bytes(content)
        choose(page, field, content, name)
    run(page, "2 groups found")
    line = shlex.split(page.locator("#curl").text_content())
    assert b'"succeeded"' in subprocess.run(line, cwd=tmp_path, capture_output=True, check=True).stdout

    (saved := tmp_path / "report.html").write_text(downloaded(page, "Save the report"))
    for address in (None, saved.as_uri()):
        if address:
            page.goto(address)
        page.get_by_label("Search nodes").fill("<script>")
        expect(page.locator(".nodes tbody td").first).to_have_text(HOSTILE)
        expect(page.locator("#report img, #report script")).to_have_count(0)


MODEL = {"groups": 5, "c_in": 0, "c_out": 18}


@pytest.mark.parametrize(
    ("route", "fields", "headline", "plots"),
    [
        ("detectability", {"model": MODEL}, "hard to find", 2),
        ("generate", {"model": MODEL, "node_count": 100}, "100 nodes", 0),
        ("phase-diagram", {**ENDLESS, "epsilon": [0.1, 0.5], "node_count": 1000, "trials": 2}, "1 of 2 points", 3),
    ],
)
def test_reports_of_jobs_on_models(page, embedded, route, fields, headline, plots):
    page.goto(embedded.url + ok(embedded.http.post(f"/v1/{route}", json=fields))["links"]["report"])
    expect(page.locator("h1")).to_contain_text(headline)
    expect(page.locator(".js-plotly-plot")).to_have_count(plots)


def test_a_classifications_report_gives_the_interval(page, embedded):
    header, *rows = CLUBS.splitlines()
    job = ok(embedded.http.post("/v1/classify", files={"graph": KARATE, "known": b"\n".join([header, *rows[::3]])}))
    page.goto(embedded.url + job["links"]["report"])
    shown = page.locator(".facts div", has_text="Its 95% interval").locator("dd").inner_text()
    ends = [float(end.rstrip("%")) / 100 for end in shown.split(" to ")]
    assert ends == pytest.approx(job["result"]["estimated_accuracy_interval"], abs=0.006)


def test_a_phase_diagram_marks_the_threshold_on_each_side(page, embedded):
    fields = {"groups": 3, "mean_degree": 9, "epsilon": [0.2, 0.7, 8], "node_count": 500, "trials": 1}
    page.goto(embedded.url + ok(embedded.http.post("/v1/phase-diagram", json=fields))["links"]["report"])
    lines = page.locator(".js-plotly-plot").first.evaluate("plot => plot.layout.shapes.map(line => line.x0)")
    assert lines == pytest.approx([0.4, 4])


def test_a_large_graphs_report_shows_its_groups_and_stays_small(page, embedded):
    model = {"groups": 6, "mean_degree": 8, "epsilon": 0.05}
    graph = result(embedded.http, "generate", model=model, node_count=200_000)["graph"]
    job = ok(embedded.http.post("/v1/infer", json={"graph": graph, "groups": 6}))
    assert len(page.goto(embedded.url + job["links"]["report"]).body()) < 10e6
    expect(page.get_by_role("img", name="The groups and their links").locator(".point")).to_have_count(6)


def test_the_report_shows_typical_weights_and_sides(page, embedded):
    def show(matrix):
        np.save(file := io.BytesIO(), matrix)
        page.goto(
            embedded.url + ok(embedded.http.post("/v1/infer", files={"graph": file.getvalue()}))["links"]["report"]
        )

    show(correlation_matrix(90, 3, 0, shared=0)[0])
    expect(page.get_by_text("3 groups found")).to_be_visible()
    expect(page.get_by_text("Typical weight", exact=True)).to_be_visible()
    expect(page.get_by_text("Affinity", exact=True)).to_have_count(1)
    show(np.random.default_rng(0).random((40, 30)))
    expect(page.get_by_text("No groups found")).to_be_visible()
    expect(page.get_by_text("1 + 1")).to_be_visible()


@pytest.mark.parametrize(
    ("edges", "fields", "headline"),
    [
        (as_csv(edges_of(ring(300, 4))), {}, "There is structure, but no natural groups"),
        (KARATE, {"max_groups": 1}, "Nothing was tested"),
    ],
    ids=["a ring", "one group allowed"],
)
def test_the_headline_claims_no_more_than_was_shown(page, embedded, edges, fields, headline):
    job = ok(embedded.http.post("/v1/infer", files={"graph": edges}, data=fields))
    page.goto(embedded.url + job["links"]["report"])
    expect(page.locator(".verdict.doubtful h1")).to_have_text(headline)


def test_the_report_gives_the_stability_and_leaves_out_nodes_without_edges(page, embedded):
    files = {"graph": KARATE, "nodes": CLUBS + b"35,Officer\n36,Officer\n"}
    page.goto(embedded.url + ok(embedded.http.post("/v1/infer", files=files))["links"]["report"])
    expect(page.locator(".verdict")).to_contain_text("Stability")
    expect(page.locator(".verdict")).to_contain_text("2 nodes have no edge")
    expect(page.get_by_text("Nodes without edges are left out.")).to_be_visible()


def test_the_explorer(page, embedded):
    page.goto(embedded.url)
    page.get_by_text("What can be found at all?").click()
    expect(page.locator("#explorer-verdict h3")).to_have_text("The groups can be found")
    page.locator("#explore-epsilon").fill("0.4")
    expect(page.locator("#explorer-verdict h3")).to_have_text("The groups cannot be found")
    expect(page.locator("#explorer-plot .js-plotly-plot")).to_be_visible()


def test_the_api_page_works_offline(page, embedded):
    page.goto(f"{embedded.url}/docs")
    expect(page.get_by_text("/v1/infer").first).to_be_visible()
