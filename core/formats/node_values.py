"""What a Python caller says of each node: labels and features, in order or by id."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from core.formats import words
from core.formats.features import features_from_table
from core.formats.frames import columns_of, is_frame
from core.formats.ids import ABSENT
from core.formats.sided_ids import SidedIds
from core.formats.table import Table
from core.things.arrays import Array, Ints
from core.things.errors import InputError
from core.things.scores import UNKNOWN


def as_labels(
    given: Any, node_count: int, ids: Any = None, sided: SidedIds | None = None
) -> tuple[Ints, list[Any] | None]:
    """Each node's class as a number or UNKNOWN, and the classes' names in order.

    Parameters
    ----------
    given
        A label for each node, where None, NaN and "" are unknown. Or labels by id: a dict, a pandas Series, or a frame
        of two columns. Where there is a number for every node, −1 is unknown, and integers are the classes' own
        numbers, which have no names.
    node_count, ids, sided
        The graph's.
    """
    sided = sided or SidedIds.of_prefixed(ids)
    if is_frame(given):
        table = _table(columns_of(given), list(map(str, given.columns)))
        if sided and len(table.columns) > 1:
            table = sided.matched_with_values(table)
        if len(table.columns) != 2:
            raise InputError("A data frame of labels has two columns, node and label.")
        return _named(table.columns[1], _places(table.columns[0], node_count, ids), node_count)
    if isinstance(given, Mapping):
        return _named(given.values(), _places(_own_ids(given, None, sided), node_count, ids), node_count)
    values = _as_array(given)
    if values.ndim != 1:
        raise InputError("It must hold a label for each node, or be a dict from node to label.")
    places = _rows(given, node_count, ids, sided)
    if values.dtype.kind == "f":  # integers that NaN has made floats of
        return _named(
            np.where(values == UNKNOWN, np.nan, values) if len(places) == node_count else values, places, node_count
        )
    if values.dtype.kind not in "iu" or len(places) < node_count:
        return _named(given, places, node_count)
    if values.min() < UNKNOWN:
        raise InputError("Classes are numbered from 0, and −1 is unknown.")
    codes = np.full(node_count, UNKNOWN)
    codes[places] = values
    return codes, None


def _as_array(given: Any) -> Array:
    """Without dimensions, if its rows differ in length."""
    try:
        return np.asarray(given)
    except ValueError:
        return np.array(None)


def as_features(given: Any, node_count: int, ids: Any = None, sided: SidedIds | None = None) -> Any:
    """A dense or sparse matrix with a row for each of `node_count` nodes.

    `given` is such a matrix, or a data frame, whose text becomes categories. Its rows are matched to the graph's `ids`
    by a column named `node` or `id`, or else by its index. Where they are `sided`, it may say the sides as a file does.
    """
    if is_frame(given):
        columns, names = columns_of(given), list(map(str, given.columns))
        key = words.find(words.ID, names)
        if key is None and sided:
            key = next(iter(sided.side_columns(names)), None)
        if key is None:
            places = _rows(given, node_count, ids, sided)
        else:
            table = _table([columns.pop(key), *columns], [names.pop(key), *names])
            table = sided.matched_with_values(table) if sided else table
            places, columns, names = (
                _places(table.columns[0], node_count, ids),
                table.columns[1:],
                (table.names or [])[1:],
            )
        table = _table([pl.Series(places), *columns], ["node", *names])
        return features_from_table(table, pl.int_range(node_count, eager=True))[0]
    matrix = sparse.csr_array(given) if sparse.issparse(given) else _as_array(given)
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError("It must be a matrix of numbers, or a data frame.")
    if matrix.shape[0] != node_count:
        raise InputError(f"It has {matrix.shape[0]:,} rows, but the graph has {node_count:,} nodes.")
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        raise InputError("A value is infinite, or not a number. Only a data frame may have empty cells.")
    return matrix


def _table(columns: list[pl.Series], names: list[str]) -> Table:
    return Table(columns, pl.int_range(1, max(map(len, columns), default=0) + 1, eager=True), "data frame", names)


def _own_ids(keys: Iterable[Any], header: Any, sided: SidedIds | None) -> Iterable[Any]:
    """The `keys` under this `header` as the graph has them, if its ids have prefixes."""
    if sided is None or sided.prefixes is None:
        return keys
    return sided.matched(_table([pl.Series(map(str, keys), dtype=pl.String)], [str(header or "")]))[0].columns[0]


def _rows(given: Any, node_count: int, ids: Any, sided: SidedIds | None) -> Ints:
    """The node of each row: by pandas' index, unless that is a mere count of the rows."""
    if hasattr(given, "iloc"):
        counts_rows = given.index.dtype.kind in "iu" and np.array_equal(given.index, np.arange(node_count))
        if not counts_rows or (looked_up(given.index, node_count, ids) != ABSENT).all():
            return _places(_own_ids(given.index, given.index.name, sided), node_count, ids)
    if len(given) != node_count:
        raise InputError(f"It has {len(given):,} entries, but the graph has {node_count:,} nodes.")
    return np.arange(node_count)


def _places(keys: Iterable[Any], node_count: int, ids: Any) -> Ints:
    keys = list(keys)
    places = looked_up(keys, node_count, ids)
    if (places == ABSENT).any():
        raise InputError(f"{keys[int(places.argmin())]!r} is not a node of the graph.")
    if (times := np.bincount(places, minlength=1)).max() > 1:
        raise InputError(f"Node {keys[int((times[places] > 1).argmax())]!r} is listed twice. Keep one.")
    return places


def looked_up(keys: Iterable[Any], node_count: int, ids: Any) -> Ints:
    """Where each of the `keys` stands among the `ids` of `node_count` nodes, or ABSENT.

    A file's ids are text, so 7 and "7" are one node unless the graph has both.
    """
    keys, exact = list(keys), {name: place for place, name in enumerate(range(node_count) if ids is None else ids)}
    as_text = {} if all(key in exact for key in keys) else {str(name): place for name, place in exact.items()}
    return np.array([exact.get(key, as_text.get(str(key), ABSENT)) for key in keys], np.int64)


def _is_missing(label: Any) -> bool:
    """NaN does not equal itself, and pandas' NA cannot tell."""
    return label is None or (label == label) is not True or label == ""


def _named(values: Iterable[Any], places: Ints, node_count: int) -> tuple[Ints, list[Any]]:
    labels = [value.item() if isinstance(value, np.generic) else value for value in values]
    present = {label for label in labels if not _is_missing(label)}
    classes = sorted(present, key=lambda label: (0, label) if isinstance(label, int | float) else (1, str(label)))
    number = {label: code for code, label in enumerate(classes)}
    codes = np.full(node_count, UNKNOWN)
    codes[places] = [number.get(label, UNKNOWN) for label in labels]
    return codes, classes
