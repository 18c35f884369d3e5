"""Imported only by the process of which those beside the API are copies. What is done here, none of them must do.

Nothing here may make polars or numba start their pools of threads, which a copy would lack.
"""

import itertools
import os
import secrets

from worker.process import loading

with loading():  # which also keeps a copy's collections from touching every object, and so copying its page
    import numpy as np
    import scipy.stats  # noqa: F401  (for describing groups, which would otherwise outgrow the quick lane)
    from numba.core.bytecode import FunctionIdentity

    import app.main  # noqa: F401  (with it, every function that a route can name)
    from core.drawing import positions, ring
    from worker.jobs import KINDS
    from worker.jobs.fields import GraphFields, forms_of

    for _request in (GraphFields, *(kind.request for kind in KINDS.values())):
        forms_of(_request)
    positions(ring(2), np.array([0]), np.array([1]), np.ones(1))  # numba's first kernel is slow to load


def _count_apart() -> None:
    """As core/kernels/compiled.py says, no two processes may number their kernels alike."""
    FunctionIdentity._unique_ids = itertools.count(secrets.randbits(48))


os.register_at_fork(after_in_child=_count_apart)
