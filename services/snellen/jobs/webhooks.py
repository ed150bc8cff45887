"""Tells a job's webhook each time the job ends, as Standard Webhooks specifies."""

import asyncio
import base64
import hmac
import logging
import time
from urllib.parse import urlsplit

import orjson

from snellen.backends.connections import as_faults, timeout_of
from snellen.core import limits
from snellen.core.chat import Fault
from snellen.core.checks import check_text
from snellen.core.errors import FailedPrecondition, InvalidArgument
from snellen.jobs.store import SQL
from snellen.ledger import runs
from snellen.ledger.records import Run, RunState
from snellen.platform.database import Row
from snellen.platform.secrets import Sealed
from snellen.v1.jobs_pb2 import Webhook
from snellen.v1.model_pb2 import Credentials
from snellen.worker.node import Node

log = logging.getLogger(__name__)
PAUSES = (2, 30, 300, 1_800, 7_200, 18_000, 36_000)  # between attempts
_SECONDS = 15
_sending: set[asyncio.Task[None]] = set()


def _key_of(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        key = b""
    if not 24 <= len(key) <= 64:
        raise InvalidArgument(
            "A webhook's secret is 24 to 64 bytes in base64. "
            'Make one with: echo "whsec_$(openssl rand -base64 32)"'
        )
    return key


async def seal(node: Node, webhook: Webhook) -> Sealed:
    """Check the webhook, and take its secret out of it."""
    check_text("The webhook's URL", webhook.url, limits.URL_CHARS, required=True)
    try:
        parts = urlsplit(webhook.url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in parts.netloc:
        raise InvalidArgument("The webhook must be an http or https URL, with no user name or password.")
    _key_of(webhook.secret)
    if node.guard:
        await node.guard.check("The webhook's address", webhook.url)
    sealed = node.keyring.seal(Credentials(api_key=webhook.secret))
    webhook.ClearField("secret")
    return sealed


async def send_due(node: Node) -> None:
    """Start to send the notices of the jobs that have ended."""
    if not (ids := [row["job_id"] for row in await SQL["due_webhooks"].all(node.database)]):
        return
    found = await runs.get_many(node.database, ids)
    ended = [run.id for run in found.values() if run.state != RunState.RUNNING]
    for row in await SQL["claim_webhooks"].all(node.database, ids=ended, seconds=2 * _SECONDS):
        _sending.add(task := node.spawn(_deliver(node, row, found[row["job_id"]])))
        task.add_done_callback(_sending.discard)


async def notify_now(node: Node) -> None:
    """Send the notices that are due at once, since an embedded command ends right after its job."""
    await send_due(node)
    await asyncio.gather(*_sending)


async def _deliver(node: Node, row: Row, run: Run) -> None:
    outcome = await _post(node, row, run)
    delivered = outcome.startswith("HTTP 2")
    attempts = row["attempts"]
    pause = None if delivered or outcome == "HTTP 410" or attempts > len(PAUSES) else PAUSES[attempts - 1]
    failure = f"attempt {attempts} failed: {outcome}; {'it will be sent again' if pause else 'given up'}"
    status = "delivered" if delivered else failure
    log.info("The webhook: %s", status, extra={"job": run.id})
    await SQL["settle_webhook"].run(
        node.database, id=run.id, claimed=row["due_time"], pause=pause, status=status
    )


async def _post(node: Node, row: Row, run: Run) -> str:
    assert run.end_time
    data = {"job": run.id, "tenant": run.tenant, "state": run.state, "cause": run.cause or None}
    body = orjson.dumps({"type": f"job.{run.state}", "timestamp": run.end_time, "data": data})
    # The same on every attempt, so that the receiver can tell a repeat.
    notice = f"msg_{run.id}_{int(run.end_time.timestamp() * 1000)}"
    now = str(int(time.time()))
    try:
        key = _key_of(node.keyring.unseal(Sealed(row["key_id"], row["credentials"])).api_key)
        signature = base64.b64encode(hmac.digest(key, f"{notice}.{now}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": notice, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        with as_faults(_SECONDS):
            async with node.sessions.get().post(
                row["url"], data=body, headers=headers, timeout=timeout_of(_SECONDS), allow_redirects=False
            ) as response:
                return f"HTTP {response.status}"
    except (Fault, FailedPrecondition) as error:
        return str(error)
