"""The refusal of a job that would not fit."""

from core.things.errors import LimitError
from worker.settings import Settings


def check_memory(memory: int, settings: Settings) -> None:
    """Refuse a job whose estimate is this much `memory`, if that is past the limit."""
    if memory > (limit := settings.max_job_memory):
        needs = f"This job needs about {memory / 2**30:.3g} GiB of memory, past the limit of {limit / 2**30:.3g} GiB"
        advice = "Ask for fewer groups, as with a small `max_groups`, or send a smaller graph."
        raise LimitError(f"{needs} (CAVITY_MAX_JOB_MEMORY). {advice}")
