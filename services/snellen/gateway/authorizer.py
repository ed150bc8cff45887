"""What every public call passes through: its key, its role, the tenant's quotas and the audit log."""

import ipaddress
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

import psycopg
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from snellen.core import limits
from snellen.core.errors import (
    InvalidArgument,
    PermissionDenied,
    ResourceExhausted,
    SnellenError,
    Unauthenticated,
)
from snellen.core.text import storable
from snellen.gateway.admin import find_tenant
from snellen.gateway.bad_keys import BadKeys
from snellen.gateway.own_code import can_name_code, names_code
from snellen.gateway.policy import LINK_METHODS, RULES, Rule
from snellen.gateway.rate_limit import RateLimit
from snellen.gateway.sessions import Sessions
from snellen.gateway.store import SQL, hash_of
from snellen.ledger import quotas
from snellen.platform.database import Row
from snellen.platform.principal import DEFAULT_TENANT, KEY_PREFIX, OPERATOR, VOTER, Principal
from snellen.platform.status import TENANT_HEADER
from snellen.worker.node import Node

log = logging.getLogger(__name__)
_BACKGROUND_PER_MINUTE = 3_000  # about 15 running jobs, each watched without a pause
_SUBJECT_FIELDS = (
    "job",
    "suite",
    "build",
    "benchmark",
    "id",
    "name",
    "answer_set",
    "voter",
    "source",
    "work",
)


@dataclass(slots=True)
class AdmittedCall:
    """A call under way. Its response tells the audit log what it made."""

    response: bytes = b""


class Authorizer:
    def __init__(self, node: Node) -> None:
        self._database = node.database
        self._needs_key = node.is_lasting  # only its own user can reach a command's stack
        self.is_embedded = bool(node.host)
        self._tenants = RateLimit(seconds=60)
        self._background = RateLimit(seconds=60)
        self.sessions = Sessions(node.database)
        self.addresses = RateLimit(seconds=3600)
        self._bad_keys = BadKeys(node.settings.bad_keys_per_minute)

    def check_host(self, host: str) -> None:
        """Refuse a foreign host name under `snellen up`: a web page could point its own name here."""
        if self.is_embedded and not _is_loopback(host):
            raise InvalidArgument("This server answers only to localhost and loopback addresses.", "BAD_HOST")

    async def identify_browser(self, session: str, browser: str) -> Principal:
        """Return who a browser is. With no session it is a visitor, who can at most vote."""
        key = await self.sessions.key_of(session)
        return replace(_principal_of(key) if key else Principal(DEFAULT_TENANT, VOTER), browser=browser)

    async def identify(
        self, headers: Mapping[str, Any], address: str, *, in_background: bool = False
    ) -> Principal:
        """Return the owner of a request's key, acting for the tenant that an operator may have named.

        A missing or wrong key counts against `address`.
        """
        scheme, _, secret = str(headers.get("authorization", "")).partition(" ")
        who = Principal(DEFAULT_TENANT, OPERATOR)
        if scheme or self._needs_key:
            secret = secret.strip() if scheme.lower() == "bearer" else ""
            who = await self._owner_of(secret, address)
        self.check_rate(who, in_background=in_background)
        named = headers.get(TENANT_HEADER) or who.tenant
        if named == who.tenant:
            return who
        if who.key_role != OPERATOR:
            await self._record(
                who, TENANT_HEADER, storable(named)[: limits.ID_CHARS], PermissionDenied.status
            )
            raise PermissionDenied("Only an operator can act for another tenant.")
        tenant = await find_tenant(self._database, storable(named))
        return replace(who, tenant=tenant["name"], quotas={})

    async def _owner_of(self, secret: str, address: str) -> Principal:
        key_hash = hash_of(secret)
        self._bad_keys.check(address, key_hash)
        if not secret:
            how = "set SNELLEN_API_KEY, or send `Authorization: Bearer KEY`"
            where = " It is in api.key, in the server's home." if self.is_embedded else ""
            self._bad_keys.refuse(address, key_hash, f"This server needs an API key: {how}.{where}", "NO_KEY")
        row = await SQL["find_key"].first(self._database, secret_hash=key_hash, token_hash=None)
        if row is None:
            self._bad_keys.refuse(address, key_hash, "The API key is unknown or has been revoked.", "BAD_KEY")
        self._bad_keys.accept(key_hash)
        return _principal_of(row)

    def check_rate(self, who: Principal, *, in_background: bool = False) -> None:
        """Count a request against the tenant's quota, or raise if that is used up.

        Watching, and what a page loads by itself, have a larger allowance of their own.
        """
        quota = who.quotas.get("requests_per_minute")
        if not quota:
            return
        limit = self._background if in_background else self._tenants
        allowance = max(quota, _BACKGROUND_PER_MINUTE) if in_background else quota
        if not limit.allows(who.tenant, allowance):
            what = "requests a minute for watching" if in_background else "requests a minute"
            raise ResourceExhausted(f"{who.tenant} is over its {allowance:,} {what}.", "RATE_QUOTA")

    @asynccontextmanager
    async def admit(
        self, who: Principal, method: MethodDescriptor, request: bytes
    ) -> AsyncIterator[AdmittedCall]:
        """Check that the call is allowed, and audit it. A change is logged first, so none goes unlogged."""
        rule = RULES[method.name]
        if who.is_visitor and Rule.VOTER not in rule:
            raise Unauthenticated("Sign in first.", "NO_KEY")
        event = None
        if Rule.AUDITED in rule and not who.is_visitor:
            event = await self._record(who, method.name, _subject(method.input_type, request), "STARTED")
        admitted = AdmittedCall()
        try:
            _check_key_role(who, method.name, rule)
            if who.work:
                _check_link(who.work, method, request)
            if not (self.is_embedded and who.key_role == OPERATOR):
                _check_no_code(method, request)
            if Rule.UPLOAD in rule and who.quotas.get(quotas.UPLOADS):
                async with self._database.transaction() as connection:
                    await quotas.book(connection, who, quotas.UPLOADS, len(request))
            yield admitted
        except SnellenError as error:
            if event is not None:
                await self._record_outcome(event, error.reason, "")
            elif isinstance(error, PermissionDenied) and not who.is_visitor:
                await self._record(who, method.name, _subject(method.input_type, request), error.reason)
            raise
        if event is not None:
            await self._record_outcome(event, "OK", _subject(method.output_type, admitted.response))

    async def _record(self, who: Principal, method: str, subject: str, outcome: str) -> int:
        """Add an event to the audit log, and return its number."""
        fields = {"tenant": who.tenant, "key_id": who.key_id, "key_name": who.key_name}
        row = await SQL["add_event"].one(
            self._database, method=method, subject=subject, outcome=outcome, **fields
        )
        return int(row["number"])

    async def _record_outcome(self, number: int, outcome: str, subject: str) -> None:
        try:
            await SQL["end_event"].run(self._database, number=number, outcome=outcome, subject=subject)
        except psycopg.OperationalError as error:
            log.warning("Audit event %d stays STARTED: %s", number, error)


def _principal_of(key: Row) -> Principal:
    return Principal(
        tenant=key["tenant"],
        key_role=key["role"],
        quotas=key["quotas"],
        key_id=key["id"],
        key_name=key["name"],
        work=key["work"],
    )


def _check_key_role(who: Principal, method: str, rule: Rule) -> None:
    if Rule.OPERATOR in rule and who.key_role != OPERATOR:
        raise PermissionDenied(f"Only an operator can call {method}.")
    if who.key_role == VOTER and Rule.VOTER not in rule:
        raise PermissionDenied("A voter's key is for the arena only.")


def _check_link(work: str, method: MethodDescriptor, request: bytes) -> None:
    """Raise unless the call is part of the one piece of work that a link is for."""
    kind = work.partition("-")[0]
    # A request for an image names no build, but only those who were shown the image know its hashes.
    if (
        method.name not in LINK_METHODS[kind]
        or getattr(parse(method.input_type, request), kind, work) != work
    ):
        raise PermissionDenied(f"Your link is only for {work}.")


def _check_no_code(method: MethodDescriptor, request: bytes) -> None:
    if can_name_code(method.input_type) and names_code(parse(method.input_type, request)):
        raise PermissionDenied(
            "A scorer's file, a function or a key's command runs only on your own machine: a server runs "
            "nothing that a request names. Serve the model at a URL, give its key, or have the operator "
            "install the scorer as a package with an entry point in snellen.scorers."
        )


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def parse(kind: Any, data: bytes) -> Any:
    try:
        return GetMessageClass(kind).FromString(data)
    except DecodeError:
        raise InvalidArgument(f"The request is not a {kind.name}.") from None


def _subject(kind: Any, data: bytes) -> str:
    """Return what a request or a response is about, for the audit log. It is never an API key."""
    message = parse(kind, data)
    parts = [value for _, value in message.ListFields() if isinstance(value, Message)]
    for part in (message, *parts):
        for name in _SUBJECT_FIELDS:
            value = getattr(part, name, None)
            if isinstance(value, str) and value and not value.startswith(KEY_PREFIX):
                return storable(value[: limits.ID_CHARS])
    return ""
