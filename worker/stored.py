"""Graphs and per-node answers as bundles of arrays."""

import io
from collections.abc import Iterator
from dataclasses import asdict, astuple, dataclass, fields, replace

import numpy as np
import polars as pl

from core.fitting.merging import Merge, view
from core.formats.export import pieces
from core.formats.network import Network, Reading
from core.kernels.layout import Layout
from core.things.arrays import Array, Floats, Ints
from core.things.errors import InputError
from core.things.graph import Cleanup, Graph
from core.things.scores import likeliest
from worker.arrayfile import Bundle


def _pack_frame(frame: pl.DataFrame) -> Array:
    """As an Arrow IPC stream."""
    return np.frombuffer(frame.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getbuffer(), np.uint8)


def _unpack_frame(array: Array) -> pl.DataFrame:
    return pl.read_ipc_stream(io.BytesIO(array.data))


def pack_network(network: Network) -> Bundle:
    graph = network.graph
    arrays = {
        name: array for name in ("source", "target", "weight", "label") if (array := getattr(graph, name)) is not None
    }
    arrays |= {part.name: getattr(graph.layout, part.name) for part in fields(Layout)}
    arrays |= {"nodes": _pack_frame(network.nodes), "listed": network.listed}
    return Bundle(
        arrays, {"edge_labels": graph.edge_labels, "cleanup": asdict(graph.cleanup), "reading": asdict(network.reading)}
    )


def unpack_network(bundle: Bundle) -> Network:
    arrays, meta = bundle.arrays, bundle.meta
    layout = Layout(**{part.name: arrays[part.name] for part in fields(Layout)})
    edges = arrays["source"], arrays["target"], arrays.get("weight"), arrays.get("label")
    graph = Graph(*edges, tuple(meta["edge_labels"]), layout, Cleanup(**meta["cleanup"]))
    return Network(graph, _unpack_frame(arrays["nodes"]), arrays["listed"], Reading(**meta["reading"]))


@dataclass(frozen=True)
class Answers:
    """Every node's answer. It has its own copy of the ids, so that it outlives its graph."""

    ids: pl.Series
    marginals: Floats
    assignment: Ints
    merges: list[Merge]
    classes: list[str] | None = None  # a classification's; groups are numbered
    joining: Floats | None = None  # fitted × coarser groups, in a coarser view

    def pack(self) -> Bundle:
        arrays = {"ids": _pack_frame(self.ids.to_frame()), "marginals": self.marginals, "assignment": self.assignment}
        return Bundle(arrays, {"merges": [astuple(merge) for merge in self.merges], "classes": self.classes})

    @classmethod
    def unpack(cls, bundle: Bundle) -> "Answers":
        arrays, merges = bundle.arrays, [Merge(*merge) for merge in bundle.meta["merges"]]
        return cls(
            _unpack_frame(arrays["ids"])["node"],
            arrays["marginals"],
            arrays["assignment"],
            merges,
            bundle.meta["classes"],
        )

    @property
    def key(self) -> str:
        return "group" if self.classes is None else "label"

    def viewed(self, groups: int | None) -> "Answers":
        """The coarser view with this many groups."""
        fitted = self.marginals.shape[1]
        if groups is not None and self.classes is not None:
            raise InputError("groups: a classification has no coarser views. Leave it out.")
        if groups is None or groups == fitted:
            return self
        if groups > fitted:
            raise InputError(
                f"groups: this job found {fitted}, so it has views of 1 to {fitted}. For more, run a job with `groups`."
            )
        return replace(self, joining=view(self.merges, self.assignment, groups))

    def part(self, rows: slice | Ints) -> tuple[Floats, Ints]:
        """The marginals and the assignment of some nodes."""
        if self.joining is None:
            return self.marginals[rows], self.assignment[rows]
        marginals = np.minimum(self.marginals[rows] @ self.joining, 1)
        return marginals, likeliest(marginals)[0] if len(marginals) else self.assignment[:0]

    def records(self, rows: slice) -> list[dict[str, object]]:
        marginals, assignment = self.part(rows)
        columns = zip(self.ids[rows].cast(pl.String), self._named(assignment), marginals, strict=True)
        return [{"id": node, self.key: choice, "marginals": row} for node, choice, row in columns]

    def frames(self) -> Iterator[pl.DataFrame]:
        for rows in pieces(len(self.ids), self.marginals.shape[1] + 2):
            marginals, assignment = self.part(rows)
            names = self.classes or range(marginals.shape[1])
            shares = {f"p_{name}": marginals[:, index] for index, name in enumerate(names)}
            yield pl.DataFrame({"node": self.ids[rows], self.key: self._named(assignment), **shares})

    def _named(self, assignment: Ints) -> pl.Series:
        return (
            pl.Series(assignment, dtype=pl.Int32)
            if self.classes is None
            else pl.Series(self.classes).gather(assignment)
        )
