"""Whether groups can be found, and the sentences that say so."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Phase = Literal["easy", "hard", "undetectable"]

# A phase is a fact about a model. A conclusion also says how much a search of one graph has shown.
Conclusion = Literal[
    "groups",  # they can be found
    "no_natural_groups",  # there is structure, but any groups are arbitrary cuts of it
    "too_faint",  # there is structure, but it places the nodes no better than guessing
    "none_found",  # the search found none, which does not show that there are none
    "out_of_reach",  # the model's groups are there, but no known fast method finds them
    "impossible",  # no method can find the model's groups
    "untested",
]
CONCLUSIONS: dict[Phase, Conclusion] = {"easy": "groups", "hard": "out_of_reach", "undetectable": "impossible"}
NOTICEABLE_OVERLAP = 0.02
STABLE = 0.95


class Outcome(NamedTuple):
    """The part of a verdict that people read."""

    phase: Phase
    conclusion: Conclusion
    explanation: str


_MAY_HIDE = "Groups that are too faint for it, or that no known fast method finds, may still be there."
OUT_OF_TIME = Outcome(
    "undetectable",
    "untested",
    "The time limit came before the search had ended, so this says nothing about groups. Allow more time.",
)
NONE_ALLOWED = Outcome(
    "undetectable",
    "untested",
    "Nothing was tested, as too few groups were allowed to show any. Allow more, or leave their number open.",
)
NO_GROUPS = Outcome(
    "undetectable",
    "none_found",
    f"The search found no groups that fit better than those in a random graph with the same degrees. {_MAY_HIDE}",
)
SIDES_ALONE = NO_GROUPS._replace(
    explanation="Beyond the two sides, the search found no groups that fit better than those in a random two-sided "
    f"graph with the same degrees. {_MAY_HIDE}"
)
LEARNT_FROM_NOISE = NO_GROUPS._replace(
    explanation="Do not trust these groups: a random graph with the same degrees gives groups that fit as well."
)
LABELS_LED_NOWHERE = NO_GROUPS._replace(
    explanation="Do not trust these groups: the labels led to none that fit better than those in a random graph with "
    "the same degrees. The graph may have others. To look for those, leave the labels out."
)
UNSUITED_MODEL = NO_GROUPS._replace(
    explanation="Do not trust these groups: the given model explains this graph no better than a random graph does."
)
HARD_MODEL = Outcome(
    "hard",
    "out_of_reach",
    "Do not trust these groups. The model's groups are there, but no known fast method finds them.",
)
FAINT_MODEL = Outcome(
    "undetectable",
    "impossible",
    "Do not trust these groups. If the given model is right, they are too faint for any method to find.",
)
CONTINUUM = Outcome(
    "easy",
    "no_natural_groups",
    "The graph has structure beyond chance, but no natural groups. It is continuous, like a ring, a grid or one cloud "
    "of points: these groups are patches of it, and other borders would do as well.",
)
TOO_FAINT = Outcome(
    "easy",
    "too_faint",
    "Do not trust single nodes' groups. The graph is not a random one, but its edges say too little of each node to "
    "place it better than by guessing the largest group.",
)
RESTS_ON_KNOWN = (
    " That rests on the known labels. If they came from these edges, as those of any clustering do, it shows nothing."
)
ONLY_WITH_LABELS: dict[Phase, str] = {
    "hard": " Without the labels that were given, no known fast method would find these groups.",
    "undetectable": " Without the labels that were given, no method could find these groups.",
}


@dataclass(frozen=True)
class Verdict:
    """On a model, or on a fit to a graph."""

    phase: Phase
    kesten_stigum: float  # cλ²
    eigenvalues: list[float]
    free_energy_gain: float  # f₀ − f
    explanation: str
    conclusion: Conclusion = field(kw_only=True)


def beats_guessing(accuracy: float, chance: float) -> bool:
    """Whether an `accuracy` is noticeably above that of `chance`."""
    return accuracy - chance > NOTICEABLE_OVERLAP * (1 - chance)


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
    if not beats_guessing(reached, chance):
        return "Such a graph is not a random one, but its edges place no node much better than guessing does."
    right, guessed = _percents(reached, chance)
    text = (
        f"These groups can be found: expect about {right} of the nodes to be placed correctly, "
        f"against {guessed} by guessing"
    )
    text += f" and {_percent(best)} by an exhaustive search." if best > reached else "."
    return text + (" The groups differ in degree, so degree alone already tells them apart in part." if uneven else "")


def of_structure(
    certainty: float, chance: float, stability: float | None, converged: bool, fits_model: bool
) -> Outcome:
    """Of a fit that beat chance: its `certainty`, the accuracy of `chance`, its `stability`, and if it `converged`.

    `fits_model` is false if it is worse than a given model promises.
    """
    if not beats_guessing(certainty, chance):
        return TOO_FAINT
    right, guessed = _percents(certainty, chance)
    text = (
        f"The graph has structure beyond chance. If the model suits it, about {right} of the nodes with edges are in "
        f"the right group, against {guessed} by guessing."
    )
    if stability is None:
        text += " There was no time to compare other fits, so the probabilities may be too high."
    elif stability < STABLE:
        text += f" Other fits are about as good: one of those would move about {_percent(1 - stability)} of the nodes."
    if not fits_model:
        text += (
            " But this fit is worse than the given model promises: either the model does not suit the graph, or the "
            "search missed its groups. To resume a job, send it as `start`."
        )
    elif not converged:
        text += " The run had not settled, so the figures are rough."
    return Outcome("easy", "groups", text)


def _percents(higher: float, lower: float) -> tuple[str, str]:
    """With as many digits as it takes to tell them apart."""
    texts, digits = (_percent(higher), _percent(lower)), 1
    while higher > lower and float(texts[0][:-1]) <= float(texts[1][:-1]):
        texts, digits = (f"{higher:.{digits}%}", f"{lower:.{digits}%}"), digits + 1
    return texts


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0.99 < share < 0.9995 else f"{share:.0%}"
