"""Whether groups can be found, and the sentences that say so."""

from dataclasses import dataclass
from typing import Literal

Phase = Literal["easy", "hard", "undetectable"]

OUT_OF_TIME = (
    "The time limit came before any groups were found, which does not show that there are none. Allow more time."
)
NO_GROUPS = "No groups were found: this graph cannot be told from a random one with the same degrees."
SIDES_ALONE = (
    "No groups were found beyond the two sides: this graph cannot be told from a random two-sided one with the same "
    "degrees."
)
LEARNT_FROM_NOISE = "Do not trust these groups: a random graph with the same degrees gives groups that fit as well."
UNSUITED_MODEL = "Do not trust these groups: the given model explains this graph no better than a random graph does."
HARD_MODEL = (
    "Do not trust these groups. The model's groups are there, but no known fast method finds them better than guessing."
)
FAINT_MODEL = "Do not trust these groups. They are too faint, under the given model, to be told from chance."


@dataclass(frozen=True)
class Verdict:
    """On a model, or on a fit to a graph."""

    phase: Phase
    kesten_stigum: float  # cλ²
    eigenvalues: list[float]
    free_energy_gain: float  # f₀ − f
    explanation: str


def explain_model(phase: Phase, reached: float, best: float, chance: float, *, uneven: bool, converged: bool) -> str:
    """Of a model in this `phase`, with the accuracy that is `reached`, the `best` there is, and that of `chance`.

    `uneven` says that its groups differ in degree, and `converged` that there was time to work all that out.
    """
    if not converged:
        return (
            "The time limit came before the prediction had settled. Only the signal-to-noise ratio can be trusted, "
            "and it does not tell hard from undetectable. Allow more time."
        )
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


def explain_structure(certainty: float, chance: float, converged: bool) -> str:
    """Of a fit that beat chance: its `certainty`, the accuracy of `chance`, and whether it `converged`."""
    return (
        "The graph has structure beyond chance. "
        f"If the model suits it, about {_percent(certainty)} of the nodes are in the "
        f"right group, against {_percent(chance)} by guessing"
    ) + ("." if converged else "; the run had not settled, so take the probabilities as rough.")


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0.99 < share < 0.9995 else f"{share:.0%}"
