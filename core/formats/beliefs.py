"""The `potential` and the `priors` of a classification, in the order of its classes."""

from typing import Any

import numpy as np
import polars as pl

from core.formats.ids import ABSENT, locate
from core.formats.node_table import read_node_table
from core.formats.options import Limits
from core.things.arrays import Floats
from core.things.errors import InputError


def read_potential(
    given: list[list[float]] | dict[str, dict[str, float]], classes: list[str]
) -> tuple[list[str], Floats]:
    """Given by name, it may add classes of which no node is known."""
    if isinstance(given, list):
        if {len(given), *map(len, given)} != {len(classes)}:
            raise InputError(f"It needs a row and a column for each class, in this order: {', '.join(classes[:20])}.")
        return classes, np.array(given, float)
    classes = list(dict.fromkeys([*classes, *given]))
    for name in classes:
        if given.get(name, {}).keys() != set(classes):
            raise InputError(f"Its row for {name!r} must give a number for each class: {', '.join(classes[:20])}.")
    return classes, np.array([[given[row][column] for column in classes] for row in classes], float)


def read_priors(given: Any, classes: list[str], ids: pl.Series, limits: Limits) -> Floats:
    """One row, from a list or a map by class; or a row for each node, from a table.

    A node without a row has flat priors.
    """
    if isinstance(given, dict | list) and all(
        isinstance(x, int | float) for x in (given.values() if isinstance(given, dict) else given)
    ):
        if len(given) != len(classes) or (isinstance(given, dict) and given.keys() != set(classes)):
            raise InputError(f"It needs a number for each class: {', '.join(classes[:20])}.")
        cells = [given[name] for name in classes] if isinstance(given, dict) else given
        priors = pl.Series(map(str, cells)).cast(pl.Float64, strict=False).to_numpy()[None]
    else:
        priors = _by_node(given, classes, ids, limits)
    if not np.isfinite(priors).all() or priors.min() < 0 or not priors.max(axis=1).all():
        raise InputError("Each row must hold finite numbers that are not negative or all zero.")
    return np.asarray(priors / priors.max(axis=1, keepdims=True), np.float32)


def _by_node(given: Any, classes: list[str], ids: pl.Series, limits: Limits) -> Floats:
    table = read_node_table(given, ids, limits)
    names = (table.names or [])[1:]
    unnamed = [f"column {number}" for number in range(2, len(classes) + 2)]
    wanted = next(
        (option for option in (classes, [f"p_{name}" for name in classes], unnamed) if set(option) <= set(names)), None
    )
    columns = [table.numbers(names.index(name) + 1) for name in wanted or []]
    if not columns or any(column is None for column in columns) or (wanted is unnamed and names != unnamed):
        raise InputError(f"Beside the node ids it needs a column of numbers for each class: {', '.join(classes[:20])}.")
    position = locate(ids, table.columns[0])
    if (stranger := (position == ABSENT) | table.columns[0].is_duplicated().to_numpy()).any():
        raise InputError(
            f"Node {str(table.columns[0][int(stranger.argmax())])!r} is not in the graph, or is listed twice."
        )
    priors = np.ones((len(ids), len(classes)))
    priors[position] = np.array(columns).T
    return priors
