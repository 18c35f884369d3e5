"""The phase of a model, and how much of its groups can be found."""

from dataclasses import dataclass

import numpy as np

from core.judging.population import FORGOTTEN, FixedPoint, Population
from core.judging.recovery import Recovery, recovery
from core.judging.threshold import critical_epsilons, degrees_differ, threshold, weights_differ
from core.judging.verdict import CONCLUSIONS, Phase, Verdict, beats_guessing, explain_model
from core.things.control import Control
from core.things.model import Model
from core.things.scores import estimated_overlap, guessing

HINT = 0.03  # breaks the symmetry between groups. Below the bound a tenth of it, lest it carry a hard model
DISTINCT = 0.03  # in accuracy: two runs nearer than this found one fixed point


@dataclass(frozen=True)
class Forecast(Verdict):
    """The verdict on a model."""

    predicted_overlap: float  # of belief propagation
    best_overlap: float  # of any method
    critical_epsilon: float | None  # that of the next two which is on the model's own side of ε = 1
    critical_epsilon_assortative: float | None
    critical_epsilon_disassortative: float | None
    degrees_differ: bool
    recovery: Recovery | None
    converged: bool  # false if the time ran out
    informed_overlap: float  # of belief propagation from the planted groups, even where their free energy is higher


def forecast(model: Model, node_count: int | None, seed: int, control: Control) -> Forecast:
    """The phases of Decelle et al. (2011), by population dynamics from no information and from the planted groups.

    `model` is easy if the first run finds structure, and hard if only the second does, with a free energy below f₀.
    With `node_count`, it also says whether every node can be placed. `seed` and `control` are the runs'.
    """
    largest, uneven = guessing(model.group_sizes, model.sides), degrees_differ(model)
    kesten_stigum, eigenvalues = threshold(model, model.weight_moment, control)
    reached = best = planted = FixedPoint(largest, 0.0, 0.0)
    recovered = recovery(model, node_count, control) if node_count else None
    converged = largest >= 1 - 1e-9 or not control.expired()
    if largest < 1 - 1e-9 and converged:
        population = Population(model, np.random.default_rng(seed))
        # Where the sweep's weights differ by group, they can lead it from noise to a poor fixed point. Inference then
        # starts again from the spectrum, which above the bound is as good a start as the planted groups.
        from_spectrum = kesten_stigum > 1 and weights_differ(model)
        if (kesten_stigum > 1 or uneven) and not from_spectrum:  # below the bound, a hint alone is certain to fade
            control.report("from no information", 0.1)
            reached = population.run(HINT if kesten_stigum > 1 else HINT / 10, control)
        control.report("from the planted groups", 0.55)
        planted = population.run(1.0, control)
        converged = not control.cut_short  # a run that was cut short still remembers the planted groups
        reached = planted if converged and from_spectrum else reached
        best = planted if converged and _is_better(planted, reached) else reached
    found = reached.information > FORGOTTEN or kesten_stigum > 1
    phase: Phase = "easy" if found else "undetectable" if best is reached else "hard"
    predicted, possible, informed = (
        estimated_overlap(x.accuracy, largest) if x.information > FORGOTTEN else 0.0 for x in (reached, best, planted)
    )
    conclusion = CONCLUSIONS[phase] if converged or kesten_stigum > 1 else "untested"
    if converged and found and not beats_guessing(reached.accuracy, largest):
        conclusion = "too_faint"
    return Forecast(
        phase,
        kesten_stigum,
        eigenvalues,
        max(best.gain, 0),
        explain_model(phase, reached.accuracy, best.accuracy, largest, uneven=uneven, converged=converged),
        predicted,
        possible,
        *critical_epsilons(model),
        uneven,
        recovered,
        converged,
        informed,
        conclusion=conclusion,
    )


def _is_better(planted: FixedPoint, reached: FixedPoint) -> bool:
    distinct = (
        planted.accuracy > reached.accuracy + DISTINCT or reached.information < FORGOTTEN < planted.information / 100
    )
    return distinct and planted.gain > reached.gain
