"""The sessions of browsers that have signed in. A browser holds a random token, and never the API key."""

import secrets

from snellen.gateway.store import SQL, hash_of
from snellen.platform.database import Database, Row

SESSION_SECONDS = 12 * 3600


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, key_id: str) -> str:
        """Store a session, and return its token."""
        token = secrets.token_urlsafe(32)
        await SQL["add_session"].run(
            self._database, token_hash=hash_of(token), key_id=key_id, seconds=SESSION_SECONDS
        )
        return token

    async def key_of(self, token: str) -> Row | None:
        """Return the key that a session was begun with, unless either has ended."""
        if not token:
            return None
        return await SQL["find_key"].first(self._database, secret_hash=None, token_hash=hash_of(token))

    async def end(self, token: str) -> None:
        await SQL["delete_session"].run(self._database, token_hash=hash_of(token))
