"""Checks of the options that a Python caller passes. Over HTTP, the request's schema has made them already."""

import difflib
import math
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from core.things.errors import InputError


def check_choice(name: str, value: Any, choices: Any) -> None:
    """Refuse a `value` of the option `name` that is not among those of the Literal type `choices`."""
    allowed = get_args(choices)
    if isinstance(value, str) and value in allowed:
        return
    hint = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(str(value), allowed, 1))
    raise InputError(f"{name}={value!r} is not one of {', '.join(map(repr, allowed))}.{hint}")


def check_whole(least: int, **options: Any) -> None:
    """Refuse any of the `options` that is neither None nor a whole number from `least` up."""
    for name, value in options.items():
        if value is not None and (not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least):
            raise InputError(f"{name}={value!r} must be a whole number, and at least {least}.")


def check_positive(**options: Any) -> None:
    """Refuse any of the `options` that is neither None nor a number above zero."""
    for name, value in options.items():
        if value is not None and not (isinstance(value, Real) and 0 < float(value) <= math.inf):
            raise InputError(f"{name}={value!r} must be a number above zero.")


def check_flags(**options: Any) -> None:
    """Refuse any of the `options` that is not None, True or False. The text "false" would count as true."""
    for name, value in options.items():
        if value is not None and not isinstance(value, bool | np.bool_):
            raise InputError(f"{name}={value!r} must be True or False.")
