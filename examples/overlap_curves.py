"""Overlap against ε for the two models of Decelle, Krzakala, Moore and Zdeborová (2011), through the API.

It needs a running server, httpx and matplotlib.
"""

import argparse

import httpx
from matplotlib.figure import Figure

MODELS = [(2, 3, "#0072b2"), (4, 16, "#d55e00")]  # groups, mean degree, colour

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("server")
parser.add_argument("picture")
parser.add_argument("--nodes", type=int, default=100_000)
parser.add_argument("--points", type=int, default=28)
options = parser.parse_args()

figure = Figure(figsize=(7, 4), layout="constrained")
axes = figure.subplots()
epsilon = [0.56 * (step + 1) / options.points for step in range(options.points)]
for groups, mean_degree, colour in MODELS:
    request = {"groups": groups, "mean_degree": mean_degree, "epsilon": epsilon, "node_count": options.nodes}
    reply = httpx.post(
        f"{options.server}/v1/phase-diagram", json=request, headers={"Prefer": "wait=3600"}, timeout=None
    )
    points = reply.raise_for_status().json()["result"]["points"]
    measured, spread, predicted = (
        [p[name] for p in points] for name in ("overlap", "overlap_std", "predicted_overlap")
    )
    axes.errorbar(epsilon, measured, spread, fmt="o", ms=4, color=colour, label=f"{groups} groups, c = {mean_degree}")
    axes.plot(epsilon, predicted, color=colour, linewidth=1)
    axes.axvline(points[0]["critical_epsilon"], color=colour, linestyle="--", linewidth=1)

axes.set(xlabel=r"$\varepsilon = c_{out} / c_{in}$", ylabel="Overlap")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="lower left")
figure.savefig(options.picture, dpi=130)
