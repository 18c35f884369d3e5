"""Whether jobs keep to their estimates of memory, and to their time limits."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from benchmarks.harness import duration
from benchmarks.jobs import JOBS
from core.api import Model, generate
from core.kernels.layout import layout_of
from core.things import control as control_module
from core.things.control import Control
from core.things.errors import LimitError
from core.warm import _sweeps, warm_up

TIME_LIMITS = (0.2, 1, 2.5)
PATIENCE = 8  # seconds of computing, after which a job whose peak is measured is cut short


def _name(job):
    return {"job": f"{job.kind}: {job.name}", "edges": f"{job.edges / 1e6:g}M" if job.edges else "–"}


def _peak(job, request, network, plan):
    """In a fresh process, by Linux's /proc. The graph counts, and so does all that a worker loads at its start."""
    warm_up()
    if network:
        layout_of(network.graph)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    control_module.time = SimpleNamespace(monotonic=time.process_time)  # so that a busy machine gets as far
    control = Control(PATIENCE)
    job.run(request, network, plan, control)
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]), control.cut_short


def _compile():
    """Also the kernels for more than 128 groups, which a worker compiles when it first needs them."""
    warm_up()
    _sweeps(256, generate(Model.symmetric(2, 4, 0.1), 40)[0])


def memory():
    _compile()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        plans = [job.planned() for job in JOBS]
        peaks = [pool.submit(_peak, job, *planned) for job, planned in zip(JOBS, plans, strict=True)]
        for job, (*_, plan), future in zip(JOBS, plans, peaks, strict=True):
            peak, cut_short = future.result()
            yield _name(job) | {
                "peak": f"{peak / 1e6:,.0f} MB" + ", cut short" * cut_short,
                "estimate": f"{plan.memory / 1e6:,.0f} MB",
                "share": f"{peak / plan.memory:.0%}",
            }


def overruns():
    """From the limit until the result is written as JSON. A dash stands for a job that ended before its limit."""
    _compile()
    for job in JOBS:
        planned, row = job.planned(), _name(job)
        for limit in TIME_LIMITS:
            start = time.perf_counter()
            with suppress(LimitError):  # of generate
                job.run(*planned, Control(limit))
            late = time.perf_counter() - start - limit
            row[f"past {limit:g} s"] = duration(late) if late > 0 else "–"
        yield row


PARTS = (memory, overruns)
