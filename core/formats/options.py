"""What a caller can say about a file, and how much of one is read."""

import codecs
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from core.things.errors import InputError, LimitError
from core.things.options import check_choice, check_flags

Format = Literal[
    "edgelist", "adjacency", "adjlist", "sif", "excel", "parquet", "mtx", "npz", "mat",
    "gml", "graphml", "gexf", "xgmml", "pajek", "dl", "dot", "json",
]  # fmt: skip
DecimalMark = Literal["point", "comma"]
NO_COLUMN = "none"
# Python's other codecs, such as punycode and unicode_escape, are no way to save a file.
_CHARACTER_SETS = re.compile(r"utf-(8|16|32)|ascii|cp\d|iso|mac-|koi8|gb|big5|euc|shift_jis|tis-")
# The bytes that reading takes at the least, for each of what a limit counts. A few bytes can declare any number.
_LEAST_BYTES = {"nodes": 45, "edges": 16, "unpacked_bytes": 2, "markup_bytes": 3}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Whatever is left out is told from its content.

    Parameters
    ----------
    directed, format
        Overrule the file.
    source, target, weight, label
        A column, by name or by number from 1. "none" turns off weights or labels.
    header
        Whether the first row names the columns.
    sheet
        The sheet of a workbook, or the variable of a .mat or .npz file.
    bipartite
        True if the two columns, or the rows and columns, name different things, even where their ids coincide.
        False for a graph without sides.
    encoding
        Of text files. By default UTF-8.
    decimal
        The mark before the decimals in a table's numbers, "point" or "comma". The other one marks thousands.
    """

    directed: bool | None = None
    format: Format | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    label: str | None = None
    header: bool | None = None
    sheet: str | None = None
    bipartite: bool | None = None
    encoding: str | None = None
    decimal: DecimalMark | None = None

    def __post_init__(self) -> None:
        check_flags(directed=self.directed, header=self.header, bipartite=self.bipartite)
        if self.format is not None:
            check_choice("format", self.format, Format)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, DecimalMark)
        if self.encoding is not None and not _is_character_set(self.encoding):
            raise InputError(
                f"encoding={self.encoding!r} is not known. Use a name such as utf-8, utf-16 or windows-1252."
            )


def _is_character_set(name: str) -> bool:
    with suppress(LookupError, TypeError, ValueError):
        return bool(_CHARACTER_SETS.match(codecs.lookup(name).name))
    return False


@dataclass(frozen=True)
class Limits:
    """The most that is read. Each is a setting of the service."""

    unpacked_bytes: int = 4 << 30
    markup_bytes: int = 256 << 20  # formats that are read into Python objects take some 20 times their size
    nodes: int = 100_000_000
    edges: int = 200_000_000
    labels: int = 64
    columns: int = 20_000
    id_length: int = 1000
    nesting: int = 32
    job_memory: int = sys.maxsize

    def check(self, name: str, value: int, what: str) -> None:
        """Refuse a `value` past the limit with this `name`, or too large for the memory. `what` begins the message."""
        if value > (limit := getattr(self, name)):
            raise LimitError(
                f"{what}, past the limit of {limit:,} (CAVITY_MAX_{name.upper()}). Send less, or have the limit raised."
            )
        if (memory := value * _LEAST_BYTES.get(name, 0)) > self.job_memory:
            raise LimitError(
                f"{what}. That takes at least {memory / 2**30:.3g} GiB of memory, past the limit of "
                f"{self.job_memory / 2**30:.3g} GiB (CAVITY_MAX_JOB_MEMORY). Send less, or have the limit raised."
            )
