"""How a file was read, with whatever was guessed, dropped or joined."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TableReading:
    """Of a table of nodes."""

    format: str
    columns: dict[str, str]  # which column played which part
    notes: list[str]


@dataclass(frozen=True)
class Reading:
    """Of a graph."""

    format: str
    columns: dict[str, str]
    direction: str
    notes: list[str]
