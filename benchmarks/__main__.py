"""Run benchmarks by name, and print their tables as Markdown. docs/benchmarks.md explains each."""

import argparse
import importlib
import os
import platform

from benchmarks.harness import print_table

SUITES = (
    "targets",
    "levels",
    "weights",
    "accuracy",
    "calibration",
    "certainty",
    "estimates",
    "links",
    "peers",
    "wide",
    "scaling",
    "limits",
    "load",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("suite", nargs="*", default=["targets"], help=f"any of {', '.join(SUITES)}; or suite.part")
names = parser.parse_args().suite

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for suite, _, wanted in (name.partition(".") for name in names):
    if suite not in SUITES:
        parser.error(f"there is no suite {suite}")
    for part in importlib.import_module(f"benchmarks.{suite}").PARTS:
        if wanted in ("", part.__name__):
            print(f"\n### {suite}.{part.__name__}\n")
            print_table(part())
