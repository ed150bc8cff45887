"""AdminService. The authorizer lets only operators reach it, apart from CreateLink."""

import secrets

from snellen.core import limits, paging
from snellen.core.checks import check_count, check_name, check_range, check_text
from snellen.core.errors import AlreadyExists, InvalidArgument, NotFound
from snellen.core.messages import from_dict, from_row
from snellen.gateway.store import SQL, hash_of
from snellen.platform.database import Connection, Database, Row, to_jsonb
from snellen.platform.principal import DEFAULT_TENANT, INTERNAL, KEY_PREFIX, OPERATOR, Principal
from snellen.v1 import admin_pb2 as pb

_HOME_KEY_ID = "key-home"
_LINKS_PER_WORK = 500


def _tenant(row: Row) -> pb.Tenant:
    return pb.Tenant(
        name=row["name"], quotas=from_dict(pb.Quotas, row["quotas"]), create_time=row["create_time"]
    )


def _key(row: Row, secret: str = "") -> pb.Key:
    fields = {name: row[name] for name in ("id", "tenant", "name", "work", "create_time", "revoke_time")}
    return pb.Key(role=pb.KeyRole.Value(f"KEY_ROLE_{row['role'].upper()}"), secret=secret, **fields)


async def find_tenant(connection: Connection | Database, name: str) -> Row:
    if (row := await SQL["get_tenant"].first(connection, name=name)) is None:
        raise NotFound(f"There is no tenant {name[:100]!r}.", "TENANT_NOT_FOUND")
    return row


async def set_home_key(database: Database, secret: str) -> None:
    """Make the key in the home an operator's. A new secret signs out the browsers that had the old one."""
    await SQL["set_home_key"].run(
        database, id=_HOME_KEY_ID, tenant=DEFAULT_TENANT, role=OPERATOR, secret_hash=hash_of(secret)
    )


class Admin:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def PutTenant(self, request: pb.PutTenantRequest, who: Principal) -> pb.Tenant:
        tenant = request.tenant
        check_name("A tenant's name", tenant.name)
        for field, value in tenant.quotas.ListFields():
            check_range(f"`quotas.{field.name}`", value, 0, 2**31)
        return _tenant(
            await SQL["put_tenant"].one(self._database, name=tenant.name, quotas=to_jsonb(tenant.quotas))
        )

    async def ListTenants(self, request: pb.ListTenantsRequest, who: Principal) -> pb.ListTenantsResponse:
        page = paging.Page(request, "tenants")
        rows = await SQL["list_tenants"].all(self._database, after=page.key, limit=page.limit)
        tenants, token = page.cut(map(_tenant, rows), [row["name"] for row in rows])
        return pb.ListTenantsResponse(tenants=tenants, next_page_token=token)

    async def CreateKey(self, request: pb.CreateKeyRequest, who: Principal | None = None) -> pb.Key:
        asked = request.key
        secret = KEY_PREFIX + secrets.token_hex(32)
        check_text("`key.name`", asked.name, limits.ID_CHARS)
        check_text("`request_id`", request.request_id, limits.ID_CHARS)
        if not asked.role or asked.role not in pb.KeyRole.values():
            raise InvalidArgument("A key needs a role: voter, vendor, internal or operator.")
        role = pb.KeyRole.Name(asked.role).removeprefix("KEY_ROLE_").lower()
        async with self._database.transaction() as connection:
            tenant = (await find_tenant(connection, asked.tenant))["name"]
            await SQL["lock_tenant"].run(connection, name=tenant)
            earlier = await SQL["find_key_request"].first(
                connection, tenant=tenant, request_id=request.request_id
            )
            if earlier and (earlier["role"] != role or earlier["name"] != asked.name):
                raise AlreadyExists(
                    f"The request id {request.request_id!r} made {earlier['id']}, with another role or name. "
                    "Use a new id for a new key.",
                    "REQUEST_ID_REUSED",
                )
            row = await SQL["add_key"].one(
                connection,
                id=f"key-{secrets.token_hex(6)}",
                tenant=tenant,
                role=role,
                name=asked.name,
                secret_hash=hash_of(secret),
                request_id=request.request_id,
            )
        return _key(row, secret)

    async def CreateLink(self, request: pb.CreateLinkRequest, who: Principal) -> pb.Key:
        name = " ".join(request.name.split())
        secret = KEY_PREFIX + secrets.token_hex(32)
        check_text("The person's `name`", name, limits.NAME_CHARS, required=True)
        async with self._database.transaction() as connection:
            await SQL["lock_tenant"].run(connection, name=who.tenant)
            where = {"tenant": who.tenant, "work": request.work}
            if not await SQL["find_work"].first(connection, **where):
                raise NotFound(f"There is no draw or build {request.work[:100]!r}.", "WORK_NOT_FOUND")
            row = await SQL["put_link"].one(
                connection,
                id=f"key-{secrets.token_hex(6)}",
                role=INTERNAL if who.key_role == OPERATOR else who.key_role,
                name=name,
                secret_hash=hash_of(secret),
                maker=who.key_id,
                **where,
            )
            check_count(
                "The list of its links", await SQL["list_links"].all(connection, **where), _LINKS_PER_WORK
            )
        return _key(row, secret)

    async def ListKeys(self, request: pb.ListKeysRequest, who: Principal) -> pb.ListKeysResponse:
        page = paging.Page(request, f"keys/{request.tenant}")
        rows = await SQL["list_keys"].all(
            self._database, after=page.key, tenant=request.tenant, limit=page.limit
        )
        keys, token = page.cut(map(_key, rows), [row["id"] for row in rows])
        return pb.ListKeysResponse(keys=keys, next_page_token=token)

    async def RevokeKey(self, request: pb.RevokeKeyRequest, who: Principal) -> pb.Key:
        if request.id == _HOME_KEY_ID:
            raise InvalidArgument("To replace the home's key, stop the server, delete api.key, and start it.")
        row = await SQL["revoke_key"].first(self._database, id=request.id)
        if row is None:  # not quoted, since it may be the secret
            raise NotFound("There is no key with that id.", "KEY_NOT_FOUND")
        return _key(row)

    async def ListAuditEvents(
        self, request: pb.ListAuditEventsRequest, who: Principal
    ) -> pb.ListAuditEventsResponse:
        page = paging.Page(request, f"events/{request.tenant}")
        rows = await SQL["list_events"].all(
            self._database, before=page.number(), tenant=request.tenant, limit=page.limit
        )
        events, token = page.cut(
            (from_row(pb.AuditEvent, row) for row in rows), [row["number"] for row in rows]
        )
        return pb.ListAuditEventsResponse(events=events, next_page_token=token)
