"""The `potential` and the `priors` of a classification, in the order of its classes."""

from typing import Any

import numpy as np
import polars as pl

from core.formats.ids import ABSENT, locate
from core.formats.node_table import read_matched_table
from core.formats.options import Limits
from core.formats.reading import TableReading
from core.formats.sided_ids import SidedIds
from core.formats.table import Table
from core.formats.words import respelled
from core.things.arrays import Floats
from core.things.errors import InputError


def read_potential(given: Any, classes: list[Any]) -> tuple[list[Any], Floats]:
    """The classes, and the matrix that is `given` for `classes`, as rows or as a map of maps.

    By name, it may add classes of which no node is known.
    """
    if isinstance(given, dict):
        given = _by_class(given, classes)
        classes = list(dict.fromkeys([*classes, *given]))
        given = {name: _by_class(row, classes) for name, row in given.items()}
        for name in classes:
            if not isinstance(row := given.get(name), dict) or row.keys() != set(classes):
                raise InputError(f"Its row for {name!r} must give a number for each class: {_listed(classes)}.")
        given = [[given[row][column] for column in classes] for row in classes]
    if (matrix := _numbers(given)).shape != (len(classes),) * 2:
        raise InputError(f"It needs a row and a column for each class, in this order: {_listed(classes)}.")
    return classes, matrix


def _by_class(given: Any, classes: list[Any]) -> Any:
    """A map whose keys are spelled as the `classes` are. Anything else stays as it is."""
    if not isinstance(given, dict) or not all(isinstance(name, str) for name in (*given, *classes)):
        return given
    return dict(zip(respelled(list(given), classes), given.values(), strict=True))


def read_priors(
    given: Any, classes: list[str], ids: pl.Series, limits: Limits, sided: SidedIds | None = None
) -> tuple[Floats, TableReading | None]:
    """One row, if a list or a map of the `classes` is `given`; or a row for each of the `ids`, from a table.

    That comes with its reading.
    A node without a row has flat priors. `limits` bound the table, and `sided` are the sides of a graph that has two.
    """
    cells = given.values() if isinstance(given, dict) else given if isinstance(given, list) else [None]
    if all(isinstance(cell, int | float) for cell in cells):
        return as_priors(_by_class(given, classes), classes, len(ids)), None
    table = read_matched_table(given, ids, limits, sided)
    places = _class_columns(table, classes)
    priors = _by_node(table, places, ids, classes)
    notes = [f"{len(ids) - len(table):,} nodes have no row, and so flat priors."] * (len(table) < len(ids))
    columns = {"node": table.name_of(0)} | {
        f"p_{name}": table.name_of(k) for name, k in zip(classes, places, strict=True)
    }
    return priors, TableReading(table.format, columns, table.notes + notes)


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


def _class_columns(table: Table, classes: list[str]) -> list[int]:
    """Headed by a class, or by p_ and a class as in a download, or else in the classes' order."""
    names = (table.names or [])[1:]
    if names == [f"column {number}" for number in range(2, len(classes) + 2)]:
        return list(range(1, len(classes) + 1))
    for bare in (names, [name[2:] if name[:2].lower() == "p_" else "" for name in names]):
        if set(classes) <= set(spelled := respelled(bare, classes)):
            return [spelled.index(name) + 1 for name in classes]
    raise InputError(f"Beside the node ids it needs a column of numbers for each class: {_listed(classes)}.")


def _by_node(table: Table, places: list[int], ids: pl.Series, classes: list[str]) -> Floats:
    columns = [table.notation.numbers(table.filled(place, "prior"), table.name_of(place)) for place in places]
    for place, numbers in zip(places, columns, strict=True):
        if len(unread := numbers.fill_nan(None).is_null().arg_true()):
            cell = str(table.columns[place][unread[0]])[:40]
            raise InputError(f"The prior on line {table.lines[unread[0]]}, {cell!r}, is not a number. Correct it.")
    position = locate(ids, table.columns[0])
    if (stranger := (position == ABSENT) | table.columns[0].is_duplicated().to_numpy()).any():
        raise InputError(
            f"Node {str(table.columns[0][int(stranger.argmax())])!r} is not in the graph, or is listed twice."
        )
    rows, priors = as_priors(np.array(columns).T, classes, len(table)), np.ones((len(ids), len(places)), np.float32)
    priors[position] = rows
    return priors
