"""What format a file has, by the signs in its first bytes. Those that Cavity does not read are named too."""

import io
import re
import zipfile

from core.formats.options import Format
from core.things.errors import InputError

ZIP = b"PK\x03\x04"
_HEAD = 8192  # bytes
_DOT_COMMENTS = rb"(?:\s|(?://|#)[^\n]*+|/\*(?>(?s:.*?)\*/))*+"
_BINARY: list[tuple[Format, bytes]] = [
    ("parquet", rb"PAR1\x15"),
    ("npz", rb"\x93NUMPY"),
    ("mat", rb"MATLAB 5\.0 MAT-file"),
    ("mat", rb"(?s)[\0-\x34]\0\0\0.{8}[\0\1]\0\0\0[\2-\x40]\0\0\0[A-Za-z]\w*\0"),  # version 4 has only a header
]
_TEXT: list[tuple[Format, bytes]] = [
    ("mtx", rb"\A\s*%%?MatrixMarket"),
    ("graphml", rb"\A\s*(?=<)(?s:.*?)<(\w+:)?graphml\b"),
    ("gexf", rb"\A\s*(?=<)(?s:.*?)<(\w+:)?gexf\b"),
    ("xgmml", rb"\A\s*(?=<)(<[?!][^>]*>|\s)*+<graph\b"),
    ("json", rb'\A\s*(\{\s*["}]|\[\s*([\[{]|\]\s*\Z|("[^"\n]*"|-?[\d.]+)\s*[,\]](?s:.*)\]\s*\Z))'),
    ("dot", rb"\A" + _DOT_COMMENTS + rb'(strict\s+)?(di)?graph\b\s*("[^"]*"|[^\s{\[,;]*)' + _DOT_COMMENTS + rb"\{"),
    ("dl", rb"\A\s*dl[\s,]+(n[rcm]?(\s*=\s*|\s+)\d+[\s,](?s:.*?)(=|:|embedded)|format\b)"),
    ("pajek", rb"(\A|[\r\n])[ \t]*\*vertices\s+\d"),
    ("gml", rb"(\A|[\r\n\"])[ \t]*graph\s*\["),
]
_AS_TABLE = "Save it as CSV."
EXPORT_GRAPH = "Export the graph as GraphML, or its edges as CSV."
_UNPACK = "Unpack it, or pack it with gzip or zip."
_FOREIGN_BINARY = {
    rb"\xd0\xcf\x11\xe0": "an Excel 97 (.xls) file, or a workbook with a password. Save it as plain .xlsx or CSV.",
    rb"MATLAB 7\.3 MAT-file": "a MATLAB 7.3 file. Save it with save(…, '-v7').",
    rb"\x89HDF": f"an HDF5 file. {_AS_TABLE}",
    rb"\x80[\x02-\x05]": f"a Python pickle, which is never opened, since it could run code. {EXPORT_GRAPH}",
    rb"RD[XAB][23]\n|[XB]\n\0\0\0": "an R data file (.rds or .RData). Save it with write.csv or write_graph.",
    rb"ARROW1|FEA1|\xff\xff\xff\xff": "an Arrow or Feather file. Save it as Parquet or CSV.",
    rb"SQLite format 3\0": "an SQLite database. Export the table as CSV.",
    rb"\xe2\x9b\xbe gt": f"a graph-tool (.gt) file. {EXPORT_GRAPH}",
    rb"\$FL[23]@|<stata_dta>": f"an SPSS or Stata file. {_AS_TABLE}",
    rb"\x28\xb5\x2f\xfd": f"a Zstandard (.zst) file. {_UNPACK}",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": f"a 7-Zip, RAR or LZ4 file. {_UNPACK}",
    rb"%PDF-": "a PDF document. Send the data that it was made from.",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture. Send the data that it was made from.",
}
_FOREIGN_MEMBERS = {
    r"content\.xml": "an OpenDocument (.ods) file. Save it as .xlsx or CSV.",
    r"xl/workbook\.bin": "a binary Excel (.xlsb) file. Save it as .xlsx or CSV.",
    r"word/document\.xml": "a Word document. Save its table as CSV.",
    r"Index/Document\.iwa": "a Numbers spreadsheet. Export it as .xlsx or CSV.",
    r".*/data\.pkl": "a PyTorch file, which is never opened, since it could run code. Save edge_index with numpy.save.",
    r"Project_xml": f"a Gephi project. {EXPORT_GRAPH}",
    r"CytoscapeSession.*": f"a Cytoscape session. {EXPORT_GRAPH}",
}
_FOREIGN_TEXT = {
    rb"\s*<(\?xml|!doctype|html|svg|rdf:)": "a web page, or XML that is not GraphML, GEXF or XGMML. "
    "If it was downloaded, fetch the raw file.",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file that it stands for.",
    rb'\s*(//|#) [^\n]*\n\s*\[?\s*\{\s*"': "JSON with a comment above it. Remove the comment.",
    rb"# Created by Octave": "a text file of Octave. Save it with save('-v7', …).",
    rb"\s*nodedef>": f"a GUESS (.gdf) file. {EXPORT_GRAPH}",
    rb"\s*\(tlp\b": f"a Tulip (.tlp) file. {EXPORT_GRAPH}",
    rb"\s*\*(node|tie) (data|properties)": f"a NetDraw (.vna) file. {EXPORT_GRAPH}",
    rb"(#.*\n|\s)*+LEDA\.GRAPH": f"a LEDA file. {EXPORT_GRAPH}",
    rb"(c\b.*\n|\s)*+p +[a-z]+ +\d+ +\d+\s": f"a DIMACS file. {EXPORT_GRAPH}",
    rb">>(di)?(graph|sparse)6<<": f"a graph6 or sparse6 file. {EXPORT_GRAPH}",
    rb"(\d+( [^\d\s].*)?\r?\n)++#\r?\n\d+ \d+": f"a Trivial Graph Format (.tgf) file. {EXPORT_GRAPH}",
    rb"\s*(graph|flowchart) (TD|TB|BT|LR|RL);?\r?\n": f"a Mermaid diagram. {EXPORT_GRAPH}",
    rb"\s*@(prefix|base) ": "RDF in Turtle. Save its triples as a table.",
    rb"\s*(:begin\s|(CREATE|MERGE) (\(|(RANGE )?INDEX |CONSTRAINT )|UNWIND \[)": "a Cypher script. "
    "Export the graph from Neo4j as CSV, JSON or GraphML.",
    rb'\s*\[\s*\{\s*"(numberVerification|CXVersion)"': f"a Cytoscape Exchange (.cx) file. {EXPORT_GRAPH}",
}


def detect(data: bytes) -> Format:
    """The format of unpacked `data`. Any other text is an "edgelist", until its cells tell more."""
    if found := binary_format(data):
        return found
    head = data[:_HEAD]
    text_format = next((name for name, sign in _TEXT if re.search(sign, head, re.IGNORECASE)), None)
    for sign, what in _FOREIGN_TEXT.items() if text_format in (None, "json") else ():
        if re.match(sign, head, re.IGNORECASE):
            raise InputError(f"This is {what}")
    return text_format or "edgelist"


def binary_format(data: bytes) -> Format | None:
    """The format of `data`, unless it is text or a mere archive."""
    if data.startswith(ZIP):
        return _zip_format(zipfile.ZipFile(io.BytesIO(data)).namelist())
    for sign, what in _FOREIGN_BINARY.items():
        if re.match(sign, data):
            raise InputError(f"This is {what}")
    return next((name for name, sign in _BINARY if re.match(sign, data)), None)


def _zip_format(names: list[str]) -> Format | None:
    if "xl/workbook.xml" in names:
        return "excel"
    for member, what in _FOREIGN_MEMBERS.items():
        if any(re.fullmatch(member, name) for name in names):
            raise InputError(f"This is {what}")
    return "npz" if names and all(name.endswith(".npy") for name in names) else None
