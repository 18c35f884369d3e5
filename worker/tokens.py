"""Access tokens. Only their hashes are stored."""

import hashlib
import re
import secrets
from collections.abc import Set

import sqlalchemy as sa

from core.things.errors import InputError
from worker.database import Row
from worker.tables import NOW, graphs, jobs, tokens

NOBODY = ""  # owns what is stored before the first token exists
_NAME = re.compile(r"[\w.@-]{1,64}")
_ANY = sa.select(tokens.c.digest).limit(1)
_OWNER = sa.select(tokens.c.name).where(tokens.c.digest == sa.bindparam("digest"), tokens.c.revoked_at.is_(None))
_VALID = sa.select(tokens.c.name).where(
    tokens.c.name.in_(sa.bindparam("names", expanding=True)), tokens.c.revoked_at.is_(None)
)


def _digest(token: str) -> str:
    """A token has 256 random bits, so it needs no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()


def without_tokens(connection: sa.Connection, names: Set[str]) -> list[str]:
    """Those of the names that have no valid token."""
    return sorted(names - set(connection.scalars(_VALID, {"names": list(filter(_NAME.fullmatch, names))})))


class Tokens:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def add(self, name: str, *, adopt: bool = False) -> str:
        """A new token for `name`. With `adopt`, that name takes over what was stored before there were tokens."""
        if not _NAME.fullmatch(name):
            raise InputError("A name has 1 to 64 letters, digits or the marks . _ @ -")
        token = f"cavity_{secrets.token_urlsafe(32)}"
        with self._engine.begin() as connection:
            connection.execute(tokens.insert().values(digest=_digest(token), name=name, created_at=NOW))
            for table in (graphs, jobs) if adopt else ():
                adopted = table.update().where(table.c.owner == NOBODY)
                connection.execute(adopted.values(owner=name, idempotency_key=None))
        return token

    def revoke(self, name: str) -> None:
        """The rows stay, so that revoking the last token does not open the server to all."""
        with self._engine.begin() as connection:
            valid = tokens.update().where(tokens.c.name == name, tokens.c.revoked_at.is_(None))
            if not connection.execute(valid.values(revoked_at=NOW)).rowcount:
                raise InputError(f"{name} has no valid token. `cavity token list` shows the names.")

    def is_revoked(self, name: str) -> bool:
        if name == NOBODY:
            return False
        with self._engine.connect() as connection:
            return bool(without_tokens(connection, {name}))

    def unowned(self) -> int:
        """How many graphs and jobs date from before the first token."""
        with self._engine.connect() as connection:
            return sum(
                connection.scalar(sa.select(sa.func.count()).where(table.c.owner == NOBODY)) or 0
                for table in (graphs, jobs)
            )

    def all(self) -> list[Row]:
        with self._engine.connect() as connection:
            return list(connection.execute(sa.select(tokens).order_by(tokens.c.created_at)))

    def owner(self, token: str | None) -> str | None:
        """Whose token this is: NOBODY's on a server without tokens, or None if it gives no access."""
        with self._engine.connect() as connection:
            name: str | None = connection.scalar(_OWNER, {"digest": _digest(token)}) if token else None
            return name or (None if connection.scalar(_ANY) else NOBODY)
