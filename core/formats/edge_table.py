"""What every reader returns."""

from dataclasses import dataclass, field

import polars as pl

from core.things.arrays import Floats


@dataclass
class EdgeTable:
    """Edges between node ids, which are text or integers. Nothing has been cleaned up yet."""

    format: str
    source: pl.Series
    target: pl.Series
    weight: Floats | None = None
    label: pl.Series | None = None
    directed: bool | None = None  # as the file declares
    nodes: pl.Series | None = None  # declared, with or without edges
    attributes: list[pl.Series] = field(default_factory=list)  # of `nodes`
    columns: dict[str, str] = field(default_factory=dict)  # which column played which part
    notes: list[str] = field(default_factory=list)
