"""Where each phase begins, along a line of models."""

import itertools
from collections.abc import Callable, Iterator, Mapping

from scipy.optimize import brentq

from core.judging.forecast import forecast
from core.judging.threshold import threshold
from core.judging.verdict import Phase
from core.things.control import Control
from core.things.model import Model

JUST_BELOW = 0.97  # in cλ². Nearer to the bound, population dynamics is too slow to forget the planted groups
PRECISION = 0.004  # in cλ², which is about what population dynamics can tell


def boundaries(
    model_at: Callable[[float], Model], phases: Mapping[float, Phase], seed: int, control: Control
) -> Iterator[tuple[float, Phase]]:
    """The places at which a phase begins as the signal grows, between neighbours of those whose `phases` are known.

    `model_at` gives the symmetric model at any place. The easy phase begins at cλ² = 1. The hard one begins where the
    planted fixed point's free energy falls below f₀ (Decelle et al. 2011), which is found by bisection. It may lie
    between two neighbours of which neither is hard. `seed` and `control` are the forecasts'.
    """

    def signal(place: float) -> float:
        return threshold(model_at(place), 1).kesten_stigum

    def is_hard(place: float) -> bool:
        return forecast(model_at(place), None, seed, control).phase == "hard"

    for pair in itertools.pairwise(sorted(phases)):
        if control.expired():
            return
        weak, strong = sorted(pair, key=signal)
        if phases[weak] == phases[strong] or signal(weak) > 1:
            continue
        if signal(strong) > 1:
            yield brentq(lambda place: signal(place) - 1, weak, strong), "easy"
            if phases[weak] == "hard" or signal(weak) >= JUST_BELOW:
                continue
            if not is_hard(strong := brentq(lambda place: signal(place) - JUST_BELOW, weak, strong)):
                continue
        while signal(strong) - signal(weak) > PRECISION and not control.expired():
            middle = (weak + strong) / 2
            weak, strong = (weak, middle) if is_hard(middle) else (middle, strong)
        if not control.expired():
            yield (weak + strong) / 2, "hard"
