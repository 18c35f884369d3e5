"""The kinds of job. A new one takes a file here and a place in KINDS."""

from typing import Any

from worker.jobs.classify import CLASSIFY
from worker.jobs.cluster import CLUSTER
from worker.jobs.compare import COMPARE
from worker.jobs.detectability import DETECTABILITY
from worker.jobs.generate import GENERATE
from worker.jobs.infer import INFER
from worker.jobs.kind import Kind
from worker.jobs.links import LINKS
from worker.jobs.phase_diagram import PHASE_DIAGRAM

_ALL: tuple[Kind[Any], ...] = (INFER, CLUSTER, CLASSIFY, COMPARE, LINKS, DETECTABILITY, GENERATE, PHASE_DIAGRAM)
KINDS = {kind.name: kind for kind in _ALL}
