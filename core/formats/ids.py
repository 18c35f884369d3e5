"""Node ids are opaque text. Where all are plain integers they are kept as integers, which is much faster."""

import numpy as np
import polars as pl

from core.arrays import Ints
from core.formats.options import Limits

ABSENT = -1


def _as_integers(column: pl.Series) -> pl.Series | None:
    """The ids as integers, if writing those out gives back the very same text."""
    if column.dtype.is_float() or (
        column.dtype == pl.String and column.head(5).cast(pl.Int64, strict=False).null_count()
    ):
        return None
    numbers = (
        column.to_frame("id").lazy().select(pl.all().cast(pl.Int64, strict=False)).collect(engine="streaming")["id"]
    )
    if numbers.null_count() or (numbers < 0).any():
        return None
    if column.dtype != pl.String:
        return numbers
    values = numbers.to_numpy()
    digits = len(values) + sum(
        np.count_nonzero(values >= 10**power) for power in range(1, len(str(values.max(initial=0))))
    )
    return numbers if column.str.len_bytes().to_numpy().sum(dtype=np.int64) == digits else None


def number_nodes(columns: list[pl.Series], limits: Limits) -> tuple[pl.Series, list[Ints]]:
    """The distinct ids in order, and each column as positions among them."""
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
    distinct = pl.concat(columns).unique().sort().alias("node")
    return distinct, [locate(distinct, column) for column in columns]


def locate(ids: pl.Series, wanted: pl.Series) -> Ints:
    """Where each wanted id stands among the distinct `ids`, or ABSENT."""
    integers = _as_integers(wanted) if ids.dtype.is_integer() else None
    ids, wanted = (ids.cast(pl.String), wanted.cast(pl.String)) if integers is None else (ids.cast(pl.Int64), integers)
    known = ids.to_frame("id").with_row_index("position")
    found = wanted.to_frame("id").join(known, on="id", how="left", maintain_order="left")["position"]
    return found.cast(pl.Int32).fill_null(ABSENT).to_numpy(writable=True)
