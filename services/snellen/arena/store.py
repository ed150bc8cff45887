"""The arena's queries and settings, and the voter's id of a caller."""

from snellen.core.errors import Unauthenticated
from snellen.core.messages import from_dict
from snellen.platform.database import Connection, Database, load_queries
from snellen.platform.principal import Principal
from snellen.v1.arena_pb2 import ArenaSettings

SQL = load_queries(__file__)
DEFAULT_TEMPERATURE = 0.7
_DEFAULTS = {
    "open": False,
    "temperature": DEFAULT_TEMPERATURE,
    "max_tokens": 1024,
    "messages_per_hour": 60,
    "messages_per_day": 10_000,
    "voter_cap": 100,
}


async def settings_of(connection: Connection | Database) -> ArenaSettings:
    arena = await SQL["get_arena"].one(connection)
    return from_dict(ArenaSettings, _DEFAULTS | arena["settings"])


async def admit(connection: Connection | Database, who: Principal) -> ArenaSettings:
    """Return the settings, or raise if the caller has no key and the arena is not open."""
    settings = await settings_of(connection)
    if who.is_visitor and not settings.open:
        raise Unauthenticated("This arena needs you to sign in.", "NO_KEY")
    return settings


def voter_of(who: Principal) -> str:
    """Return the caller's id as a voter: its key's, else its browser's."""
    return who.key_id or who.browser or "local"
