"""`snellen tenant`, `snellen key` and `snellen audit`."""

import asyncio
from itertools import islice
from typing import Annotated, Literal

import typer

from snellen.app import maintenance
from snellen.cli.common import output
from snellen.cli.common.connect import connect
from snellen.cli.flags.options import Json, count
from snellen.core.errors import InvalidArgument
from snellen.platform.settings import load_settings
from snellen.platform.up_files import running_up
from snellen.v1 import admin_pb2 as pb

OnlyTenant = Annotated[str, typer.Option(metavar="NAME", help="Only this tenant's.")]
Quota = Annotated[int | None, typer.Option(metavar="N", help="0 means no limit.")]


def _show_tenants(message: pb.Tenant | pb.ListTenantsResponse, json: bool, tenants: list[pb.Tenant]) -> None:
    rows = [[tenant.name, _quotas_of(tenant)] for tenant in tenants]
    output.show_list(message, json, ("Tenant", "Quotas"), rows, "")


def _quotas_of(tenant: pb.Tenant) -> str:
    quotas = [f"{field.name.replace('_', ' ')} {n:,}" for field, n in tenant.quotas.ListFields() if n]
    return ", ".join(quotas) or "none"


def set_tenant(
    name: Annotated[str, typer.Argument(help="The tenant's name.")],
    running_jobs: Quota = None,
    judge_calls_per_day: Quota = None,
    requests_per_minute: Quota = None,
    upload_megabytes_per_day: Quota = None,
    json: Json = False,
) -> None:
    """Create a tenant, or change its quotas.

    Example: snellen tenant set acme --running-jobs 2 --judge-calls-per-day 20000
    """
    try:
        quotas = pb.Quotas(
            running_jobs=running_jobs,
            judge_calls_per_day=judge_calls_per_day,
            requests_per_minute=requests_per_minute,
            upload_megabytes_per_day=upload_megabytes_per_day,
        )
    except ValueError as error:
        raise InvalidArgument(f"A quota: {error}") from None
    tenant = connect().admin.put_tenant(name, quotas)
    _show_tenants(tenant, json, [tenant])


def list_tenants(json: Json = False) -> None:
    """List the tenants and their quotas.

    Example: snellen tenant list
    """
    found = list(connect().admin.list_tenants())
    _show_tenants(pb.ListTenantsResponse(tenants=found), json, found)


def create_key(
    tenant: Annotated[str, typer.Argument(help="Whose key it is.")],
    role: Literal["voter", "vendor", "internal", "operator"] = "vendor",
    name: Annotated[
        str, typer.Option("--name", metavar="TEXT", help="Who holds it. The audit log shows it.")
    ] = "",
    bootstrap: Annotated[
        bool,
        typer.Option("--bootstrap", help="Write straight to SNELLEN_DATABASE_URL, as the first key needs."),
    ] = False,
    json: Json = False,
) -> None:
    """Make an API key and print it. Only its hash is stored, so it is never shown again.

    \b
    Examples:
      snellen key create default --role operator --name ops --bootstrap
      snellen key create acme --name ci
    """
    wanted = pb.KeyRole.Value(f"KEY_ROLE_{role.upper()}")
    if bootstrap:
        asked = pb.Key(tenant=tenant, role=wanted, name=name)
        key = asyncio.run(maintenance.create_key(load_settings(), asked))
    else:
        key = connect().admin.create_key(tenant, wanted, name=name)
    output.say(f"Made {key.id}. Keep the key now: it cannot be shown again.")
    output.show_line(key, json, key.secret)


def link(
    work: Annotated[str, typer.Argument(metavar="DRAW|BUILD", help="The id of a draw or a build.")],
    name: Annotated[str, typer.Argument(help="The person's name, which their work carries.")],
    json: Json = False,
) -> None:
    """Print a link with which one person can label a draw or review a build, and do nothing else.

    A new link for the same name replaces the old one, and keeps that person's work.

    Example: snellen key link build-3f9a1c0b7d2e "Ann Lee"
    """
    key = connect().admin.create_link(work, name)
    settings = load_settings()
    if settings.server:
        pages = ""
        output.say(f"Made {key.id}. Put the address of the server's pages in front of this:")
    elif up := running_up(settings.home):
        pages = up.pages
    else:
        pages = f"http://127.0.0.1:{settings.http_port}"
        output.say(f"Made {key.id}. The link works while `snellen up` runs.")
    output.show_line(key, json, f"{pages}/sign-in?key={key.secret}")


def _show_keys(message: pb.Key | pb.ListKeysResponse, json: bool, keys: list[pb.Key]) -> None:
    rows = [
        [
            k.id,
            k.tenant,
            f"link to {k.work}" if k.work else pb.KeyRole.Name(k.role).removeprefix("KEY_ROLE_").lower(),
            k.name,
            "revoked" if k.HasField("revoke_time") else "active",
        ]
        for k in keys
    ]
    output.show_list(message, json, ("Key", "Tenant", "Role", "Name", "State"), rows, "There are no keys.")


def list_keys(tenant: OnlyTenant = "", json: Json = False) -> None:
    """List the keys, without their secrets.

    Example: snellen key list --tenant acme
    """
    found = list(connect().admin.list_keys(tenant=tenant))
    _show_keys(pb.ListKeysResponse(keys=found), json, found)


def revoke_key(key: Annotated[str, typer.Argument(help="The key's id.")], json: Json = False) -> None:
    """Revoke a key at once. Its tenant's jobs go on.

    Example: snellen key revoke key-5be0d1c47a93
    """
    found = connect().admin.revoke_key(key)
    _show_keys(found, json, [found])


def list_events(
    tenant: OnlyTenant = "",
    limit: Annotated[int, count("How many to list.")] = 50,
    json: Json = False,
) -> None:
    """Show who changed what, and who was denied, newest first.

    Example: snellen audit --tenant acme
    """
    found = list(islice(connect().admin.list_audit_events(tenant=tenant), limit))
    rows = [
        [
            f"{e.create_time.ToDatetime():%Y-%m-%d %H:%M:%S}",
            e.tenant,
            e.key_name or e.key_id,
            e.method,
            e.subject,
            e.outcome,
        ]
        for e in found
    ]
    headings = ("Time (UTC)", "Tenant", "Who", "Call", "Subject", "Outcome")
    output.show_list(pb.ListAuditEventsResponse(events=found), json, headings, rows, "The log is empty.")
