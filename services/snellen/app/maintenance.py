"""What an operator does straight on the database: make the first key, re-encrypt, and prune."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from pydantic import SecretStr

from snellen import migrations
from snellen.app import home, retention
from snellen.core.errors import InvalidArgument
from snellen.gateway.admin import Admin
from snellen.gateway.store import SQL
from snellen.platform.database import Database, Query
from snellen.platform.secrets import Keyring, Sealed
from snellen.platform.settings import Settings
from snellen.v1.admin_pb2 import CreateKeyRequest, Key

# Every table with encrypted credentials, and its primary key.
SEALED = {"endpoints": "id", "participants": "id", "webhooks": "job_id"}


@asynccontextmanager
async def _database(settings: Settings) -> AsyncIterator[Database]:
    if not (url := settings.database_url.get_secret_value()):
        raise InvalidArgument("Set SNELLEN_DATABASE_URL.")
    migrations.require_current(url)
    database = Database(url, settings.lease_seconds)
    await database.open()
    try:
        yield database
    finally:
        await database.close()


async def create_key(settings: Settings, key: Key) -> Key:
    """Make a key with no key to ask with, as for the first operator."""
    async with _database(settings) as database:
        made = await Admin(database).CreateKey(CreateKeyRequest(key=key))
        event = {"tenant": made.tenant, "key_id": "", "key_name": "(the database)", "subject": made.id}
        await SQL["add_event"].run(database, method="CreateKey", outcome="OK", **event)
    return made


async def prune(settings: Settings, days: int, *, dry_run: bool) -> Counter[str]:
    """Prune the database in SNELLEN_DATABASE_URL or, if neither that nor a server is set, the home's."""
    with ExitStack() as stack:
        if not settings.database_url.get_secret_value() and not settings.server:
            url = stack.enter_context(home.enter(settings)).database_url
            migrations.migrate(url)
            settings = settings.model_copy(update={"database_url": SecretStr(url)})
        async with _database(settings) as database:
            return await retention.prune(database, days, dry_run=dry_run)


async def reencrypt(settings: Settings) -> int:
    """Encrypt all credentials under the first secret key, and return how many that changed.

    It is safe to interrupt, and to run while jobs do.
    """
    keyring = Keyring(settings.secret_keys.get_secret_value())
    count = 0
    async with _database(settings) as database, database.connect() as connection:
        for table, key in SEALED.items():
            stale = Query(f"select {key} as id, key_id, credentials from {table} where key_id <> %(key_id)s")
            change = Query(
                f"update {table} set key_id = %(key_id)s, credentials = %(credentials)s "
                f"where {key} = %(id)s and credentials = %(before)s"
            )
            for row in await stale.all(connection, key_id=keyring.key_id):
                sealed = keyring.seal(keyring.unseal(Sealed(row["key_id"], row["credentials"])))
                count += await change.run(
                    connection, id=row["id"], before=row["credentials"], **sealed._asdict()
                )
    return count
