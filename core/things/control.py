"""How a long computation reports its progress and learns that it should stop."""

import math
import time
from collections.abc import Callable


class Control:
    """Computations call `report` as they go and ask `expired` between sweeps.

    `listener(stage, fraction)` may raise to abandon the work. Past `time_limit` seconds, the work ends
    with its best answer so far.
    """

    def __init__(self, time_limit: float | None = None, listener: Callable[[str, float], None] | None = None) -> None:
        self._deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self._listener = listener
        self._stage, self._fraction = "starting", 0.0
        self.cut_short = False

    def report(self, stage: str, fraction: float) -> None:
        self._stage, self._fraction = stage, max(self._fraction, min(fraction, 1.0))
        self._notify()

    def expired(self) -> bool:
        self._notify()
        self.cut_short = time.monotonic() > self._deadline
        return self.cut_short

    def quiet(self) -> "Control":
        """For a part of the work: the same deadline and cancelling, but no progress of its own."""
        return Control(self._deadline - time.monotonic(), lambda *_: self._notify())

    def _notify(self) -> None:
        if self._listener:
            self._listener(self._stage, self._fraction)
