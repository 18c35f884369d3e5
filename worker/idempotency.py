"""A request that is sent again with the same Idempotency-Key stores nothing new."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from worker.jobs.fields import Upload
from worker.refusal import Refusal
from worker.store import Store
from worker.tables import noun_of


def once(
    store: Store, table: sa.Table, owner: str, key: str | None, request: Any, add: Callable[[dict[str, str]], str]
) -> str:
    """The id of the graph or job that has this key, or else of the one that `add` stores with the key's columns."""
    if not key:
        return add({})
    key, fingerprint = _digest(key), _digest(request)
    if not (earlier := store.with_key(table, owner, key)):
        try:
            return add({"idempotency_key": key, "fingerprint": fingerprint})
        except IntegrityError:  # the same key, at the same moment
            if not (earlier := store.with_key(table, owner, key)):
                raise
    if earlier.fingerprint != fingerprint:
        raise Refusal(
            422,
            f"This Idempotency-Key was used for a different request ({noun_of(table)} {earlier.id}). Use a new key.",
        )
    return str(earlier.id)


def _digest(value: Any) -> str:
    def of_file(upload: Upload) -> str:
        return hashlib.sha256(upload.read()).hexdigest()

    return hashlib.sha256(json.dumps(value, sort_keys=True, default=of_file).encode()).hexdigest()
