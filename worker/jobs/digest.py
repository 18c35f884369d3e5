"""A result in a few words and figures. The report opens with it, and the command line prints it."""

from collections.abc import Sequence
from dataclasses import dataclass

from worker.jobs.parts import Conclusion, Phase, Recovery

Fact = tuple[str, str | None]  # a name and its value. One without a value is left out
PHASE_HEADLINES: dict[Phase, str] = {
    "easy": "The groups can be found",
    "hard": "The groups are there, but hard to find",
    "undetectable": "The groups cannot be found",
}
NO_ANSWER_HEADLINES: dict[Conclusion, str] = {
    "no_natural_groups": "There is structure, but no natural groups",
    "too_faint": "There is structure, but too faint to place the nodes",
    "out_of_reach": PHASE_HEADLINES["hard"],
    "impossible": PHASE_HEADLINES["undetectable"],
    "none_found": "No groups found",
    "untested": "Nothing was tested",
}


@dataclass(frozen=True)
class Listing:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str | None]]


@dataclass(frozen=True)
class Digest:
    headline: str
    explanation: str
    facts: Sequence[Fact] = ()
    doubtful: bool = False
    listings: Sequence[Listing] = ()


def conclusion_of(conclusion: Conclusion | None, phase: Phase) -> Conclusion:
    """Results of release 0.1 have only a phase."""
    return conclusion or ("groups" if phase == "easy" else "none_found")


def recovery_facts(recovery: Recovery | None) -> list[Fact]:
    if recovery is None:
        return []
    exact = "expected" if recovery.exact_recovery else "not expected"
    return [("Divergence nD", decimal(recovery.divergence)), ("Exact recovery", exact)]


def counted(value: int, noun: str) -> str:
    return f"{value:,} {noun}{'s' * (value != 1)}"


def decimal(value: float | None, digits: int = 2) -> str | None:
    return None if value is None else f"{value:z,.{digits}f}"


def percent(share: float | None) -> str | None:
    """With a decimal where it would round up to all."""
    return None if share is None else f"{share:.{int(0.99 < share < 1)}%}"


def yes_or_no(value: bool | None) -> str | None:
    return None if value is None else "yes" if value else "no"
