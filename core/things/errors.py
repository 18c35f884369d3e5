"""Faults in what a caller sent. Each message names the cause and what to do."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input cannot be used as it is."""


class LimitError(InputError):
    """The input is past a stated limit."""


@contextmanager
def blame(field: str) -> Iterator[None]:
    """Begin the message of any InputError with the `field` at fault."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{field}: {error}") from error
