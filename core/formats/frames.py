"""pandas and polars data frames as columns. pandas is not a dependency, so its objects are told by what they have."""

from typing import Any

import numpy as np
import polars as pl

from core.things.arrays import Floats

LARGEST_WHOLE = 2**53  # that a float holds exactly


def is_frame(data: Any) -> bool:
    """Whether `data` is a pandas or a polars data frame."""
    return isinstance(data, pl.DataFrame) or (hasattr(data, "columns") and hasattr(data, "iloc"))


def columns_of(frame: Any) -> list[pl.Series]:
    """The columns of `frame`, each as numbers or as text."""
    if isinstance(frame, pl.DataFrame):
        return [_plain(column) for column in frame]
    return [_plain(_from_pandas(column)) for _, column in frame.items()]


def numbers_of(frame: Any) -> Floats | None:
    """`frame` as a matrix with NaN in its empty cells, or None if a column holds anything but numbers."""
    if isinstance(frame, pl.DataFrame):
        is_numeric = all(kind.is_numeric() or kind == pl.Boolean for kind in frame.dtypes)
        return frame.cast(pl.Float64).to_numpy() if is_numeric else None
    frame = frame.infer_objects()
    return frame.to_numpy(float, na_value=np.nan) if all(kind.kind in "biuf" for kind in frame.dtypes) else None


def column_slice(frame: Any, chosen: slice) -> Any:
    """The `chosen` columns of `frame`, as a frame."""
    return frame[:, chosen] if isinstance(frame, pl.DataFrame) else frame.iloc[:, chosen]


def _from_pandas(column: Any) -> pl.Series:
    """polars' own conversion needs pyarrow."""
    if (values := column.infer_objects().to_numpy()).dtype.kind in "biuf":
        return pl.Series(values, nan_to_null=True)
    cells = zip(values.tolist(), column.isna(), strict=True)
    return pl.Series([None if missing else str(cell) for cell, missing in cells], dtype=pl.String)


def _plain(column: pl.Series) -> pl.Series:
    """pandas makes floats of whole numbers at the least excuse, and 2.0 must be the node that 2 is."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return pl.Series([None] * len(column), dtype=pl.String)
    is_whole = column.dtype.is_float() and ((column == column.round()) & (column.abs() < LARGEST_WHOLE)).all()
    if is_whole or column.dtype == pl.Boolean:
        return column.cast(pl.Int64)
    return column if column.dtype.is_numeric() else column.cast(pl.String)
