"""Cavity in a notebook: one call for each kind of job. docs/python.md has examples."""

from core.formats.network import read_network
from core.formats.objects import as_graph
from core.formats.options import ReadOptions
from core.tasks.classify.task import classify
from core.tasks.cluster import cluster
from core.tasks.compare import compare
from core.tasks.compare_partitions import compare_partitions
from core.tasks.describe.task import describe
from core.tasks.detectability import detectability
from core.tasks.generate import generate
from core.tasks.infer import infer
from core.tasks.links.task import links
from core.tasks.phase_diagram import phase_diagram
from core.things.control import Control
from core.things.errors import InputError
from core.things.model import Model

__all__ = [
    "Control",
    "InputError",
    "Model",
    "ReadOptions",
    "as_graph",
    "classify",
    "cluster",
    "compare",
    "compare_partitions",
    "describe",
    "detectability",
    "generate",
    "infer",
    "links",
    "phase_diagram",
    "read_network",
]
