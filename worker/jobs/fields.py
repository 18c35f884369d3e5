"""The fields that requests share."""

from dataclasses import dataclass
from functools import cache
from typing import IO, Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema

from core.formats.options import DecimalMark, Format, ReadOptions
from core.things.edges import MAX_NODES


@dataclass(frozen=True)
class Upload:
    """A file that came with a request, and waits on the disk."""

    name: str | None
    file: IO[bytes]
    size: int

    def read(self) -> bytes:
        self.file.seek(0)
        return self.file.read()


def content(value: Any) -> Any:
    """A file's bytes, or the JSON that stood in its place."""
    return value.read() if isinstance(value, Upload) else value


def _described(value: Any) -> Any:
    """A job keeps its tables beside it as arrays. Its request only says what they were."""
    if isinstance(value, Upload):
        return {"file": value.name, "bytes": value.size}
    return {"entries": len(value)} if isinstance(value, dict | list) else value


def _listed(value: Any) -> Any:
    return (
        [part.strip() for part in value.split(",")]
        if isinstance(value, str)
        else value
        if isinstance(value, list)
        else [value]
    )


_TABLE_SCHEMA = {"anyOf": [{"type": "string", "format": "binary"}, {"type": "object"}, {"type": "array", "items": {}}]}
Table = Annotated[Any, PlainSerializer(_described), WithJsonSchema(_TABLE_SCHEMA)]
Groups = Annotated[int, Field(ge=1, le=MAX_NODES)]
NodeCount = Annotated[int, Field(ge=1, le=10**12)]
ColumnName = Annotated[str, Field(max_length=1000, coerce_numbers_to_str=True)]
WITHOUT_NUL = r"^[^\x00]*$"  # which PostgreSQL's text cannot hold
Name = Annotated[str, Field(min_length=1, max_length=255, pattern=WITHOUT_NUL, coerce_numbers_to_str=True)]
ONE_OR_MORE = BeforeValidator(_listed)


class Form(NamedTuple):
    """How a field is written in a form or on the command line."""

    is_file: bool
    is_nested: bool  # then text that opens with a bracket is JSON
    repeats: bool  # a list, whose entries may each be given by themselves


@cache
def forms_of(request: type[BaseModel]) -> dict[str, Form]:
    """For each field of a `request`, read from its schema."""

    def options(schema: dict[str, Any]) -> list[dict[str, Any]]:
        return [leaf for option in schema["anyOf"] for leaf in options(option)] if "anyOf" in schema else [schema]

    def form(schema: dict[str, Any]) -> Form:
        first = options(schema)[0]
        repeats = first.get("type") == "array" and first["items"].get("type") != "array"
        is_file = any(option.get("format") == "binary" for option in options(first["items"] if repeats else schema))
        return Form(is_file, is_file or "$ref" in first or first.get("type") in ("array", "object"), repeats)

    return {name: form(schema) for name, schema in request.model_json_schema()["properties"].items()}


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Renaming(Strict):
    name: Name


class Named(Strict):
    # It is kept beside a job's request and not in it, since it can be changed.
    name: Name | None = Field(
        default=None, exclude=True, description="What to call it. By default as its graph's file."
    )


class GraphFields(Named):
    """A graph, and how to read it."""

    graph: Table = Field(description='A file, `{"edges": [["a", "b"], …]}`, or a stored graph\'s id.')
    nodes: Table = Field(
        default=None, description="A table with ids in its first column. It adds nodes without edges, and attributes."
    )
    directed: bool | None = Field(default=None, description="By default what the file says, else false.")
    format: Format | None = Field(default=None, description="By default told from the content.")
    source: ColumnName | None = Field(
        default=None, description="The column of an edge's first end, by name or by number from 1."
    )
    target: ColumnName | None = Field(default=None, description="The column of an edge's second end.")
    weight: ColumnName | None = Field(default=None, description="The column of weights, or `none`.")
    label: ColumnName | None = Field(default=None, description="The column of edge labels, or `none`.")
    header: bool | None = Field(default=None, description="Whether the first row names the columns.")
    sheet: ColumnName | None = Field(
        default=None, description="The sheet of an Excel workbook, or the variable of a .mat or .npz file."
    )
    bipartite: bool | None = Field(
        default=None,
        description="True if the two columns, or the rows and columns, name different things, even where their ids "
        "coincide. False for a graph without sides. By default told from the file.",
    )
    encoding: ColumnName | None = Field(
        default=None, description="Of every text file in the request, such as `windows-1252`. By default UTF-8."
    )
    decimal: DecimalMark | None = Field(
        default=None, description="The mark before the decimals of the graph's weights. By default told from them."
    )

    @property
    def speaks_of_graph(self) -> bool:
        """Whether a graph is given, or how to read one."""
        return bool(self.model_fields_set & GraphFields.model_fields.keys() - Named.model_fields.keys())

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(**{name: getattr(self, name) for name in vars(ReadOptions())})


class JobRequest(Named):
    seed: int = Field(default=0, ge=0, lt=2**63, description="The same graph, request and seed give the same answer.")
    time_limit: float | None = Field(
        default=None, gt=0, description="Seconds of computing, after which the job gives its best answer so far."
    )

    @property
    def has_tables(self) -> bool:
        """Beside its graph. They become the job's inputs."""
        tables = (name for name, form in forms_of(type(self)).items() if form.is_file)
        return any(getattr(self, name) is not None for name in tables if name not in GraphFields.model_fields)


class ScoredRequest(JobRequest, GraphFields):
    truth: Table = Field(
        default=None,
        description='Labels to score against: `{"node": "label"}`, a table or a node attribute\'s name. They never '
        "affect the answer. A finished job's address (`/v1/jobs/ID`) stands for its answer.",
    )
