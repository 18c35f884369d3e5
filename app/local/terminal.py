"""Standard error: messages, the progress bar, and a quiet end on Ctrl-C."""

import re
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

# All control characters but tab and line feed, and those that turn the direction of writing.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
on_signal = ExitStack()  # what must be tidied if the process is told to end


def printable(text: str) -> str:
    """Users' ids must not drive the terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def say(line: str = "") -> None:
    with suppress(BrokenPipeError):  # the output is still wanted
        print(printable(line).replace("\n", "\\n"), file=sys.stderr, flush=True)


def end_on_signals() -> None:
    """End without an exception, which an import or numba's compiler would turn into a traceback or swallow."""

    def end(number: int, _: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        on_signal.close()
        signal.raise_signal(number)  # so that a shell's loop stops too

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, end)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a listener for the stage and the fraction that is done. The bar shows only on a terminal, and goes away."""
    if not sys.stderr.isatty():
        yield lambda stage, fraction: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("reading", total=1)
    on_signal.callback(bar.stop)
    with bar:
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)
