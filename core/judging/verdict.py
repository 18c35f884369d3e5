"""Whether groups can be found: of a model, and of a fit to a graph."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from core.judging.population import FORGOTTEN, FixedPoint, Population
from core.judging.recovery import Recovery, recovery
from core.judging.threshold import critical_epsilons, degrees_differ, stability
from core.kernels.compiled import reproducible
from core.things.control import Control
from core.things.model import Model
from core.things.scores import estimated_overlap

Phase = Literal["easy", "hard", "undetectable"]
HINT = 0.03  # breaks the symmetry between groups. Below the bound a tenth of it, lest it carry a hard model
DISTINCT = 0.03  # in accuracy: two runs nearer than this found one fixed point


@dataclass(frozen=True)
class Verdict:
    phase: Phase
    kesten_stigum: float
    eigenvalues: list[float]
    free_energy_gain: float  # f₀ − f
    explanation: str


@dataclass(frozen=True)
class Forecast(Verdict):
    predicted_overlap: float  # of belief propagation
    best_overlap: float  # of any method
    critical_epsilon: float | None
    critical_epsilon_disassortative: float | None
    degrees_differ: bool
    recovery: Recovery | None


def detectability(
    model: Model, node_count: int | None = None, *, seed: int = 0, control: Control | None = None
) -> Forecast:
    """What can be found in a large graph from this model. Given a size, also whether every node can be."""
    if node_count:
        model.check_probabilities(node_count)
    control, largest = control or Control(), float(model.group_sizes.max())
    kesten_stigum, eigenvalues = stability(model, model.weight_moment)
    uneven = degrees_differ(model)
    reached = best = FixedPoint(largest, 0.0, 0.0)
    if largest < 1 - 1e-9:
        with reproducible():
            population = Population(model, np.random.default_rng(seed))
            if kesten_stigum > 1 or uneven:  # otherwise a hint is certain to fade
                control.report("from no information", 0.1)
                reached = population.run(HINT if kesten_stigum > 1 else HINT / 10, control)
            control.report("from the planted groups", 0.55)
            planted = population.run(1.0, control)
        better = (
            planted.accuracy > reached.accuracy + DISTINCT
            or reached.information < FORGOTTEN < planted.information / 100
        )
        best = planted if better and planted.gain > reached.gain else reached
    found = reached.information > FORGOTTEN or kesten_stigum > 1
    phase: Phase = "easy" if found else "undetectable" if best is reached else "hard"
    predicted, possible = (
        estimated_overlap(x.accuracy, model.group_sizes) if x.information > FORGOTTEN else 0.0 for x in (reached, best)
    )
    explanation = _explain_model(phase, reached.accuracy, best.accuracy, largest, uneven)
    exact = recovery(model, node_count) if node_count else None
    return Forecast(
        phase,
        kesten_stigum,
        eigenvalues,
        max(best.gain, 0),
        explanation,
        predicted,
        possible,
        *critical_epsilons(model),
        uneven,
        exact,
    )


def _explain_model(phase: Phase, reached: float, best: float, chance: float, uneven: bool) -> str:
    if phase == "undetectable":
        return "No method can find these groups better than guessing, however large the graph: it looks random."
    if phase == "hard":
        return (
            "The groups are there, but no known fast method finds them better than guessing. "
            f"An exhaustive search would place about {_percent(best)} of the nodes correctly."
        )
    text = (
        f"These groups can be found: expect about {_percent(max(reached, chance))} of the nodes to be placed "
        f"correctly, against {_percent(chance)} by guessing"
    )
    text += f" and {_percent(best)} by an exhaustive search." if best > reached else "."
    return text + (" The groups differ in degree, so degree alone already tells them apart in part." if uneven else "")


def judge_fit(
    model: Model,
    weight_moment: float,
    gain: float,
    certainty: float,
    *,
    structured: bool,
    learnt: bool,
    converged: bool,
    control: Control,
) -> Verdict:
    """`structured` says whether the fit beat what a random graph would give."""
    kesten_stigum, eigenvalues = stability(model, weight_moment)
    phase: Phase = "easy" if structured else "undetectable"
    if structured:
        explanation = (
            "The graph has structure beyond chance. "
            f"If the model suits it, about {_percent(certainty)} of the nodes are in the "
            f"right group, against {_percent(float(model.group_sizes.max()))} by guessing"
        ) + ("." if converged else "; the run had not settled, so take the probabilities as rough.")
    elif control.cut_short:
        explanation = (
            "The time limit came before any groups were found, which does not show that there are "
            "none. Allow more time."
        )
    elif model.groups == 1:
        explanation = "No groups were found: this graph cannot be told from a random one with the same degrees."
    elif learnt:
        explanation = "Do not trust these groups: a random graph with the same degrees gives groups that fit as well."
    elif kesten_stigum > 1:
        explanation = (
            "Do not trust these groups: the given model explains this graph no better than a random graph does."
        )
    else:
        forecast = detectability(model, control=control.quiet())
        phase = "hard" if forecast.phase == "hard" else "undetectable"
        explanation = "Do not trust these groups. " + (
            "The model's groups are there, but no known fast method finds them better than guessing."
            if phase == "hard"
            else "They are too faint, under the given model, to be told from chance."
        )
    return Verdict(phase, kesten_stigum, eigenvalues, gain, explanation)


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0.99 < share < 0.9995 else f"{share:.0%}"
