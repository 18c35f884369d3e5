"""The largest entry of each row. NumPy's argmax is slow on short rows."""

import numpy as np

from core.kernels.compiled import kernel
from core.things.arrays import Floats, Ints


def likeliest(marginals: Floats) -> tuple[Ints, float]:
    """Each row's likeliest column of `marginals`, and the mean largest marginal."""
    assignment = np.empty(len(marginals), np.int32)
    return assignment, _likeliest(np.ascontiguousarray(marginals, np.float32), assignment) / len(marginals)


@kernel(allocates=False)
def _likeliest(marginals: Floats, assignment: Ints) -> float:
    certainty = 0.0
    for node in range(len(marginals)):
        best, best_value = 0, marginals[node, 0]
        for group in range(1, marginals.shape[1]):
            better = marginals[node, group] > best_value
            best, best_value = best + better * (group - best), max(best_value, marginals[node, group])
        assignment[node] = best
        certainty += best_value
    return certainty
