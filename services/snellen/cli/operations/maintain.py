"""`snellen migrate`, `snellen prune` and `snellen reencrypt`, which work straight on the database."""

import asyncio
from typing import Annotated

import typer

from snellen import migrations
from snellen.app import maintenance
from snellen.cli.flags import options
from snellen.core.errors import InvalidArgument
from snellen.platform.settings import load_settings


def migrate() -> None:
    """Bring the database in SNELLEN_DATABASE_URL up to date. An embedded home migrates itself.

    Example: SNELLEN_DATABASE_URL=postgresql://snellen@db/snellen snellen migrate
    """
    if not (url := load_settings().database_url.get_secret_value()):
        raise InvalidArgument("Set SNELLEN_DATABASE_URL. An embedded home needs no `migrate`.")
    changed = migrations.migrate(url)
    print(f"The database is {'now' if changed else 'already'} at version {migrations.version(url)}.")


def prune(
    older_than: Annotated[int, typer.Option(min=1, max=36_500, metavar="DAYS", help="Keep what is newer.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    yes: options.Yes = False,
) -> None:
    """Delete old jobs and builds, and images that nothing uses. Labelled and published jobs stay.

    Example: snellen prune --older-than 180 --dry-run

    It works on SNELLEN_DATABASE_URL, or else on the embedded home.
    """
    options.confirm_deletion(f"what is over {older_than:,} days old", yes or dry_run)
    counts = asyncio.run(maintenance.prune(load_settings(), older_than, dry_run=dry_run))
    listed = ", ".join(f"{name} {count:,}" for name, count in counts.items())
    print(f"{'Would delete' if dry_run else 'Deleted'}: {listed}.")


def reencrypt() -> None:
    """Put all stored credentials under the first of SNELLEN_SECRET_KEYS, so that the others can be dropped.

    Example: SNELLEN_SECRET_KEYS="$NEW,$OLD" snellen reencrypt
    """
    count = asyncio.run(maintenance.reencrypt(load_settings()))
    print(f"Credentials encrypted anew: {count:,}. All are now under the first key.")
