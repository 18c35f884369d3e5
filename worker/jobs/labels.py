"""Labels, such as `truth`: matched to a graph's nodes when a job is submitted, and scored against when it ends."""

import re
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from core.formats.export import node_frame
from core.formats.ids import ABSENT, locate
from core.formats.labellings import carried_over
from core.formats.node_table import Labels, labels_from_column, labels_from_table, read_matched_table
from core.formats.reading import TableReading
from core.formats.sided_ids import SidedIds
from core.formats.words import respelled
from core.things.arrays import Ints
from core.things.errors import InputError, LimitError, blame
from core.things.guide import Fitted, Labelling, names_of_groups
from core.things.scores import UNKNOWN, confusion, score
from worker.answers import Answers
from worker.arrayfile import Bundle
from worker.jobs.fields import content
from worker.jobs.kind import Submission
from worker.refusal import Refusal

MAX_CLASSES = 10_000
CONFUSION_CLASSES = 256
# Only the path counts: nothing is fetched.
_JOB_ADDRESS = re.compile(
    r"(?:https?://[^?]*?)?/v1/jobs/(?P<id>[^/?]+)(?:/|/nodes(?:\.csv)?)?(?:\?groups=(?P<groups>[1-9][0-9]{0,9}))?"
)


class Confusion(BaseModel):
    classes: list[str]
    counts: list[list[int]] = Field(
        description="A row for each true class, and a column for each group or predicted class."
    )


class Agreement(BaseModel):
    """All are null without `truth`."""

    overlap: float | None = Field(
        default=None, description="0 for putting every node in the largest class, 1 for no errors."
    )
    accuracy: float | None = None
    nmi: float | None = Field(default=None, description="Normalised mutual information.")
    ari: float | None = Field(default=None, description="The adjusted Rand index, which finer groups do not flatter.")


class Scored(Agreement):
    scored_nodes: int | None = None
    confusion: Confusion | None = Field(default=None, description="Up to 256 classes and 256 groups.")


def add_labels(inputs: Bundle, field: str, given: Any, submission: Submission, most: int = MAX_CLASSES) -> None:
    """Put each node's class in `inputs.arrays[field]`, and the classes' names in `inputs.meta[field]`.

    A table or an attribute may have at `most` so many classes.
    """
    network, limits = submission.network, submission.settings.limits
    assert network
    with blame(field):
        if isinstance(given, str) and (address := _JOB_ADDRESS.fullmatch(given.strip())):
            answers = _answers_at(address, field, submission)
            kind, labels = "job", _of_answers(answers, network.ids)
        elif isinstance(given, str):
            nodes = node_frame(network.graph, network.nodes)
            kind, labels = "node attribute", labels_from_column(nodes[_attribute(given, nodes.columns[1:])])
        else:
            table = read_matched_table(content(given), network.ids, limits, SidedIds.of(network.graph))
            kind, labels = table.format, labels_from_table(table, network.ids)
        if len(labels.classes) > most and kind != "job":
            raise LimitError(
                f"It has {len(labels.classes):,} different labels, past the limit of {most:,}. Is it the right column?"
            )
    if labels.is_answer:
        inputs.meta.setdefault("answers", []).append(field)
    # Both must spell a class alike, for a prediction to be scored.
    classes = respelled(labels.classes, inputs.meta.get("known", []))
    changed = [f"{old[:40]!r} as {new[:40]!r}" for old, new in zip(labels.classes, classes, strict=True) if old != new]
    notes = labels.notes + [f"Classes were spelled as in `known`: {', '.join(changed[:5])}."] * bool(changed)
    inputs.arrays[field], inputs.meta[field] = labels.codes.astype(np.int32), classes
    labelled = np.count_nonzero(labels.codes != UNKNOWN)
    summary = f"It puts {labelled:,} of the {len(labels.codes):,} nodes in {len(classes):,} class(es)."
    show_reading(inputs, field, TableReading(kind, labels.columns, [summary, *notes]))
    if count := len(labels.unmatched):
        examples = ", ".join(map(repr, labels.unmatched.head(5)))
        note(
            inputs,
            f"{field}: {count:,} of its ids are not in the graph, such as {examples}. "
            "To add nodes without edges, send `nodes`.",
        )


def _answers_at(address: re.Match[str], field: str, submission: Submission) -> Answers:
    try:
        return submission.answers_of(address["id"]).viewed(int(address["groups"]) if address["groups"] else None)
    except Refusal as refusal:
        raise Refusal(refusal.status, f"{field}: {refusal}") from None


def _of_answers(answers: Answers, ids: pl.Series) -> Labels:
    """The job may have run on another graph. Its groups keep their numbers, even those that have lost all nodes."""
    codes = carried_over(answers.part(slice(None)).assignment, answers.ids, ids)
    names = list(map(str, names_of_groups(answers.groups, answers.classes or answers.labels)))
    is_whole = np.count_nonzero(codes != UNKNOWN) == len(answers.ids)
    gone = answers.ids.clear() if is_whole else answers.ids.filter(locate(ids, answers.ids) == ABSENT)
    return Labels(codes, names, gone.cast(pl.String), [], {}, is_answer=True)


def labels_in(inputs: Bundle, field: str) -> Labelling | None:
    """Those that `add_labels` put there."""
    kind = Fitted if field in inputs.meta.get("answers", ()) else Labelling
    return kind(inputs.arrays[field], inputs.meta[field]) if field in inputs.arrays else None


def show_reading(inputs: Bundle, field: str, reading: TableReading | None) -> None:
    """For the job's reply."""
    if reading:
        inputs.meta.setdefault("reading", {})[field] = reading


def note(inputs: Bundle, *texts: str) -> None:
    inputs.meta.setdefault("notes", []).extend(texts)


def _attribute(name: str, names: list[str]) -> str:
    alike = [known for known in names if known.casefold() == name.casefold()]
    if name in names or len(alike) == 1:
        return name if name in names else alike[0]
    have = f"Its nodes have {', '.join(names[:20])}" if names else "Its nodes have none"
    raise InputError(
        f"The graph has no node attribute {name[:100]!r}. {have}. To send a file with curl, put @ before its name."
    )


def scored(truth: Ints, classes: list[str], found: Ints, columns: int, *, matched: bool = True) -> Scored:
    if not (truth != UNKNOWN).any():
        return Scored(scored_nodes=0)
    table = confusion(truth, found, columns)
    scores, shown = score(table, matched=matched), None
    if max(table.shape) <= CONFUSION_CLASSES:
        shown = Confusion(classes=classes[: table.shape[0]], counts=table.toarray().tolist())
    return Scored(
        overlap=scores.overlap,
        accuracy=scores.accuracy,
        nmi=scores.nmi,
        ari=scores.ari,
        scored_nodes=int(table.sum()),
        confusion=shown,
    )
