"""The cache of stored graphs' layouts. Any file in it may be deleted at any time."""

import logging
from contextlib import suppress
from pathlib import Path

from core.kernels.compiled import KERNELS_VERSION
from core.kernels.layout import Layout, layout_of, remember
from core.things.graph import Graph
from worker import arrayfile
from worker.arrayfile import Bundle
from worker.refusal import Refusal

log = logging.getLogger("cavity.worker")
CACHED_FROM = 20_000  # edges and nodes. A smaller graph is laid out sooner than a file is written


class Layouts:
    """A layout's file has the name of its graph's, and lasts no longer."""

    def __init__(self, folder: Path, graphs: Path, drafts: Path) -> None:
        self._folder, self._graphs, self._drafts = folder, graphs, drafts

    def provide(self, name: str, graph: Graph) -> None:
        """Give the graph its cached layout. One that is missing, cut short or from other kernels is made again."""
        if not _is_cached(graph):
            return
        with suppress(Refusal):
            bundle = arrayfile.read(self._folder / name)
            if bundle.meta["kernels"] == KERNELS_VERSION:
                remember(graph, Layout(**bundle.arrays))
                return
        self.save(name, graph)

    def save(self, name: str, graph: Graph) -> None:
        if not _is_cached(graph):
            return
        try:
            with arrayfile.draft(Bundle(vars(layout_of(graph)), {"kernels": KERNELS_VERSION}), self._drafts) as file:
                assert file
                self._folder.mkdir(mode=0o700, exist_ok=True)
                file.publish(self._folder / name)
        except OSError as error:  # the work can go on without a cache
            log.warning("A layout could not be cached: %s", error)
        self._remove_if_orphaned(name)  # the graph may have been deleted meanwhile

    def remove(self, name: str) -> None:
        (self._folder / name).unlink(missing_ok=True)

    def remove_orphans(self) -> None:
        for path in self._folder.glob("*"):
            self._remove_if_orphaned(path.name)

    def _remove_if_orphaned(self, name: str) -> None:
        if not (self._graphs / name).exists():
            self.remove(name)


def cached_bytes(graph: Graph) -> int:
    """About what the graph's layout takes on the disk. It counts as its owner's, whether it is there now or not."""
    per_edge = 24 if graph.directed or graph.edge_labels else 16
    return per_edge * graph.edge_count + 16 * graph.node_count if _is_cached(graph) else 0


def _is_cached(graph: Graph) -> bool:
    return graph.edge_count + graph.node_count >= CACHED_FROM
