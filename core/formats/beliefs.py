"""The `potential` and the `priors` of a classification, in the order of its classes."""

from typing import Any

import numpy as np
import polars as pl

from core.formats.ids import ABSENT, locate
from core.formats.node_table import read_matched_table
from core.formats.options import Limits
from core.formats.sided_ids import SidedIds
from core.formats.table import Table
from core.things.arrays import Floats
from core.things.errors import InputError


def read_potential(given: Any, classes: list[Any]) -> tuple[list[Any], Floats]:
    """The classes, and the matrix that is `given` for `classes`, as rows or as a map of maps.

    By name, it may add classes of which no node is known.
    """
    if isinstance(given, dict):
        classes = list(dict.fromkeys([*classes, *given]))
        for name in classes:
            if not isinstance(row := given.get(name), dict) or row.keys() != set(classes):
                raise InputError(f"Its row for {name!r} must give a number for each class: {_listed(classes)}.")
        given = [[given[row][column] for column in classes] for row in classes]
    if (matrix := _numbers(given)).shape != (len(classes),) * 2:
        raise InputError(f"It needs a row and a column for each class, in this order: {_listed(classes)}.")
    return classes, matrix


def read_priors(
    given: Any, classes: list[str], ids: pl.Series, limits: Limits, sided: SidedIds | None = None
) -> Floats:
    """One row, if a list or a map of the `classes` is `given`; or a row for each of the `ids`, from a table.

    A node without a row has flat priors. `limits` bound the table, and `sided` are the sides of a graph that has two.
    """
    cells = given.values() if isinstance(given, dict) else given if isinstance(given, list) else [None]
    is_one_row = all(isinstance(cell, int | float) for cell in cells)
    priors = given if is_one_row else _by_node(read_matched_table(given, ids, limits, sided), classes, ids)
    return as_priors(priors, classes, len(ids))


def as_priors(given: Any, classes: list[Any], node_count: int) -> Floats:
    """The priors that are `given` as a map of the `classes`, as one row, or as a row for each of `node_count` nodes."""
    if hasattr(given, "keys") and set(classes) <= set(given.keys()):  # a dict, or pandas' Series or frame
        given = np.transpose([given[name] for name in classes]) if set(given.keys()) == set(classes) else []
    priors = np.atleast_2d(_numbers(given))
    if priors.shape not in ((1, len(classes)), (node_count, len(classes))):
        raise InputError(f"It needs a number for each class: {_listed(classes)}.")
    if not np.isfinite(priors).all() or priors.min() < 0 or not priors.max(axis=1).all():
        raise InputError("Each row must hold finite numbers that are not negative or all zero.")
    return np.asarray(priors / priors.max(axis=1, keepdims=True), np.float32)


def _numbers(given: Any) -> Floats:
    """Empty, unless `given` is a regular array of numbers."""
    try:
        return np.asarray(given, float)
    except (TypeError, ValueError, OverflowError):
        return np.empty(0)


def _listed(classes: list[Any]) -> str:
    return ", ".join(map(str, classes[:20]))


def _by_node(table: Table, classes: list[str], ids: pl.Series) -> Floats:
    names = (table.names or [])[1:]
    unnamed = [f"column {number}" for number in range(2, len(classes) + 2)]
    wanted = next(
        (option for option in (classes, [f"p_{name}" for name in classes], unnamed) if set(option) <= set(names)), None
    )
    columns = [table.numbers(names.index(name) + 1) for name in wanted or []]
    if not columns or any(column is None for column in columns) or (wanted is unnamed and names != unnamed):
        raise InputError(f"Beside the node ids it needs a column of numbers for each class: {_listed(classes)}.")
    position = locate(ids, table.columns[0])
    if (stranger := (position == ABSENT) | table.columns[0].is_duplicated().to_numpy()).any():
        raise InputError(
            f"Node {str(table.columns[0][int(stranger.argmax())])!r} is not in the graph, or is listed twice."
        )
    priors = np.ones((len(ids), len(classes)))
    priors[position] = np.array(columns).T
    return priors
