"""How a long computation reports its progress and learns that it should stop."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from core.things.options import check_positive

Result = TypeVar("Result")
GRACE = 0.4  # seconds past the deadline, for giving care to the last steps of an answer


class OutOfTime(BaseException):
    """Leaves work that is of no use half done. Like Ctrl-C, it must pass a library's `except Exception`."""


class Control:
    """Computations call `report` as they go and ask `expired` between sweeps.

    Parameters
    ----------
    time_limit
        Seconds from now. After them, the work ends with its best answer so far.
    listener
        Called with the stage and the fraction that is done. It may raise to abandon the work.
    """

    def __init__(self, time_limit: float | None = None, listener: Callable[[str, float], None] | None = None) -> None:
        self._deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self._listener = listener
        self._stage, self._fraction = "starting", 0.0
        self._dispensable = 0  # how many calls of `in_time` are under way
        self.cut_short = False

    @classmethod
    def of_call(cls, control: "Control | None", time_limit: float | None) -> "Control":
        """For a call that was given a `control`, a `time_limit`, both or neither. The earlier deadline holds."""
        check_positive(time_limit=time_limit)
        if control is None:
            return cls(time_limit)
        if time_limit is None:
            return control
        return cls(min(time_limit, control._deadline - time.monotonic()), control._listener)

    @property
    def has_limit(self) -> bool:
        """Whether the time can run out."""
        return self._deadline < math.inf

    def report(self, stage: str, fraction: float) -> None:
        """Say that `stage` has begun, with this `fraction` of the work done. The fraction never falls."""
        self._stage, self._fraction = stage, max(self._fraction, min(fraction, 1.0))
        self._notify()

    def expired(self) -> bool:
        """Whether the time is up. Asking also gives the listener its chance to cancel."""
        self._notify()
        self.cut_short = time.monotonic() > self._deadline
        return self.cut_short

    def overdue(self) -> bool:
        """Whether the time has been up for so long that even the answer's last steps must cut corners."""
        return self.expired() and time.monotonic() > self._deadline + GRACE

    def check(self) -> None:
        """Raise OutOfTime if the time is up."""
        if self.expired():
            raise OutOfTime

    def in_time(self, work: Callable[[], Result]) -> Result | None:
        """The result of `work` that an answer can do without. None, at the first look after the time is up."""
        if self.expired():
            return None
        self._dispensable += 1
        try:
            result = work()
        except OutOfTime:
            self.cut_short = True
            return None
        finally:
            self._dispensable -= 1
        return None if self.expired() else result  # a part of it may have been cut short, with no word to this control

    def quiet(self) -> "Control":
        """For a part of the work: the same deadline and cancelling, but no progress of its own."""
        part = Control(None, lambda *_: self._notify())
        part._deadline = self._deadline
        return part

    def _notify(self) -> None:
        if self._listener:
            self._listener(self._stage, self._fraction)
        if self._dispensable and time.monotonic() > self._deadline:
            raise OutOfTime
