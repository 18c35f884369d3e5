"""Cavity finds the groups in a network, and says how far to trust them. This is the name to import it by."""

from core.api import *  # noqa: F403
from core.api import __all__ as __all__
