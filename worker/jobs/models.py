"""A block model as it is written in requests and results."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Discriminator, Field, Tag
from pydantic.json_schema import SkipJsonSchema

from core.things.arrays import Array, Ints
from core.things.counts import Counts
from core.things.edges import MAX_LABELS
from core.things.errors import InputError, blame
from core.things.fit import Fit
from core.things.model import DEFAULT_DEGREE_EXPONENT, DEGREE_EXPONENTS, MAX_AFFINITY, MAX_GROUPS, Model
from core.things.weight_classes import Sizes, WeightClass
from worker.jobs.fields import Strict

Matrix = list[list[float]]
Rate = Annotated[float, Field(ge=0, le=MAX_AFFINITY)]
_Affinity = Annotated[
    Annotated[Matrix, Tag("<matrix>")] | Annotated[dict[str, Matrix], Tag("<labelled>")],
    Discriminator(lambda value: "<labelled>" if isinstance(value, dict) else "<matrix>"),
]
LISTED_BLOCKS = 4  # for each group
_FORMS = "group_sizes and affinity; or groups, mean_degree and epsilon; or groups, c_in and c_out"


class WeightClassFields(Strict):
    """The edges whose rank by weight is in one range. A label's classes stand together, lightest first."""

    name: str = Field(description="Of its matrix in `affinity`.")
    label: str | None = Field(default=None, description="The edges' own label, if the graph has labels.")
    up_to: float = Field(gt=0, le=1, description="The share of the label's edges in this class and the lighter ones.")
    typical: float = Field(description="The median weight in that range of ranks.")
    sizes: Sizes = Field(default="none", description="Which sizes of its two nodes an edge's rank allows for.")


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

    sides: list[Literal[0, 1]] | None = Field(default=None, description="In a two-sided model, each group's side.")
    weight_classes: list[WeightClassFields] | None = Field(
        default=None, description="In a model of weights, what each matrix of `affinity` stands for."
    )

    def build(self) -> Model:
        options: dict[str, Any] = {
            "directed": self.directed,
            "degree_corrected": self.degree_corrected,
            "degree_exponent": self.degree_exponent or DEFAULT_DEGREE_EXPONENT,
            "sides": self.sides,
            "weight_classes": tuple(
                WeightClass(**one.model_dump(exclude={"name"})) for one in self.weight_classes or ()
            ),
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
            if self.weight_classes:
                given["affinity"] = _in_order(self.affinity, [one.name for one in self.weight_classes])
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


def _in_order(affinity: Matrix | dict[str, Matrix] | None, names: list[str]) -> dict[str, Matrix]:
    """JSON keeps no order of an object's keys."""
    if not isinstance(affinity, dict) or sorted(affinity) != sorted(names):
        raise InputError("affinity must have one matrix for each name in weight_classes, and no other.")
    return {name: affinity[name] for name in names}


class FittedModel(Strict):
    """It can be sent back as any request's `model`."""

    group_sizes: list[float]
    affinity: Matrix | dict[str, Matrix]
    degree_corrected: bool
    directed: bool
    degree_exponent: float | None
    sides: list[int] | None = None
    weight_classes: list[WeightClassFields] | None = None

    @classmethod
    def of(cls, model: Model) -> "FittedModel":
        matrices = model.affinity.tolist()
        return cls(
            group_sizes=model.group_sizes.tolist(),
            affinity=dict(zip(model.edge_labels, matrices, strict=True)) if model.edge_labels else matrices[0],
            degree_corrected=model.degree_corrected,
            directed=model.directed,
            degree_exponent=model.degree_exponent if model.degree_corrected else None,
            **_sides_and_classes(model),
        )


@dataclass(slots=True)  # there can be hundreds of thousands, which as a BaseModel take seconds to make
class Block:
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
    sides: list[int] | None = None
    weight_classes: list[WeightClassFields] | None = None


def _sides_and_classes(model: Model | Counts) -> dict[str, Any]:
    named = zip(model.edge_labels, model.weight_classes, strict=False)
    return {
        "sides": None if model.sides is None else model.sides.tolist(),
        "weight_classes": [WeightClassFields(name=name, **vars(one)) for name, one in named] or None,
    }


@dataclass(slots=True)
class BlockWeight:
    source: int
    target: int
    label: str | None
    weight: float


WeightMatrix = list[list[float | None]]
TypicalWeights = WeightMatrix | dict[str, WeightMatrix] | list[BlockWeight]


def sent_weights(fit: Fit) -> TypicalWeights | None:
    """In the shape of an affinity, or of a large model's blocks."""
    if (blocks := fit.typical_weights) is None:
        return None
    names = blocks.edge_labels
    if fit.groups <= MAX_GROUPS:
        table = blocks.matrices(fit.groups)
        matrices = np.where(np.isnan(table), np.array(None), table).tolist()
        return dict(zip(names, matrices, strict=True)) if names else matrices[0]
    chosen = _fullest(blocks.edges, fit.groups)
    rows = zip(
        *(part[chosen].tolist() for part in (blocks.sender, blocks.receiver, blocks.label, blocks.median)), strict=True
    )
    return [BlockWeight(source=a, target=b, label=names[label] if names else None, weight=w) for a, b, label, w in rows]


def _fullest(edges: Array, groups: int) -> Ints:
    listed = min(LISTED_BLOCKS * groups, len(edges))
    return np.sort(np.argpartition(edges, -listed)[-listed:])


def sent_model(fit: Fit) -> FittedModel | LargeModel:
    if fit.model:
        return FittedModel.of(fit.model)
    counts, shares, chosen = fit.counts, fit.shares, _fullest(fit.counts.edges, fit.groups)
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
        **_sides_and_classes(counts),
    )
