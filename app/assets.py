"""The files that browsers get. All come from installed packages, so pages work offline."""

from importlib.metadata import distribution
from pathlib import Path

WEB = Path(__file__).with_name("web")
PLOTLY = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
REPORT_SCRIPTS = [
    WEB / name for name in ("dom.js", "plots.js", "graph-figures.js", "figures.js", "node-table.js", "report.js")
]
