"""`Client.admin`: the calls that only an operator can make."""

import uuid
from collections.abc import Iterator

from snellen.client._channel import Channel
from snellen.v1 import admin_pb2 as pb
from snellen.v1.jobs_pb2 import Flag, ResolveFlagRequest


class Admin:
    def __init__(self, channel: Channel) -> None:
        self._call, self._pages, self._stub, self._jobs = (
            channel.call,
            channel.pages,
            channel.admin,
            channel.jobs,
        )

    def put_tenant(self, name: str, quotas: pb.Quotas | None = None) -> pb.Tenant:
        """Creates the tenant, or changes those of its quotas that are set."""
        return self._call(
            self._stub.PutTenant, pb.PutTenantRequest(tenant=pb.Tenant(name=name, quotas=quotas))
        )

    def list_tenants(self) -> Iterator[pb.Tenant]:
        for page in self._pages(self._stub.ListTenants, pb.ListTenantsRequest()):
            yield from page.tenants

    def create_key(self, tenant: str, role: pb.KeyRole.ValueType, *, name: str = "") -> pb.Key:
        """The key's `secret` is shown here and never again."""
        request = pb.CreateKeyRequest(
            key=pb.Key(tenant=tenant, role=role, name=name), request_id=uuid.uuid4().hex
        )
        return self._call(self._stub.CreateKey, request)

    def list_keys(self, *, tenant: str = "") -> Iterator[pb.Key]:
        for page in self._pages(self._stub.ListKeys, pb.ListKeysRequest(tenant=tenant)):
            yield from page.keys

    def revoke_key(self, key_id: str) -> pb.Key:
        return self._call(self._stub.RevokeKey, pb.RevokeKeyRequest(id=key_id))

    def list_audit_events(self, *, tenant: str = "") -> Iterator[pb.AuditEvent]:
        """Newest first."""
        for page in self._pages(self._stub.ListAuditEvents, pb.ListAuditEventsRequest(tenant=tenant)):
            yield from page.events

    def resolve_flag(self, flag_id: str, resolution: str) -> Flag:
        return self._call(self._jobs.ResolveFlag, ResolveFlagRequest(id=flag_id, resolution=resolution))
