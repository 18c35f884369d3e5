"""Every node's answer: as it is stored, and as it is sent."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from core.formats.export import pieces
from core.things.arrays import Ints
from core.things.errors import InputError
from core.things.fit import NO_GROUP, Memberships, Merge, coarse_view
from worker.arrayfile import Bundle, pack_frame, unpack_frame


@dataclass(frozen=True)
class Answers:
    """It has its own copy of the ids, so that it outlives its graph."""

    ids: pl.Series
    memberships: Memberships
    merges: list[Merge]
    classes: list[str] | None = None  # a classification's; groups are numbered
    coarse: Ints | None = None  # each fitted group's number in a coarser view

    def pack(self) -> Bundle:
        found = self.memberships
        arrays = {"ids": pack_frame(self.ids.to_frame()), "marginals": found.probabilities}
        arrays |= {"assignment": found.assignment} | (
            {} if found.candidates is None else {"candidates": found.candidates}
        )
        merges = [(merge.kept, merge.absorbed, merge.cost) for merge in self.merges]
        return Bundle(arrays, {"groups": found.groups, "merges": merges, "classes": self.classes})

    @classmethod
    def unpack(cls, bundle: Bundle) -> "Answers":
        """Format 1 has a column for each group, and each node's group in a byte."""
        arrays, meta = bundle.arrays, bundle.meta
        groups = arrays["marginals"].shape[1] if bundle.version == 1 else meta["groups"]
        assignment = arrays["assignment"].astype(np.int32, copy=False)
        found = Memberships(groups, assignment, arrays["marginals"], arrays.get("candidates"))
        return cls(
            unpack_frame(arrays["ids"])["node"], found, [Merge(*merge) for merge in meta["merges"]], meta["classes"]
        )

    @property
    def key(self) -> str:
        return "group" if self.classes is None else "label"

    def viewed(self, groups: int | None) -> "Answers":
        """The coarser view with this many groups."""
        if groups is not None and self.classes is not None:
            raise InputError("groups: a classification has no coarser views. Leave it out.")
        if groups is None or groups == self.memberships.groups:
            return self
        return replace(self, coarse=coarse_view(self.merges, self.memberships.sizes, groups))

    def part(self, rows: slice | Ints) -> Memberships:
        """Of some nodes, in this view."""
        return self.memberships[rows] if self.coarse is None else self.memberships[rows].joined(self.coarse)

    def records(self, rows: slice) -> list[dict[str, object]]:
        part = self.part(rows)
        columns = zip(self.ids[rows].cast(pl.String), self._named(part.assignment), part.probabilities, strict=True)
        if part.candidates is None:
            return [{"id": node, self.key: choice, "marginals": row} for node, choice, row in columns]
        return [
            {"id": node, self.key: choice, "marginals": None, "likeliest": _likeliest(groups, row)}
            for (node, choice, row), groups in zip(columns, part.candidates, strict=True)
        ]

    def frames(self) -> Iterator[pl.DataFrame]:
        for rows in pieces(len(self.ids), self.part(slice(0)).probabilities.shape[1] + 2):
            part = self.part(rows)
            yield pl.DataFrame({"node": self.ids[rows], self.key: self._named(part.assignment), **self._shares(part)})

    def _shares(self, part: Memberships) -> dict[str, pl.Series]:
        """A column for each group; or, where those are many, two for each of a node's likeliest few."""
        if part.candidates is None:
            names = self.classes or range(part.groups)
            return {f"p_{name}": pl.Series(part.probabilities[:, index]) for index, name in enumerate(names)}
        columns = {}
        for rank, (groups, shares) in enumerate(zip(part.candidates.T, part.probabilities.T, strict=True), 1):
            columns[f"group_{rank}"] = pl.Series(groups).replace(NO_GROUP, None)
            columns[f"probability_{rank}"] = pl.Series(shares)
        return columns

    def _named(self, assignment: Ints) -> pl.Series:
        return pl.Series(assignment) if self.classes is None else pl.Series(self.classes).gather(assignment)


def _likeliest(groups: Ints, probabilities: Ints) -> list[dict[str, object]]:
    pairs = zip(groups, probabilities, strict=True)
    return [{"group": group, "probability": probability} for group, probability in pairs if group != NO_GROUP]
