"""The kernels' disk cache."""

import os
import subprocess
import sys

SUM_ROWS = """
import sys
import numpy as np
from core.kernels.gather import Rows, gather
from core.kernels.vector import padded

for width in map(int, sys.argv[1:]):
    table = padded(np.arange(3.0 * width).reshape(3, width), width)
    print(np.array_equal(gather(Rows(np.int32([0, 2]), np.int32([1, 2])), table)[0], table[1] + table[2]))
"""


def test_widths_that_different_processes_compiled_work_together(tmp_path):
    def run(*widths):
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SUM_ROWS, *widths], env=env, text=True).split()

    assert run("2") + run("4") + run("2", "4") == ["True"] * 4
