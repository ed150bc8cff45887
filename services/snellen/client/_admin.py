"""`Client.admin`: tenants and keys. All but `create_link` needs an operator."""

from collections.abc import Iterator

from snellen.client._base import Calls, new_request_id
from snellen.v1 import admin_pb2 as pb
from snellen.v1.jobs_pb2 import Flag, ResolveFlagRequest


class Admin(Calls):
    def put_tenant(self, name: str, quotas: pb.Quotas | None = None) -> pb.Tenant:
        """Create the tenant, or change those of its quotas that are set."""
        request = pb.PutTenantRequest(tenant=pb.Tenant(name=name, quotas=quotas))
        return self._call(self._channel.admin.PutTenant, request)

    def list_tenants(self) -> Iterator[pb.Tenant]:
        for page in self._pages(self._channel.admin.ListTenants, pb.ListTenantsRequest()):
            yield from page.tenants

    def create_key(self, tenant: str, role: pb.KeyRole.ValueType, *, name: str = "") -> pb.Key:
        """Create an API key. Its `secret` is shown here and never again."""
        request = pb.CreateKeyRequest(
            key=pb.Key(tenant=tenant, role=role, name=name), request_id=new_request_id()
        )
        return self._call(self._channel.admin.CreateKey, request)

    def create_link(self, work: str, name: str) -> pb.Key:
        """Create a key with which a person can only label one draw, or review one build."""
        return self._call(self._channel.admin.CreateLink, pb.CreateLinkRequest(work=work, name=name))

    def list_keys(self, *, tenant: str = "") -> Iterator[pb.Key]:
        for page in self._pages(self._channel.admin.ListKeys, pb.ListKeysRequest(tenant=tenant)):
            yield from page.keys

    def revoke_key(self, key_id: str) -> pb.Key:
        return self._call(self._channel.admin.RevokeKey, pb.RevokeKeyRequest(id=key_id))

    def list_audit_events(self, *, tenant: str = "") -> Iterator[pb.AuditEvent]:
        """Yield the audit log's events, newest first."""
        request = pb.ListAuditEventsRequest(tenant=tenant)
        for page in self._pages(self._channel.admin.ListAuditEvents, request):
            yield from page.events

    def resolve_flag(self, flag_id: str, resolution: str) -> Flag:
        request = ResolveFlagRequest(id=flag_id, resolution=resolution)
        return self._call(self._channel.jobs.ResolveFlag, request)
