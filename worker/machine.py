"""What this process may use of the machine."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil


def usable_cores() -> int:
    from joblib import cpu_count  # slow to import, and worker processes are told the answer

    return int(cpu_count())


def usable_memory(root: Path = Path("/")) -> int:
    """The machine's bytes, or fewer where a container, systemd or Slurm sets a cap."""
    return min([psutil.virtual_memory().total, *_memory_caps(root)])


def _memory_caps(root: Path) -> Iterator[int]:
    """Of this process's control group and of those above it. A container sees its own as the topmost."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount, name = root / "sys/fs/cgroup", "memory.max"  # version 2
        elif "memory" in controllers.split(","):
            mount, name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"  # version 1
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # not mounted here, or "max"
                yield int((mount / folder / name).read_text())
