"""The start of a job's command. It imports little, since `cavity --help` loads it and threads are yet to be capped."""

import ast
import gc
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import worker
from app.local import terminal

if TYPE_CHECKING:
    from worker.settings import Settings


def summaries() -> Iterator[tuple[str, str]]:
    """Each kind's name and summary, as its file has them. To import the kinds would keep `--help` for seconds."""
    for path in sorted(Path(worker.__file__).with_name("jobs").glob("*.py")):
        if "= Kind(" in (source := path.read_text("utf-8")):
            for statement in ast.parse(source).body:
                match statement:
                    case ast.Assign(value=ast.Call(ast.Name("Kind"), [name, summary, *_])):
                        yield ast.literal_eval(name), ast.literal_eval(summary)


def run_command(name: str, arguments: list[str], read_settings: Callable[[], "Settings"]) -> NoReturn:
    """Run the kind of job with this `name`, and end the process."""
    terminal.end_on_signals()
    gc.disable()  # imports leave no garbage, but many objects to look through
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    settings = read_settings()
    for variable in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"):
        os.environ.setdefault(variable, str(settings.threads))
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")
    from app.local.command import command_of
    from worker.jobs import KINDS

    gc.freeze()
    gc.enable()
    terminal.end_on_signals()  # again, since polars has put a handler of its own before it
    command_of(KINDS[name], settings)(arguments, prog_name=f"cavity {name}")
    sys.exit()
