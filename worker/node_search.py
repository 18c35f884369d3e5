"""Which of a job's nodes a list shows, and in what order."""

from typing import Literal

import numpy as np
import polars as pl

from core.things.arrays import Floats, Ints
from core.things.errors import InputError
from worker.answers import Answers

Sort = Literal["probability", "-probability"]
EXACT, ALIKE, PREFIX, PART = range(4)  # how well an id matches


def select_nodes(
    answers: Answers, search: str | None, group: str | None, sort: Sort | None, offset: int, limit: int
) -> tuple[Ints, int]:
    """The rows of one page, and how many there are in all. Ties stand in the order of the nodes."""
    rows: Ints = np.arange(len(answers.ids))
    key: Floats | Ints | None = None
    if group is not None or sort:
        assignment, probability = answers.placed()
        if group is not None:
            rows = np.flatnonzero(assignment == _number_of(group, answers))
    if search:
        found, key = _matches(answers.ids if group is None else answers.ids.gather(rows), search)
        rows = rows[found]
    if sort:
        by_probability = probability[rows] if sort == "probability" else -probability[rows]
        key = by_probability if key is None else np.where(key == EXACT, -np.inf, by_probability)
    page = rows if key is None else rows[_lowest(key, offset + limit)]
    return page[offset : offset + limit], len(rows)


def _number_of(group: str, answers: Answers) -> int:
    names = answers.classes or list(map(str, range(answers.groups)))
    if group in names:
        return names.index(group)
    if answers.labels and group in answers.labels:
        return answers.labels.index(group)
    if answers.classes is None:
        raise InputError(
            f"group: this view has the groups 0 to {answers.groups - 1}, and not {group[:40]!r}. "
            "For a view with another number of groups, use `groups`."
        )
    raise InputError(f"group: {group[:40]!r} is not among the classes, such as {', '.join(map(repr, names[:8]))}.")


def _matches(ids: pl.Series, search: str) -> tuple[Ints, Ints]:
    """The places of the ids that contain the text, whatever its case, and how well each matches."""
    text, ids = pl.Series([search.strip() or search]).str.to_lowercase()[0], ids.cast(pl.String)
    lower = ids.str.to_lowercase()
    found = lower.str.contains(text, literal=True).arg_true()
    plain = lower.gather(found).str.strip_chars()
    tests = ids.gather(found) == search, plain == text, plain.str.starts_with(text)
    return found.to_numpy(), np.select([test.to_numpy() for test in tests], [EXACT, ALIKE, PREFIX], PART)


def _lowest(key: Floats | Ints, count: int) -> Ints:
    """The start of a stable argsort, at least `count` long, without sorting the rest."""
    places = np.flatnonzero(key <= np.partition(key, count)[count]) if count < len(key) else np.arange(len(key))
    return places[np.argsort(key[places], kind="stable")]
