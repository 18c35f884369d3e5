"""How the processes beside the API start. This imports little, so that their template can load while the API does."""

import multiprocessing
import os
import sys

if sys.platform == "linux":
    from multiprocessing import forkserver

    CONTEXT = multiprocessing.get_context("forkserver")
else:
    CONTEXT = multiprocessing.get_context("spawn")


def start_template() -> None:
    """A copy of a process that has done the imports is ready in a tenth of a second, and shares its memory."""
    if sys.platform == "linux":
        os.environ["PYTHONSAFEPATH"] = "1"  # or it would import any `app` in the working directory
        CONTEXT.set_forkserver_preload(["app.side_template"])
        forkserver.ensure_running()
