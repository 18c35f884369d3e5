"""The parts of results, as the API names them.

Each is filled from core's object by attribute. Where core renames one, the field here keeps its name and gets a
`validation_alias`.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field

Phase = Literal["easy", "hard", "undetectable"]
Conclusion = Literal["groups", "no_natural_groups", "too_faint", "none_found", "out_of_reach", "impossible", "untested"]
CONCLUSION = (
    "What has been shown. `impossible`: no method can find the model's groups. `none_found`: the search found none, "
    "though some may be there. `untested`: the options or the time limit left it open. Jobs of release 0.1 have none."
)


class Part(BaseModel):
    model_config = ConfigDict(from_attributes=True)


class Verdict(Part):
    phase: Phase
    conclusion: Conclusion | None = Field(default=None, description=CONCLUSION)
    kesten_stigum: float = Field(description="cλ². Above 1, belief propagation finds the groups.")
    eigenvalues: list[float]
    free_energy_gain: float = Field(description="How far the free energy is below that of one group, for each node.")
    explanation: str


class EdgeUse(Part):
    direction: Literal["used", "ignored", "none"] = Field(description="Ignored too where every edge runs both ways.")
    labels: Literal["used", "ignored", "none"]
    weights: Literal["used", "signs", "bins", "ignored", "none"]
    universal_hubs: Literal["own_rates", "ignored", "none"] = Field(
        validation_alias=AliasChoices("hubs", "universal_hubs"),
        description="Whether hubs that tower over all other nodes have rates of their own. Release 0.1 ignored them.",
    )
    reciprocity: Literal["discounted", "none"] = Field(
        default="none", description="Whether a pair that is linked both ways counted once."
    )
    sides: Literal["used", "ignored", "none"] = Field(default="none", description="Whether two sides were kept apart.")


class Candidate(Part):
    groups: int
    degree_corrected: bool
    score: float


@dataclass(slots=True)  # there can be a hundred thousand, which as a BaseModel take seconds to make
class Merge:
    """Group `absorbed` joins group `kept`, which has the lower number and keeps it."""

    kept: int
    absorbed: int
    cost: Annotated[float, Field(description="In log-likelihood.")]


class Recovery(Part):
    divergence: float = Field(description="nD: the best method misplaces about n exp(−nD) nodes.")
    exact_recovery: bool


class Validation(Part):
    method: str
    accuracy: float
    weight: float = Field(description="Its share in the blend.")


class Point(Part):
    """Measured values are means over the trials. Jobs of release 0.1 lack the last four."""

    mean_degree: float
    epsilon: float | None = Field(description="Null where c_in is 0.")
    overlap: float
    overlap_std: float
    estimated_overlap: float
    sweeps: float
    converged_share: float
    free_energy: float
    predicted_overlap: float
    best_overlap: float
    kesten_stigum: float
    critical_epsilon: float | None = Field(description="The ε at which cλ² = 1, on this point's side of ε = 1.")
    phase: Phase
    c_in: float | None = None
    informed_overlap: float | None = Field(default=None, description="Of a run that starts from the planted groups.")
    informed_free_energy: float | None = None
    predicted_informed_overlap: float | None = None


class Boundary(Part):
    """The model at which a phase begins, as the signal grows."""

    phase: Phase
    mean_degree: float
    epsilon: float | None
    c_in: float
