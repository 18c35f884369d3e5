"""Cavity in a notebook: one call for each kind of job. docs/python.md has examples."""

from core.classification.classify import classify
from core.clustering.iac import cluster
from core.control import Control
from core.detectability.diagram import phase_diagram
from core.detectability.generate import generate
from core.detectability.verdict import detectability
from core.errors import InputError
from core.formats.network import read_network
from core.formats.options import ReadOptions
from core.graph import as_graph
from core.inference.infer import infer
from core.model import Model
from core.scores import compare

__all__ = [
    "Control",
    "InputError",
    "Model",
    "ReadOptions",
    "as_graph",
    "classify",
    "cluster",
    "compare",
    "detectability",
    "generate",
    "infer",
    "phase_diagram",
    "read_network",
]
