"""The kernels' disk cache."""

import os
import shutil
import subprocess
import sys

from core.kernels.compiled import CACHE_DIR
from tests.servers import CAVITY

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


def with_read_only(cache, *command):
    subprocess.run(["chmod", "-R", "a-w", cache], check=True)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)  # root would write all the same
    env = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return subprocess.run([*as_anyone, *command], env=env, capture_output=True, text=True)


def test_a_warm_cache_may_be_read_only(tmp_path):
    shutil.copytree(CACHE_DIR, tmp_path / CACHE_DIR.name, ignore=shutil.ignore_patterns("*.tmp.*"))
    done = with_read_only(tmp_path, CAVITY, "warm")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_kernel_that_cannot_be_saved_runs_with_one_warning(tmp_path):
    done = with_read_only(tmp_path, sys.executable, "-c", SUM_ROWS, "2")
    assert done.stdout == "True\n"
    assert done.stderr.count("Set NUMBA_CACHE_DIR") == 1
