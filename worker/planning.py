"""From a request to its graph and its plan, with nothing stored. A server and a command both come here."""

import io
from dataclasses import replace
from typing import Any

from core.formats.content import unpack
from core.formats.network import read_network
from core.formats.options import Limits
from core.things.errors import blame
from worker.jobs.fields import GraphFields, JobRequest, Upload, content, forms_of
from worker.jobs.kind import Kind, Plan, Submission
from worker.jobs.memory import check_memory
from worker.new_graph import NewGraph
from worker.summary import GraphReading, JobReading


def read_graph(fields: GraphFields, limits: Limits) -> NewGraph:
    """The graph that comes with the fields, as a file or as JSON."""
    with blame("graph"):
        network = read_network(content(fields.graph), fields.read_options, content(fields.nodes), limits)
    name = fields.graph.name if isinstance(fields.graph, Upload) else None
    return NewGraph.of(network, name and name.replace("\0", "\N{REPLACEMENT CHARACTER}"))


def plan_job(kind: Kind[Any], request: JobRequest, submission: Submission) -> tuple[Plan, JobReading | None]:
    """The plan of a job that will fit, and how its files were read."""
    network = submission.network
    if isinstance(request, GraphFields):
        _decode_tables(request, submission.settings.limits)
    plan = kind.plan(request, submission)
    tables = plan.inputs.meta.pop("reading", {})
    check_memory(plan.memory, submission.settings)
    return plan, JobReading(graph=GraphReading.of(network), **tables) if network else None


def _decode_tables(request: GraphFields, limits: Limits) -> None:
    """Turn the files that come beside the graph into UTF-8, which is all that their readers take."""

    def decoded(given: Any) -> Any:
        if not isinstance(given, Upload):
            return given
        return replace(given, file=io.BytesIO(unpack(given.read(), limits, request.encoding)))

    for field, form in forms_of(type(request)).items() if request.encoding else ():
        if form.is_file and field not in GraphFields.model_fields:
            given = getattr(request, field)
            with blame(field):
                setattr(request, field, list(map(decoded, given)) if form.repeats else decoded(given))
