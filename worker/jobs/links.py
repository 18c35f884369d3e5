"""POST /v1/links"""

from typing import Annotated

import polars as pl
from pydantic import BaseModel, Field

from core.fitting.meaning import Weights
from core.formats.pairs import read_pairs
from core.tasks.links.task import DEFAULT_TOP, MOST_TOP, Conclusion, Link, check_request, links_memory, predict
from core.things.errors import blame
from worker.arrayfile import Bundle, pack_frame, unpack_frame
from worker.jobs.digest import Digest, Listing, counted, decimal
from worker.jobs.fields import GraphFields, JobRequest, Table, content
from worker.jobs.infer import TRIANGLES
from worker.jobs.kind import Kind, Outcome, Plan, Submission, Work, size_of
from worker.jobs.labels import show_reading

INLINE_PAIRS = 10_000
LISTED = 20  # of each list, in the report
PAIR_WORK, EDGE_WORK = 10, 30  # what each costs, as a fit of this many groups does for an edge
SCORE = "A score is the chance that the pair is a missing link, if a tenth of all links are missing at random."
HEADLINES: dict[Conclusion, str] = {
    "predictable": "Missing links can be predicted",
    "degrees_only": "Links cannot be predicted beyond the degrees",
    "unknown": "It cannot be known whether links can be predicted",
}


class LinksRequest(JobRequest, GraphFields):
    pairs: Table = Field(
        default=None, description='Pairs to score, linked or not: a table of source and target, or `[["a", "b"], …]`.'
    )
    top: int = Field(
        default=DEFAULT_TOP, ge=0, le=MOST_TOP, description="How many missing links to find, and suspicious ones."
    )
    weights: Weights = Field(default="auto", description="As for `infer`. `ignore` keeps only their signs.")


class ScoredLink(BaseModel):
    source: str
    target: str
    score: float = Field(description=f"{SCORE} A link is scored as if it were absent.")


class ScoredPair(ScoredLink):
    linked: bool = Field(description="Whether the graph has this link.")


class LinksResult(BaseModel):
    conclusion: Conclusion = Field(description="Whether links can be predicted beyond what the degrees say.")
    explanation: str
    estimated_auc: float | None = Field(
        description="The chance that a missing link scores above a random absent pair, measured on hidden links. "
        "Null if they are too few, or the time limit came first."
    )
    estimated_auc_interval: Annotated[list[float], Field(min_length=2, max_length=2)] | None = Field(
        description="Holds that chance 95 times in 100."
    )
    degree_auc: float | None = Field(description="The same chance for the product of the two degrees.")
    score_meaning: str
    missing: list[ScoredLink] = Field(description="The absent pairs with the highest scores, the best first.")
    suspicious: list[ScoredLink] = Field(description="The links with the lowest scores, the worst first.")
    pair_count: int | None = Field(description="The rows of `pairs`. Null without them.")
    pairs: list[ScoredPair] | None = Field(
        description="As they were given. Null if there are none, or over 10,000. All are in `pairs.csv`."
    )
    converged: bool = Field(description="False if the time limit cut the work short.")
    notes: list[str]


def plan(request: LinksRequest, submission: Submission) -> Plan:
    network, inputs, count = submission.network, Bundle(), 0
    assert network
    graph = network.graph
    check_request(graph, request.top, request.weights)
    if request.pairs is not None:
        with blame("pairs"):
            pairs = read_pairs(content(request.pairs), network, submission.settings.limits)
        inputs.arrays.update(ends=pairs.ends, given=pack_frame(pairs.given))
        show_reading(inputs, "pairs", pairs.reading)
        count = len(pairs.ends)
    text = inputs.arrays["given"].nbytes if count else 0
    return Plan(
        links_memory(graph, count, request.top, request.weights) + 4 * text,
        EDGE_WORK * (size_of(graph) + 5 * request.top) + PAIR_WORK * count,
        text + 8 * count + 200 * request.top,
        inputs,
    )


def run(request: LinksRequest, work: Work) -> Outcome:
    arrays, options = work.inputs.arrays, (request.top, request.weights, request.seed, request.time_limit)
    found = predict(work.network.graph, arrays.get("ends"), *options, work.control)
    missing, suspicious = _frame(found.missing), _frame(found.suspicious)
    table, inline = missing, None
    if found.scores is not None:
        table = unpack_frame(arrays["given"]).with_columns(score=pl.Series(found.scores))
        if len(table) <= INLINE_PAIRS:
            inline = table.with_columns(linked=pl.Series(found.linked)).to_dicts()
    same = ("conclusion", "explanation", "estimated_auc", "estimated_auc_interval", "degree_auc", "converged", "notes")
    fields = {name: getattr(found, name) for name in same} | {
        "score_meaning": SCORE,
        "missing": missing.to_dicts(),
        "suspicious": suspicious.to_dicts(),
        "pair_count": None if found.scores is None else len(table),
        "pairs": inline,
    }
    return Outcome(LinksResult.model_validate(fields), tables={"pairs": table})


def _frame(links: list[Link]) -> pl.DataFrame:
    rows = [(str(link.source), str(link.target), link.score) for link in links]
    return pl.DataFrame(rows, {"source": pl.String, "target": pl.String, "score": pl.Float64}, orient="row")


def digest(result: LinksResult, _: LinksRequest) -> Digest:
    ends = result.estimated_auc_interval
    facts = [
        ("Estimated AUC", decimal(result.estimated_auc, 3)),
        ("Its 95% interval", f"{decimal(ends[0], 3)} to {decimal(ends[1], 3)}" if ends else None),
        ("By the degrees alone", decimal(result.degree_auc, 3)),
        ("Scored", counted(result.pair_count, "pair") if result.pair_count else None),
    ]
    lists = {"Your pairs": result.pairs, "Missing links": result.missing, "Suspicious links": result.suspicious}
    listings = [
        Listing(
            title if len(links) <= LISTED else f"{title}: the first {LISTED} of {len(links):,}",
            ("Source", "Target", "Score"),
            [(link.source, link.target, f"{link.score:.3g}") for link in links[:LISTED]],
        )
        for title, links in lists.items()
        if links
    ]
    explanation = f"{result.explanation} {SCORE}"
    return Digest(HEADLINES[result.conclusion], explanation, facts, result.conclusion != "predictable", listings)


LINKS = Kind(
    "links",
    "Predict missing links, and find those that look wrong",
    LinksRequest,
    LinksResult,
    plan,
    run,
    digest,
    {"graph": TRIANGLES, "pairs": [["a", "d"], ["a", "b"]], "top": 3},
    {"pairs": "Source, target and score of the `pairs` as they were given, or else of the missing links."},
)
