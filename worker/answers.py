"""Every node's answer: as it is stored, and as it is sent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from core.formats.export import pieces, side_column
from core.things.arrays import Array, Floats, Ints
from core.things.errors import InputError
from core.things.fit import NO_GROUP, Memberships, Merge, Partitioning, level_above
from worker.arrayfile import Bundle, pack_frame, unpack_frame

FULL_MARGINALS_UP_TO = 256  # groups. Beyond, a node is sent with its likeliest few


@dataclass(frozen=True)
class Answers:
    """It has its own copy of the ids, so that it outlives its graph."""

    ids: pl.Series
    degrees: Ints | None  # format 1 has none
    levels: list[Partitioning]  # finest first
    groups: int  # of the view. As it is stored, of the recommended level
    classes: list[str] | None = None  # a classification's; groups are numbered
    side: Ints | None = None  # of a two-sided graph's nodes
    group_labels: list[str | None] | None = None  # of the one level of a job that was given labels

    def pack(self) -> Bundle:
        arrays: dict[str, Array | None] = {"ids": pack_frame(self.ids.to_frame()), "degrees": self.degrees}
        arrays["side"] = self.side
        levels = []
        for number, level in enumerate(self.levels):
            found = level.memberships
            parts = {
                "assignment": found.assignment,
                "marginals": found.probabilities,
                "candidates": found.candidates,
                "prior": found.prior,
                "sides": found.sides,
            }
            arrays |= {f"{name}_{number}": array for name, array in parts.items()}
            merges = [(merge.kept, merge.absorbed, merge.cost) for merge in level.merges]
            levels.append({"groups": level.groups, "merges": merges})
        meta = {"groups": self.groups, "levels": levels, "classes": self.classes, "group_labels": self.group_labels}
        return Bundle({name: array for name, array in arrays.items() if array is not None}, meta)

    @classmethod
    def unpack(cls, bundle: Bundle) -> "Answers":
        """Format 1 has one level, with a column for each group and each node's group in a byte."""
        arrays, meta = bundle.arrays, bundle.meta
        if bundle.version == 1:
            groups = arrays["marginals"].shape[1]
            levels = [_unpack_level(arrays, "", {"groups": groups, "merges": meta["merges"]})]
        else:
            groups = meta["groups"]
            levels = [_unpack_level(arrays, f"_{number}", level) for number, level in enumerate(meta["levels"])]
        ids = unpack_frame(arrays["ids"])["node"]
        return cls(
            ids, arrays.get("degrees"), levels, groups, meta["classes"], arrays.get("side"), meta.get("group_labels")
        )

    @property
    def key(self) -> str:
        return "group" if self.classes is None else "label"

    def viewed(self, groups: int | None) -> "Answers":
        """The view with this many groups."""
        if groups is not None and self.classes is not None:
            raise InputError("groups: a classification has no coarser views. Leave it out.")
        level_above(self.levels, groups or self.groups)  # refuses now, and not in the middle of a download
        return replace(self, groups=groups or self.groups)

    @cached_property
    def level(self) -> Partitioning:
        """That which the view is made from."""
        return level_above(self.levels, self.groups)

    @cached_property
    def coarse(self) -> Ints | None:
        """Each of the level's groups in the view, unless the view is the level."""
        return None if self.level.groups == self.groups else self.level.coarse(self.groups)

    def part(self, rows: slice | Ints) -> Memberships:
        """Of some nodes, in this view."""
        part = self.level.memberships[rows]
        return part if self.coarse is None else part.joined(self.coarse)

    def placed(self) -> tuple[Ints, Floats]:
        """Every node's group in this view, and its probability."""
        parts = ((part.assignment, part.probability) for part in map(self.part, self._pieces()))
        assignment, probability = map(np.concatenate, zip(*parts, strict=True))
        return assignment, probability

    def records(self, rows: slice | Ints) -> list[dict[str, object]]:
        part = self.part(rows)
        columns: dict[str, Any] = {"id": self.ids[rows].cast(pl.String), self.key: self._named(part.assignment)}
        few = _few_of(part)
        columns["marginals"] = [None] * len(part) if few else part.table()
        columns |= {"probability": part.probability, "degree": self._degrees(rows, len(part))}
        if few:
            columns["likeliest"] = map(_likeliest, *few)
        columns |= self.sides(rows) | self._labels(part)
        lists = (values.to_list() if isinstance(values, pl.Series) else values for values in columns.values())
        return [dict(zip(columns, values, strict=True)) for values in zip(*lists, strict=True)]

    def frames(self) -> Iterator[pl.DataFrame]:
        for rows in self._pieces():
            part = self.part(rows)
            columns: dict[str, Any] = {"node": self.ids[rows], self.key: self._named(part.assignment)}
            few = _few_of(part)
            if not few:
                names = self.classes or range(part.groups)
                columns |= {f"p_{name}": shares for name, shares in zip(names, part.table().T, strict=True)}
            columns |= {"probability": part.probability, "degree": self._degrees(rows, len(part))}
            yield pl.DataFrame(columns | (_runners_up(*few) if few else {}) | self.sides(rows) | self._labels(part))

    def sides(self, rows: slice | Ints) -> dict[str, pl.Series]:
        """The column of some nodes' sides, if the graph has two."""
        return {} if self.side is None else {"side": side_column(self.side[rows])}

    def _pieces(self) -> Iterator[slice]:
        return pieces(len(self.ids), 4 + (self.groups if self.groups <= FULL_MARGINALS_UP_TO else 12))

    @property
    def labels(self) -> list[str | None] | None:
        """Those of this view's groups. A coarser view joins groups of different labels, so it has none."""
        return self.group_labels if self.coarse is None else None

    def _labels(self, part: Memberships) -> dict[str, pl.Series]:
        return {"label": pl.Series(self.labels, dtype=pl.String).gather(part.assignment)} if self.labels else {}

    def _degrees(self, rows: slice | Ints, count: int) -> pl.Series:
        return pl.Series([None] * count if self.degrees is None else self.degrees[rows], dtype=pl.Int32)

    def _named(self, assignment: Ints) -> pl.Series:
        return pl.Series(assignment) if self.classes is None else pl.Series(self.classes).gather(assignment)


def _unpack_level(arrays: dict[str, Array], suffix: str, meta: dict[str, Any]) -> Partitioning:
    memberships = Memberships(
        meta["groups"],
        arrays[f"assignment{suffix}"].astype(np.int32, copy=False),
        arrays[f"marginals{suffix}"],
        arrays.get(f"candidates{suffix}"),
        arrays.get(f"prior{suffix}"),
        arrays.get(f"sides{suffix}"),
    )
    return Partitioning(memberships, [Merge(*merge) for merge in meta["merges"]])


def _few_of(part: Memberships) -> tuple[Ints, Floats] | None:
    """The candidates and their probabilities, where groups are too many for full marginals."""
    if part.candidates is None or part.groups <= FULL_MARGINALS_UP_TO:
        return None
    return part.candidates, part.of_candidates()


def _runners_up(groups: Ints, probabilities: Floats) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for rank in range(1, groups.shape[1]):
        columns[f"group_{rank + 1}"] = pl.Series(groups[:, rank]).replace(NO_GROUP, None)
        columns[f"probability_{rank + 1}"] = probabilities[:, rank]
    return columns


def _likeliest(groups: Ints, probabilities: Floats) -> list[dict[str, object]]:
    pairs = zip(groups, probabilities, strict=True)
    return [{"group": group, "probability": probability} for group, probability in pairs if group != NO_GROUP]
