"""A block model as it is written in requests and results."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Discriminator, Field, Tag
from pydantic.json_schema import SkipJsonSchema

from core.things.edges import MAX_LABELS
from core.things.errors import InputError, blame
from core.things.fit import Fit
from core.things.model import DEFAULT_DEGREE_EXPONENT, DEGREE_EXPONENTS, MAX_AFFINITY, MAX_GROUPS, Model
from worker.jobs.fields import Strict

Matrix = list[list[float]]
Rate = Annotated[float, Field(ge=0, le=MAX_AFFINITY)]
_Affinity = Annotated[
    Annotated[Matrix, Tag("<matrix>")] | Annotated[dict[str, Matrix], Tag("<labelled>")],
    Discriminator(lambda value: "<labelled>" if isinstance(value, dict) else "<matrix>"),
]
LISTED_BLOCKS = 4  # for each group
_FORMS = "group_sizes and affinity; or groups, mean_degree and epsilon; or groups, c_in and c_out"


class ModelFields(Strict):
    """Give group_sizes and affinity; or groups, mean_degree and epsilon; or groups, c_in and c_out."""

    group_sizes: list[float] | None = Field(default=None, description="Fractions of the nodes, which sum to 1.")
    affinity: _Affinity | None = Field(
        default=None, description="N times the edge probabilities: one matrix, or one for each edge label."
    )
    groups: int | None = Field(default=None, ge=1, le=MAX_GROUPS)
    mean_degree: Rate | None = None
    epsilon: Rate | None = Field(default=None, description="c_out / c_in.")
    c_in: Rate | None = None
    c_out: Rate | None = None
    blocks: SkipJsonSchema[Any] = Field(default=None, exclude=True)  # only to refuse a LargeModel by name
    directed: bool = False
    degree_corrected: bool = False
    degree_exponent: float | None = Field(
        default=None,
        ge=DEGREE_EXPONENTS[0],
        le=DEGREE_EXPONENTS[1],
        description="Of the power law that a degree-corrected model's degrees follow, where no graph gives them. "
        f"By default {DEFAULT_DEGREE_EXPONENT:g}.",
    )

    def build(self) -> Model:
        options: dict[str, Any] = {
            "directed": self.directed,
            "degree_corrected": self.degree_corrected,
            "degree_exponent": self.degree_exponent or DEFAULT_DEGREE_EXPONENT,
        }
        given = {name: value for name, value in self if value is not None and name not in options}
        with blame("model"):
            if self.blocks is not None:
                raise InputError(
                    f"It has over {MAX_GROUPS} groups, so it lists only its largest blocks. Send a coarser level's."
                )
            if self.degree_exponent and not self.degree_corrected:
                raise InputError(
                    "degree_exponent belongs to a degree-corrected model. "
                    "Set degree_corrected to true, or leave it out."
                )
            if isinstance(self.affinity, dict) and len(self.affinity) > MAX_LABELS:
                raise InputError(f"affinity has more than {MAX_LABELS} edge labels.")
            if self.group_sizes and self.groups == len(self.group_sizes):
                del given["groups"]
            for names, make in (
                ({"group_sizes", "affinity"}, Model.create),
                ({"groups", "mean_degree", "epsilon"}, Model.symmetric),
                ({"groups", "c_in", "c_out"}, Model.planted),
            ):
                if given.keys() == names:
                    return make(**given, **options)
            raise InputError(f"It has {', '.join(given) or 'no parameters'}. Give {_FORMS}.")


class FittedModel(Strict):
    """It can be sent back as any request's `model`."""

    group_sizes: list[float]
    affinity: Matrix | dict[str, Matrix]
    degree_corrected: bool
    directed: bool
    degree_exponent: float | None

    @classmethod
    def of(cls, model: Model) -> "FittedModel":
        matrices = model.affinity.tolist()
        return cls(
            group_sizes=model.group_sizes.tolist(),
            affinity=dict(zip(model.edge_labels, matrices, strict=True)) if model.edge_labels else matrices[0],
            degree_corrected=model.degree_corrected,
            directed=model.directed,
            degree_exponent=model.degree_exponent if model.degree_corrected else None,
        )


class Block(BaseModel):
    source: int
    target: int
    label: str | None
    affinity: float


class LargeModel(BaseModel):
    """A model of more than 256 groups. Its matrices would be too large to send, so it cannot be sent back."""

    group_sizes: list[float]
    affinity: None = None
    blocks: list[Block] = Field(description="Those with the most edges, four times as many as there are groups.")
    degree_corrected: bool
    directed: bool


def sent_model(fit: Fit) -> FittedModel | LargeModel:
    if fit.model:
        return FittedModel.of(fit.model)
    counts, shares, listed = fit.counts, fit.shares, min(LISTED_BLOCKS * fit.groups, len(fit.counts.edges))
    chosen = np.sort(np.argpartition(-counts.edges, listed - 1)[:listed])
    source, target = counts.sender[chosen], counts.receiver[chosen]
    ends = counts.edges[chosen] * (1 if counts.directed else 1 + (source == target))
    affinity = ends / (len(fit.memberships) * shares[source] * shares[target])
    labels = [counts.edge_labels[label] if counts.edge_labels else None for label in counts.label[chosen]]
    rows = zip(source.tolist(), target.tolist(), labels, affinity.tolist(), strict=True)
    return LargeModel(
        group_sizes=shares.tolist(),
        blocks=[Block(source=a, target=b, label=label, affinity=value) for a, b, label, value in rows],
        degree_corrected=counts.degree_corrected,
        directed=counts.directed,
    )
