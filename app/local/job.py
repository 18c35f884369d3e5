"""Run one job in this process, by the plan and the code that a server would use."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import numba
from numba.core import event
from pydantic import ValidationError

from app.local import output, terminal
from app.local.account import account_of
from app.local.inputs import Inputs, no_file
from app.local.output import Finished, Style
from app.local.wording import reworded
from core.things.control import Control
from core.things.errors import InputError
from worker.jobs.fields import GraphFields, JobRequest, forms_of
from worker.jobs.kind import Kind, Submission, Work
from worker.planning import plan_job, read_graph
from worker.refusal import Refusal
from worker.settings import Settings

_PLANTED = "With --output NAME.graphml its nodes keep their planted groups, which --truth group scores against."


class _Compiling(event.TimingListener):  # type: ignore[misc]
    """Says why a first run is slow, and keeps the time that this takes."""

    announced = False

    def on_start(self, started: event.Event) -> None:
        if not self.announced:
            self.announced = True
            terminal.say("Compiling for this machine, which may take a minute or two. Later runs need not.")
        super().on_start(started)

    @property
    def seconds(self) -> float:
        return float(self.duration) if self.done else 0


def run_job(
    kind: Kind[JobRequest], given: dict[str, Any], places: list[str] | None, style: Style, settings: Settings
) -> None:
    """`given` holds the options that are the request's fields, as they were typed."""
    inputs, paths = Inputs(forms_of(kind.request), settings.limits), list(map(Path, places or ()))
    try:
        request = kind.request.model_validate(inputs.fields(given))
        for path in paths:
            output.check_place(path, kind, inputs)
        with terminal.progress_bar() as listener:
            job = _finish(kind, request, settings, listener)
            _check_view(job, style.view)
            listener("writing", 1)
            for path in paths:
                output.write(job, style, path)
        if not paths:
            output.show(job, style)
    except (InputError, Refusal, ValidationError, MemoryError) as error:
        _fail(error, kind, inputs)
    for line in account_of(job):
        terminal.say(line)


def _finish(
    kind: Kind[JobRequest], request: JobRequest, settings: Settings, listener: Callable[[str, float], None]
) -> Finished:
    with event.install_listener("numba:compile", compiling := _Compiling()):
        graph = None
        if isinstance(request, GraphFields) and request.speaks_of_graph:
            if request.graph is None:
                raise InputError("There are options on how to read a graph, but no `graph`.")
            graph = read_graph(request, settings.limits).named(request.name)
        network = graph.network if graph else None
        plan, reading = plan_job(kind, request, Submission(network, settings, _no_jobs))
        if plan.lane == "small":  # as on a server: threads would cost more than they save
            numba.set_num_threads(1)
        while True:
            control, before = Control(request.time_limit, listener), compiling.seconds
            outcome = kind.run(request, Work(network, plan.inputs, control, int(settings.max_job_memory)))
            # The limit is for computing. Where compiling took a good part of it, the job starts over.
            if not (request.time_limit and control.cut_short and compiling.seconds - before > request.time_limit / 10):
                break
    digest = kind.digest(outcome.result, request)
    if outcome.graph:
        digest = replace(digest, explanation=_PLANTED)
        graph = outcome.graph.named(request.name)
    return Finished(kind, request, graph, reading, outcome, digest)


def _no_jobs(_: str) -> NoReturn:
    raise InputError("A job's address means nothing without its server. Save its nodes as CSV, and give that file.")


def _check_view(job: Finished, view: int | None) -> None:
    if view is not None and (answers := job.outcome.answers):
        finest = answers.levels[0]
        if not (fewest := finest.groups - len(finest.merges)) <= view <= finest.groups:
            raise InputError(
                f"view: this answer has views of {fewest} to {finest.groups} groups. For more, use `groups`."
            )


def _fail(error: Exception, kind: Kind[JobRequest], inputs: Inputs) -> NoReturn:
    if isinstance(error, ValidationError):
        from app.problems import problem_of  # which is slow to import

        message = problem_of(error).detail
    elif isinstance(error, MemoryError):
        message = "This machine ran out of memory. Ask for fewer groups, or give a smaller graph."
    else:
        message = str(error)
    field, _, cause = message.partition(": ")
    for name, words in inputs.not_files.items():  # a mistyped path must not be taken only for a missing attribute
        for word in words if field.startswith(name) else ():
            if repr(word[:100]) in cause:
                message = f"{field}: {no_file(word)} {cause}"
    terminal.say(f"Error: {reworded(message, [*forms_of(kind.request), 'output', 'view'])}")
    sys.exit(1)
