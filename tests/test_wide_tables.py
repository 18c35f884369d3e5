"""Columns that are read together give what each gives alone, at a cost in calls that does not grow with them."""

import cProfile
import pstats
import random

import numpy as np
import polars as pl
import pytest

from core.formats import stacks
from core.formats.attributes import typed
from core.formats.export import write_csv, write_graphml
from core.formats.features import read_features
from core.formats.network import read_network
from core.formats.options import Limits
from tests.calls import KARATE

KINDS = [
    ["1", "0", "2.5", "7"],
    ["1,5", "2,25", "3", "NA"],
    ["1,000.5", "2,000", "12"],
    ["1.000.000", "2.000", None],
    ["$5", "$6.5", "($3)"],
    ["$5", "€6"],
    ["5%", "10 %", "#DIV/0!"],
    ["red", "Red", "blue", None],
    ["true", "FALSE"],
    ["0", "1"],
]


def table(ids, width):
    rng = random.Random(width)
    return pl.DataFrame({"node": ids, **{f"c{k}": rng.choices(KINDS[k % 10], k=len(ids)) for k in range(width)}})


@pytest.mark.parametrize("separator", ",;")
def test_each_column_keeps_its_own_notation(monkeypatch, separator):
    monkeypatch.setattr(stacks, "STACKED_CELLS", 34 * 7)
    karate = read_network(KARATE)
    whole = table(karate.ids, 30)

    def features(frame):
        data = frame.write_csv(separator=separator).encode()
        return read_features(data, karate.ids, karate.listed, Limits())[0].toarray()

    parts = [whole.select("node", name) for name in whole.columns[1:]]
    assert np.array_equal(features(whole), np.hstack(list(map(features, parts))))
    assert typed(whole, {}).drop("node").equals(pl.DataFrame([typed(part, {})[:, 1] for part in parts]))


def test_a_column_costs_few_calls():
    """Counted, since times differ from run to run. One query in polars takes about a hundred."""
    karate, width = read_network(KARATE), 500
    data = table(karate.ids, width).write_csv().encode()
    with cProfile.Profile() as profile:
        read_features(data, karate.ids, karate.listed, Limits())
        read_network(data.replace(b"node,c0", b"source,target"))
        nodes = read_network(KARATE, nodes=data).nodes
        list(write_csv([nodes]))
        list(write_graphml(karate.graph, typed(nodes, {}), loops=False))
    assert pstats.Stats(profile).total_calls < 2000 * width
