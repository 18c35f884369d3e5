"""A time limit for scikit-learn's fits and SciPy's optimisers, most of which have no way to be stopped."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from core.things.control import Control

LIBRARIES = ("sklearn.", "scipy.optimize.")


@contextmanager
def interrupting(control: Control) -> Iterator[None]:
    """Once `control` has expired, the next call within those libraries raises OutOfTime, much as Ctrl-C would.

    They call their own functions for every tree and every step. Import them first: an import must not be left midway.
    """

    def on_call(frame: FrameType, *_: object) -> None:
        if frame.f_globals.get("__name__", "").startswith(LIBRARIES):
            control.check()

    control.check()
    if not control.has_limit:
        yield
        return
    earlier = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(earlier)
