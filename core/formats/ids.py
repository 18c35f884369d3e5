"""Node ids are opaque text. Where all are plain integers they are kept as integers, which is much faster."""

import itertools
from typing import cast

import numpy as np
import polars as pl

from core.formats.options import Limits
from core.kernels.compiled import kernel
from core.things.arrays import Ints

ABSENT = -1
THREADED_ROWS = 100_000
_WHOLE = r"^-?(0|[1-9]\d*)(\.0+)?$"
# R writes 100000 as 1e+05, and NumPy writes every number so. Excel's 1.23457E+11 has lost digits.
_EXPONENT = r"^\d(\.\d+)?(e\+1[0-4]|[eE]\+0\d)$"


def _as_integers(column: pl.Series) -> pl.Series | None:
    """The ids as integers, if writing those out gives back the very same text."""
    if column.dtype.is_float() or (
        column.dtype == pl.String and column.head(5).cast(pl.Int64, strict=False).null_count()
    ):
        return None
    if len(column) < THREADED_ROWS:
        numbers = column.cast(pl.Int64, strict=False)
    else:  # the streaming engine casts on all cores
        numbers = column.to_frame().lazy().cast(pl.Int64, strict=False).collect(engine="streaming").to_series()
    if numbers.null_count() or (values := numbers.to_numpy()).min(initial=0) < 0:
        return None
    if column.dtype != pl.String:
        return numbers
    digits = len(values) + sum(
        np.count_nonzero(values >= 10**power) for power in range(1, len(str(values.max(initial=0))))
    )
    return numbers if column.str.len_bytes().to_numpy().sum(dtype=np.int64) == digits else None


def number_nodes(columns: list[pl.Series], limits: Limits) -> tuple[pl.Series, list[Ints]]:
    """The distinct ids of `columns` in order, and each column as positions among them. `limits` bound their length."""
    integers = [numbers for column in columns if (numbers := _as_integers(column)) is not None]
    if len(integers) < len(columns):
        columns = [column.cast(pl.String) for column in columns]
        longest = int(max(column.str.len_chars().to_numpy().max(initial=0) for column in columns))
        limits.check("id_length", longest, f"A node id has {longest:,} characters")
    else:
        columns, arrays = integers, [column.to_numpy() for column in integers]
        largest = int(max(array.max(initial=0) for array in arrays))
        if largest < 4 * sum(map(len, arrays)) + 1000:
            present = np.zeros(largest + 1, bool)
            for array in arrays:
                present[array] = True
            rank = np.cumsum(present, dtype=np.int32) - 1
            ids = np.flatnonzero(present).astype(np.int32 if largest < 2**31 else np.int64)
            return pl.Series("node", ids), [
                array.astype(np.int32) if len(ids) > largest else rank[array] for array in arrays
            ]
    distinct, positions = _numbered(pl.concat(columns))
    return distinct.alias("node"), np.split(positions, np.cumsum([len(column) for column in columns[:-1]]))


def _numbered(ids: pl.Series) -> tuple[pl.Series, Ints]:
    """By their hashes, which is three times as fast as a join. Should two ids share one, the check finds it."""
    for attempt in itertools.count():
        hashes = ids.hash(attempt)
        room = 1 << (2 * cast(int, hashes.approx_n_unique())).bit_length() + attempt
        numbers, firsts = _number_hashes(hashes.to_numpy(writable=True), np.zeros((room, 2), np.uint64))
        distinct = ids.gather(firsts)
        if distinct.gather(numbers).equals(ids):
            break
    order, rank = distinct.arg_sort(), np.empty(len(distinct), np.int32)
    rank[order.to_numpy()] = np.arange(len(distinct))
    return distinct.gather(order), rank[numbers]


@kernel()
def _number_hashes(hashes: Ints, table: Ints) -> tuple[Ints, Ints]:
    """Each hash's number in order of appearance, and where each first appears. A row of `table` is a hash and
    its number plus one. A full table ends the work early."""
    numbers, firsts = np.zeros(len(hashes), np.int32), np.empty(len(table), np.int64)
    count, mask = 0, len(table) - 1
    for row in range(len(hashes)):
        cell = np.int64(hashes[row] >> np.uint64(20)) & mask
        while table[cell, 1] and table[cell, 0] != hashes[row]:
            cell = (cell + 1) & mask
        if not table[cell, 1]:
            if count == mask:
                break
            firsts[count], count = row, count + 1
            table[cell, 0], table[cell, 1] = hashes[row], count
        numbers[row] = np.int64(table[cell, 1]) - 1
    return numbers, firsts[:count]


def as_whole_numbers(ids: pl.Series) -> pl.Series | None:
    """`ids` in digits, if all are whole numbers, and some have an exponent or only some end in .0.

    The latter is what pandas leaves where it has made floats of one column.
    """
    is_whole = f"{_WHOLE}|{_EXPONENT}"
    if ids.dtype != pl.String or not all(part.str.contains(is_whole).all() for part in (ids.head(5), ids)):
        return None
    plain = _without_exponents(ids)
    whole = plain.str.replace(r"\.0+$", "")
    return whole if plain is not ids or 0 < (whole != ids).sum() < len(ids) else None


def _without_exponents(ids: pl.Series) -> pl.Series:
    """The very same, if none is a whole number with an exponent."""
    values = ids.cast(pl.Float64, strict=False)
    if not (has_exponent := (ids.str.contains(_EXPONENT) & (values % 1 == 0)).fill_null(False)).any():
        return ids
    return values.cast(pl.Int64, strict=False).cast(pl.String).zip_with(has_exponent, ids)


def spelled_as(ids: pl.Series, keys: pl.Series) -> pl.Series:
    """`keys` with or without a final .0, like the `ids`. The very same, unless all of both are whole numbers."""
    if keys.dtype.is_integer() and ids.dtype.is_integer():
        return keys
    text, theirs = keys.cast(pl.String), ids.head(1000).cast(pl.String)
    if not (theirs.str.contains(_WHOLE).all() and text.head(5).str.contains(f"{_WHOLE}|{_EXPONENT}").all()):
        return keys
    endings = theirs.str.extract(r"(\.0+)$").fill_null("").unique()
    if len(endings) > 1 or not (endings[0] or text.str.contains(r"[.+]").any()):
        return keys
    respelled = _without_exponents(text).str.replace(r"^(-?\d+)(\.0+)?$", "${1}" + endings[0])
    return keys if respelled.equals(text) else respelled


def locate(ids: pl.Series, wanted: pl.Series) -> Ints:
    """Where each `wanted` id stands among the distinct `ids`, or ABSENT."""
    integers = _as_integers(wanted) if ids.dtype.is_integer() else None
    ids, wanted = (ids.cast(pl.String), wanted.cast(pl.String)) if integers is None else (ids.cast(pl.Int64), integers)
    known = ids.to_frame("id").with_row_index("position")
    found = wanted.to_frame("id").join(known, on="id", how="left", maintain_order="left")["position"]
    return found.cast(pl.Int32).fill_null(ABSENT).to_numpy(writable=True)
