"""What every reader returns."""

from dataclasses import dataclass, field

import polars as pl

from core.things.arrays import Array, Floats


@dataclass
class EdgeTable:
    """What a file says: its rows, between node ids that are text or integers. Nothing is joined or left out yet."""

    format: str
    source: pl.Series
    target: pl.Series
    weight: Floats | None = None
    label: pl.Series | None = None
    one_way: bool | Array | None = None  # as the file declares, of all rows or of each
    nodes: pl.Series | None = None  # declared, with or without edges
    attributes: list[pl.Series] = field(default_factory=list)  # of `nodes`
    attribute_types: dict[str, str] = field(default_factory=dict)  # as GraphML calls them, where the file has any
    first_side: pl.Series | None = None  # its nodes, if the file declares two sides
    is_matrix: bool = False  # then the rows are its entries, and their ends are places in `nodes`
    is_numbered: bool = False  # then the ends are places in `nodes` too, which the file itself does not list
    columns: dict[str, str] = field(default_factory=dict)  # which column played which part
    end_names: tuple[str, ...] = ()  # the headers of the source and the target, if the file has them
    notes: list[str] = field(default_factory=list)
