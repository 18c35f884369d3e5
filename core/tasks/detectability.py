"""Tell whether a model's groups can be found."""

from core.judging.forecast import Forecast, forecast
from core.kernels.compiled import reproducible
from core.things.control import Control
from core.things.model import Model, check_model
from core.things.options import check_whole


def detectability(
    model: Model,
    node_count: int | None = None,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    control: Control | None = None,
) -> Forecast:
    """What can be found in a large graph from a model: its phase, and the overlap to expect (Decelle et al. 2011).

    Parameters
    ----------
    model
        Any model, such as one that `infer` has learnt.
    node_count
        A size at which to judge whether every node can be placed.
    seed
        The same model and seed give the same answer.
    time_limit, control
        Seconds after which the answer is given unsettled, and a way to hear of progress or to cancel.
    """
    check_model(model)
    check_whole(1, node_count=node_count)
    check_whole(0, seed=seed)
    if node_count:
        model.check_probabilities(node_count)
    with reproducible():
        return forecast(model, node_count, seed, Control.of_call(control, time_limit))
