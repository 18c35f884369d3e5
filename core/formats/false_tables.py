"""Formats without a signature, whose lines would pass for a table of edges. They are refused by name."""

import math
import re

from core.formats import words
from core.formats.delimited import Text
from core.formats.neighbours import RAGGED
from core.formats.signs import EXPORT_GRAPH
from core.things.errors import InputError

HEAD = 20_000  # bytes
FEWEST_LGL_NODES = 2
_YAML_KEY = r"[^\s#,;:][^\t\n,;:]*+:"
_YAML_START = rf"(?>(?:#.*|---.*|%YAML.*| *+{_YAML_KEY}(?: .*)?)?\n)*?"
# A matrix may begin with a dash too, in its corner or on its diagonal.
_YAML_ITEM = rf" *+- (?![\d.,]+ )\S.*\n *+(?:- |{_YAML_KEY}\s)"
# An item of a list, a map within a map, or a list in brackets that runs over a line's end.
_YAML = re.compile(rf"{_YAML_START}(?:{_YAML_ITEM}|{_YAML_KEY}\n +{_YAML_KEY}\s|{_YAML_KEY} \[[^\]\n]*,\n )")
_MULTILINE = re.compile(r"(?:#.*\n|\S+ 0\n)*+\S+ \d+\n\S+ \{.*\}\n")


def check_not_false_table(data: bytes, text: Text) -> None:
    """Refuse `data`, which was tidied into `text`, if it has one of these formats."""
    head = data[:HEAD].decode(errors="ignore").replace("\r", "")
    found = {
        "YAML": _YAML.match(head),
        "a multiline adjacency list of NetworkX": _MULTILINE.match(head),
        "an LGL file": _is_lgl(head),
        "a graph6 or sparse6 file": _is_graph6(head, data),
        "a METIS graph file": _is_metis(text),
    }
    if name := next((name for name, is_found in found.items() if is_found), None):
        raise InputError(f"This is {name}. {EXPORT_GRAPH}")


def _is_lgl(head: str) -> bool:
    """A node after `#`, and on each line below it a neighbour, perhaps with a weight. Comments name no nodes."""
    if not re.match(r"# \S+\n", head):
        return False
    rows = [row for line in head.split("\n")[:-1] if (row := line.split())]
    if not all(len(row) == 1 or (len(row) == 2 and (row[0] == "#" or words.is_number(row[1]))) for row in rows):
        return False
    nodes = [row[-1] for row in rows if row[0] == "#"]
    neighbours = {row[0] for row in rows if row[0] != "#"}
    if len(nodes) < FEWEST_LGL_NODES:
        return False
    # Edges under numbered headings, such as years, run between numbers; and none of those is a heading.
    are_edges = all(len(row) == 2 for row in rows) and all(map(words.is_number, neighbours))
    return not are_edges or not neighbours.isdisjoint(nodes)


def _is_graph6(head: str, data: bytes) -> bool:
    """Each character from ? to ~ holds six bits. In graph6, the number of nodes comes first, and fixes the length."""
    if not re.fullmatch(r"(?::?[?-~]++(?:\n++|\Z))++", head):
        return False
    if head.startswith(":"):
        return True
    line = data.partition(b"\n")[0].rstrip()
    start, stop = (1, 4) if line.startswith(b"~") else (0, 1)
    node_count = sum((code - ord("?")) << 6 * place for place, code in enumerate(reversed(line[start:stop])))
    has_length = len(line) == stop + math.ceil(node_count * (node_count - 1) / 12)
    # `Dan|Bob` may have such a length by chance.
    return has_length and not all(row.count("|") == 1 for row in head.split())


def _is_metis(text: Text) -> bool:
    """The numbers of nodes and edges, and then on line k only the neighbours of node k."""
    sizes = text.lines[0].split() if text.lines and len(text.widths) >= RAGGED else []
    if len(sizes) != 2 or not all(size.isdecimal() and len(size) < 12 for size in sizes):
        return False
    node_count, edge_count = map(int, sizes)
    return node_count <= text.line_count and len(text.data.split()) == 2 + 2 * edge_count
