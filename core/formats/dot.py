"""Graphviz's DOT. pydot reads some 600 edges a second, and takes twice as long for each level of braces."""

import itertools
import re
from collections.abc import Iterator

from core.formats.content import reading
from core.formats.edge_table import EdgeTable
from core.formats.options import Limits, ReadOptions
from core.formats.records import Record, RecordGraph
from core.things.errors import InputError

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_TOKEN = re.compile(
    r"(?:\s++|//[^\n]*+|/\*.*?(?:\*/|\Z)|#[^\n]*+)*+"
    rf"(?:(?P<quoted>{_STRING}(?:\s*+\+\s*+{_STRING})*+)|<(?P<html>(?:[^<>]++|<[^<>]*+>)*+)>"
    r"|(?P<bare>-?[\w.\x80-\U0010ffff]++(?:(?<=\d[eE])[+-]\d++)?)|(?P<mark>--|->|.|\Z))",
    re.DOTALL,
)
_KEYWORDS = ("strict", "graph", "digraph", "subgraph", "node", "edge")
_ID, _END = "an id", ""
EDGE_BYTES, ATTRIBUTE_BYTES = 400, 40  # in memory
PLAIN_GROWTH = 100  # bytes for each character, which no file exceeds that writes out its edges and attributes


def read_dot(data: bytes, options: ReadOptions, limits: Limits) -> EdgeTable:
    """The graph in `data`, within `limits`, with the edge attributes that `options` name."""
    limits.check("markup_bytes", len(data), f"The DOT file has {len(data):,} bytes")
    with reading("DOT file"):
        text = data.decode()
    return _Parser(text, limits).graph().edge_table("dot", options, limits)


def _tokens(text: str) -> Iterator[tuple[str, str, int]]:
    """Each one's kind, its text and its place. A keyword or a mark is its own kind."""
    for match in _TOKEN.finditer(text):
        token = match[match.lastgroup or 0]
        if match.lastgroup == "quoted":
            token = "".join(part[1:-1] for part in re.findall(_STRING, token, re.DOTALL))
            yield _ID, re.sub(r'\\\r?\n|\\(")', r"\1", token), match.end()
        elif match.lastgroup == "mark" or (match.lastgroup == "bare" and token.lower() in _KEYWORDS):
            yield token.lower(), token, match.end()
        else:
            yield _ID, token, match.end()


class _Parser:
    """A method for each rule of the grammar at graphviz.org/doc/info/lang.html."""

    def __init__(self, text: str, limits: Limits) -> None:
        self.text, self.limits, self.tokens = text, limits, _tokens(text)
        self.kind, self.token, self.place = next(self.tokens)
        self.nodes: dict[str, Record] = {}
        self.links: dict[object, tuple[str, str, Record]] = {}
        self.strict, self.directed = False, False
        self.grown = -PLAIN_GROWTH * len(text)

    def grow(self, size: int) -> None:
        """Defaults and groups in braces let a few characters stand for much. This counts it before it is made."""
        self.grown += size
        if self.grown > self.limits.markup_bytes:
            what = f"Written out one by one, the edges and attributes take at least {self.grown:,} more bytes"
            self.limits.check("markup_bytes", self.grown, what)

    def take(self, *kinds: str) -> str | None:
        """The next token, if it is of one of the `kinds`."""
        if self.kind not in kinds:
            return None
        token = self.token
        self.kind, self.token, self.place = next(self.tokens, (_END, "", len(self.text)))
        return token

    def expect(self, *kinds: str) -> str:
        if (token := self.take(*kinds)) is None:
            line = self.text.count("\n", 0, self.place) + 1
            found = "it is cut short" if self.kind == _END else f"it has {self.token[:40]!r}"
            raise InputError(f"On line {line} the DOT file needs {' or '.join(kinds) or 'to end'}, but {found}.")
        return token

    def graph(self) -> RecordGraph:
        self.strict = bool(self.take("strict"))
        self.directed = self.expect("graph", "digraph").lower() == "digraph"
        self.take(_ID)
        self.block({"node": {}, "edge": {}}, 1)
        self.take(";")
        graph = RecordGraph(self.nodes, notes=["Only the file's first graph was read."] * (self.kind != _END))
        for source, target, record in self.links.values():
            arrow = record.pop("dir", "forward") if self.directed else "none"
            ends = (target, source) if arrow == "back" else (source, target)
            graph.add_link(*ends, record, arrow in ("forward", "back"))
        return graph

    def block(self, inherited: dict[str, Record], depth: int) -> list[str]:
        """The statements within braces. Returns the nodes that they mention."""
        self.limits.check("nesting", depth, f"Braces are nested {depth} deep")
        self.expect("{")
        defaults, members = dict(inherited), list[str]()
        while not self.take("}"):
            if subject := self.take("graph", "node", "edge"):
                defaults[subject.lower()] = defaults.get(subject.lower(), {}) | self.attributes()
                self.grow(ATTRIBUTE_BYTES * len(defaults[subject.lower()]))
            elif not self.take(";"):
                members += self.statement(defaults, depth)
        return list(dict.fromkeys(members))

    def statement(self, defaults: dict[str, Record], depth: int) -> list[str]:
        chain = [self.ends(defaults, depth)]
        while self.take("--", "->"):
            chain.append(self.ends(defaults, depth))
        record = self.attributes()
        if len(chain) == 1:
            self.grow(ATTRIBUTE_BYTES * len(chain[0]) * len(record))
            for node in chain[0]:
                self.nodes[node] |= record
            return chain[0]
        self.grow(ATTRIBUTE_BYTES * len(defaults["edge"]))
        record = defaults["edge"] | record
        for sources, targets in itertools.pairwise(chain):
            self.grow(len(sources) * len(targets) * (EDGE_BYTES + ATTRIBUTE_BYTES * len(record)))
            for pair in itertools.product(sources, targets):
                key = (pair if self.directed else frozenset(pair)) if self.strict else len(self.links)
                self.links.setdefault(key, (*pair, {}))[2].update(record)
        return [node for ends in chain for node in ends]

    def ends(self, defaults: dict[str, Record], depth: int) -> list[str]:
        """A subgraph, or nodes with commas between them. `name = value` sets the graph's attribute, and has none."""
        if self.take("subgraph"):
            self.take(_ID)
        if self.kind == "{":
            return self.block(defaults, depth + 1)
        names: list[str] = []
        while not names or self.take(","):
            names.append(self.expect(_ID))
            while self.take(":"):  # a port
                self.expect(_ID)
        if self.take("="):
            self.expect(_ID)
            return []
        new = [name for name in names if name not in self.nodes]
        self.grow(ATTRIBUTE_BYTES * len(new) * len(defaults["node"]))
        self.nodes |= {name: dict(defaults["node"]) for name in new}
        return names

    def attributes(self) -> Record:
        record = {}
        while self.take("["):
            while not self.take("]"):
                name = self.expect(_ID)
                record[name] = self.expect(_ID) if self.take("=") else "true"
                self.take(",", ";")
        return record
