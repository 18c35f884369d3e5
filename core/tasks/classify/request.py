"""What a classification may be asked for. The service checks it before a job is queued."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from core.fitting.meaning import affordable_groups, has_foes
from core.tasks.classify.classifiers import Classifier
from core.tasks.classify.iterative import DEFAULT_AGGREGATES, Aggregate
from core.things.arrays import Floats
from core.things.errors import InputError, LimitError
from core.things.graph import Graph
from core.things.model import MAX_GROUPS
from core.things.options import check_choice

Method = Literal["auto", "relational", "iterative", "belief_propagation", "diffusion"]
_METHOD_OF: dict[str, Method] = {
    "classifier": "iterative",
    "aggregates": "iterative",
    "potential": "belief_propagation",
    "priors": "belief_propagation",
}


def chosen_method(method: Method | None, **options: Any) -> Method:
    """The `method` that was asked for, or else that which the given `options` belong to."""
    needs = {option: _METHOD_OF[option] for option, value in options.items() if value is not None}
    chosen: Method = next(iter(needs.values()), "auto") if method is None else method
    check_choice("method", chosen, Method)
    for option, needed in needs.items():
        if needed != chosen:
            raise InputError(
                f"`{option}` belongs to method={needed}, not {chosen}. Change the method, or leave `{option}` out."
            )
    return chosen


def iterative_options(
    classifier: Classifier | None, aggregates: Sequence[Aggregate] | Aggregate | None
) -> tuple[Classifier, Sequence[Aggregate]]:
    """The `classifier` and the `aggregates`, checked, or else their defaults."""
    classifier = "logistic_regression" if classifier is None else classifier
    check_choice("classifier", classifier, Classifier)
    listed = [aggregates] if isinstance(aggregates, str) else aggregates or DEFAULT_AGGREGATES
    for aggregate in listed:
        check_choice("aggregates", aggregate, Aggregate)
    return classifier, listed


def check_class_count(graph: Graph, classes: int) -> None:
    """Refuse more `classes` than `graph` can be given."""
    if classes > (limit := min(MAX_GROUPS, affordable_groups(graph))):
        raise LimitError(f"known has {classes:,} different labels, past the limit of {limit}. Is it the right column?")


def check_request(graph: Graph, classes: int, method: Method, potential: Floats | None) -> None:
    """Refuse a number of `classes`, a `method` or a `potential` that `graph` cannot serve."""
    check_class_count(graph, classes)
    if method == "relational" and has_foes(graph):
        raise InputError(
            "The relational method takes a weighted mean, so it needs weights that are not negative. Use method=auto."
        )
    if potential is None:
        return
    if has_foes(graph):
        raise InputError(
            "potential is one matrix for all edges, so it would take the foes of negative weights for friends. "
            "Leave it out, or set weight=none."
        )
    if not np.isfinite(potential).all() or potential.min() < 0 or not potential.any():
        raise InputError("potential must hold finite numbers that are not negative or all zero.")
    if not graph.directed and not np.allclose(potential, potential.T):
        raise InputError(
            "potential is not symmetric, which needs a directed graph. Make it symmetric, or set directed=true."
        )
