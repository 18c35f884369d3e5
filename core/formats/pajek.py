"""Pajek networks. NetworkX's reader skips the list sections and joins vertices that share a name."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from core.formats.content import reading
from core.formats.edge_table import EdgeTable
from core.formats.options import Limits
from core.formats.words import is_number
from core.things.errors import InputError

_TOKEN = re.compile(r'"([^"]*)"|(\S+)')


def read_pajek(data: bytes, limits: Limits) -> EdgeTable:
    """The first network in `data`, within `limits`."""
    limits.check("markup_bytes", len(data), f"The Pajek file has {len(data):,} bytes")
    with reading("Pajek file"):
        lines = re.split(r"\r\n|\r|\n", data.decode())
    count, section, relation, matrix_row, first_column = 0, "", "", 0, 0
    names: dict[int, str] = {}
    notes: list[str] = []
    links: list[tuple[int, int, float, bool, str]] = []  # ends, weight, whether directed, relation
    for number, line in enumerate(lines, 1):
        cells = [quoted or bare for quoted, bare in _TOKEN.findall(line)]
        if not cells or cells[0].startswith("%"):
            continue
        try:
            if cells[0].startswith("*"):
                section, relation, matrix_row = cells[0][1:].lower(), _relation(cells[1:]), 0
                if section in ("partition", "vector", "permutation") or (section == "vertices" and count):
                    notes.append(f"Only the first network was read, up to line {number - 1}.")
                    break  # a project file goes on with other objects
                if section == "vertices":
                    count, first_column = int(cells[1]), int(cells[2]) if len(cells) > 2 else 0
                    limits.check("nodes", count, f"The file declares {count:,} vertices")
            elif section == "vertices":
                names[_vertex(cells[0], count)] = cells[1] if len(cells) > 1 and cells[1] else cells[0]
            elif section in ("arcs", "edges", "links"):
                kind = cells.pop(0)[:-1] if cells[0].endswith(":") else relation  # a line may name its own
                weight = float(cells[2]) if len(cells) > 2 and is_number(cells[2]) else 1.0
                links.append((_vertex(cells[0], count), _vertex(cells[1], count), weight, section == "arcs", kind))
            elif section in ("arcslist", "edgeslist"):
                links += [
                    (_vertex(cells[0], count), _vertex(cell, count), 1.0, section == "arcslist", relation)
                    for cell in cells[1:]
                ]
            elif section == "matrix":
                matrix_row += 1
                row = [(first_column + k, float(cell)) for k, cell in enumerate(cells, 1) if float(cell)]
                links += [
                    (_vertex(matrix_row, count), _vertex(k, count), value, not first_column, relation)
                    for k, value in row
                ]
        except InputError:
            raise
        except (ValueError, IndexError):
            raise InputError(
                f"Line {number} does not fit the *{section} section of a Pajek network with {count:,} vertices."
            ) from None
    if not links:
        raise InputError("The Pajek file has no edges. It may be cut short.")
    return replace(_edge_table(count, first_column, names, links), notes=notes)


def _relation(cells: list[str]) -> str:
    """A relation follows its section as `:2 "name"`. A bare number there counts the section's lines."""
    return "" if all(map(is_number, cells)) else cells[-1]


def _vertex(cell: str | int, count: int) -> int:
    if not 1 <= (vertex := int(cell)) <= count:
        raise ValueError(cell)
    return vertex - 1


def _edge_table(
    count: int, first_side: int, names: dict[int, str], links: list[tuple[int, int, float, bool, str]]
) -> EdgeTable:
    source, target, weight, directed, relation = (pl.Series(column) for column in zip(*links, strict=True))
    ids, attributes = pl.int_range(1, count + 1, eager=True), list[pl.Series]()
    if names:
        named = ids.cast(pl.String).scatter(list(names), list(names.values()))
        ids, attributes = (named, []) if named.is_unique().all() else (ids, [named.alias("label")])
    if not np.isfinite(weights := weight.to_numpy()).all():
        raise InputError("The Pajek file has a weight that is not a finite number.")
    label = relation if relation.n_unique() > 1 else None
    return EdgeTable(
        "pajek",
        ids.gather(source),
        ids.gather(target),
        None if (weights == 1).all() else weights,
        label,
        directed.to_numpy(),
        ids,
        attributes,
        first_side=ids[:first_side] if 0 < first_side < count else None,
    )
