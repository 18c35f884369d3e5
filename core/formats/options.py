"""What a caller can say about a file, and how much of one is read."""

from dataclasses import dataclass
from typing import Literal

from core.things.errors import LimitError

Format = Literal["edgelist", "adjacency", "excel", "parquet", "mtx", "npz", "gml", "graphml", "gexf", "pajek", "json"]
NO_COLUMN = "none"


@dataclass(frozen=True)
class ReadOptions:
    directed: bool | None = None
    format: Format | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    label: str | None = None
    header: bool | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Limits:
    unpacked_bytes: int = 4 << 30
    markup_bytes: int = 256 << 20  # formats that are read into Python objects take some 20 times their size
    nodes: int = 100_000_000
    edges: int = 200_000_000
    labels: int = 64
    columns: int = 20_000
    id_length: int = 1000
    nesting: int = 32

    def check(self, name: str, value: int, what: str) -> None:
        if value > (limit := getattr(self, name)):
            raise LimitError(
                f"{what}, past the limit of {limit:,} (CAVITY_MAX_{name.upper()}). Send less, or have the limit raised."
            )
