"""Takes one vendor batch as far as it can go: pack, upload, submit, wait, collect and delete."""

import logging
import math
import tempfile
from typing import IO

from snellen.backends.remote import RemoteBackend, batch_api
from snellen.backends.remote.batch_api import BatchApi, BatchState, BatchStatus, Response
from snellen.core.chat import Blame, Fault, Prompt
from snellen.core.errors import SnellenError
from snellen.ledger.records import Claim, RunState, Settlement, Usage
from snellen.ledger.vendor_batches import HeldBatch, Step
from snellen.methods import calls
from snellen.platform.broker import Broker
from snellen.platform.status import is_passing
from snellen.worker import costs
from snellen.worker.caller import Caller
from snellen.worker.failure_runs import RUN_LENGTH
from snellen.worker.faults import BATCH_ATTEMPTS

log = logging.getLogger(__name__)
_PACKED_AT_ONCE = 32
_COMMITTED_AT_ONCE = 200
_LONGEST_POLL_SECONDS = 60
_LONGEST_WAIT = 900
# For a full queue or a pending upload, and before a cancelled run's batch is left to the vendor.
_PATIENCE_SECONDS = 2 * 86_400


class BatchSteps:
    def __init__(self, broker: Broker, caller: Caller, batch: HeldBatch) -> None:
        assert isinstance(caller.backend, RemoteBackend)
        self._broker = broker
        self._caller = caller
        self._batch = batch
        self._backend = caller.backend
        self._api = BatchApi(caller.backend)
        self._outage_seconds = batch.scope.outage_seconds
        self._is_wanted = batch.run_state == RunState.RUNNING

    async def advance(self) -> None:
        """Take every step that is possible now. The batch is then closed, or put down until the next."""
        batch = self._batch
        try:
            if batch.state == Step.PACKING:
                await self._upload()
            if batch.state == Step.UPLOADED:
                await self._submit()
            if batch.state == Step.SUBMITTED:
                await self._collect()
            if batch.state == Step.COLLECTED:
                await self._delete_files()
                await batch.close()
                return
        except Fault as fault:
            await self._on_fault(fault)
            return
        await batch.put_down(_poll_seconds(batch.age))

    async def _upload(self) -> None:
        batch = self._batch
        if batch.attempt_age is not None:
            await self._api.delete_uploads(batch.name)
        await batch.remove_calls()
        if not self._is_wanted:
            await batch.move_on(Step.COLLECTED)
            return
        batch.booked_cost, others_booked = await batch.book_what_is_left()
        left = batch.booked_cost
        with tempfile.TemporaryFile() as file:
            too_dear = await self._pack(file)
            if batch.size:
                file.seek(0)
                await batch.save(attempting=True)
                batch.file_id = await self._api.upload(batch.name, file)
                await batch.move_on(Step.UPLOADED)
            elif too_dear and others_booked:
                await batch.save()  # it stays open, to use what the other batches turn out not to cost
            else:
                if too_dear:
                    await self._stop("max_cost", _why_too_dear(too_dear, left))
                await batch.move_on(Step.COLLECTED)

    async def _pack(self, file: IO[bytes]) -> float:
        """Write calls into the file until it is full, and book their cost.

        Return the most that the next call may cost, if it is left out for that.
        """
        batch = self._batch
        affordable = batch.booked_cost
        batch.size = 0
        batch.booked_cost = 0
        most_calls = batch.most_calls or batch_api.MOST_LINES
        while claims := await batch.add_calls(min(_PACKED_AT_ONCE, most_calls - batch.size)):
            for claim in claims:
                self._caller.fetch_ahead(claim, claim.input["images"])
            for place, claim in enumerate(claims):
                prompt = await self._prompt(claim)
                line = self._api.line(claim.id, prompt) if prompt else b""
                if not prompt or len(line) > batch_api.MOST_BYTES:
                    claim.attempts = BATCH_ATTEMPTS  # so it is sent directly, which will say what is wrong
                    await self._commit([Settlement(claim)])
                    continue
                most = self._most_cost(prompt, line) if math.isfinite(affordable) else 0
                is_too_dear = batch.booked_cost + most > affordable
                if is_too_dear or file.tell() + len(line) > batch_api.MOST_BYTES:
                    await batch.remove_calls([each.id for each in claims[place:]])
                    return most if is_too_dear else 0
                file.write(line)
                batch.size += 1
                batch.booked_cost += most
        return 0

    def _most_cost(self, prompt: Prompt, line: bytes) -> float:
        model = self._backend.model
        return costs.most_cost(model, prompt, len(line), self._batch.probe_tokens) * batch_api.PRICE_SHARE

    async def _prompt(self, claim: Claim) -> Prompt | None:
        """Return a call's prompt with its pictures, or None if they are gone."""
        try:
            prompt = await self._caller.with_pictures(claim, self._caller.render(claim))
        except SnellenError as error:
            if is_passing(error):
                raise Fault(Blame.TRANSIENT, "images_unavailable", f"cannot fetch images. {error}") from None
            return None
        return calls.after_unreadable(prompt, claim.unreadable)

    async def _submit(self) -> None:
        """Start the batch at the vendor, unless an earlier attempt whose reply was lost has done so."""
        batch = self._batch
        if batch.attempt_age is not None:
            if found := await self._find_earlier_attempt():
                batch.batch_id = found
                await batch.move_on(Step.SUBMITTED)
                return
            if batch.attempt_age < self._outage_seconds / 2:
                return  # the vendor may still be taking that request in
        if not self._is_wanted:
            await self._release()
            return
        await self._api.check_upload(batch.file_id)
        await batch.save(attempting=True)
        try:
            batch.batch_id = await self._api.submit(batch.file_id)
        except Fault as fault:
            if fault.blame != Blame.TRANSIENT:
                await batch.save()  # it was refused, so there is nothing to look for
            raise
        await batch.move_on(Step.SUBMITTED)

    async def _find_earlier_attempt(self) -> str | None:
        try:
            return await self._api.find(self._batch.file_id, since=self._batch.created)
        except Fault as fault:
            if fault.cause != "wrong_url":
                raise
        await self._stop(
            "batch_unknown",
            f"a batch of the file {self._batch.file_id} may have been submitted, but the endpoint lists no "
            "batches. A retry submits its calls again",
        )
        self._is_wanted = False
        self._batch.attempt_age = self._outage_seconds
        return None

    async def _collect(self) -> None:
        batch = self._batch
        status = await self._api.status(batch.batch_id)
        if status.state == BatchState.QUEUE_FULL:
            raise Fault(Blame.THROTTLED, batch_api.QUEUE_FULL, status.detail)
        if status.state != BatchState.VALIDATING:
            await batch.mark_accepted()
        is_unknown = status.state == BatchState.UNKNOWN and not batch.cancelled
        if is_unknown or status.state in (BatchState.VALIDATING, BatchState.RUNNING):
            if batch.run_state == RunState.CANCELLED and not batch.cancelled:
                await self._api.cancel(batch.batch_id)
                batch.cancelled = True
                await self._api.delete(batch.file_id)  # the job may be deleted before the batch has ended
            elif is_unknown:
                detail = (
                    f"its batch {batch.batch_id} has a status that Snellen does not know: {status.detail}"
                )
                await self._stop("batch_status_unknown", f"{detail}. A retry looks at it again")
            return
        failures = await self._read_results(status)
        is_hopeless = not batch.answered and self._are_too_many([each.claim for each, _ in failures])
        if not is_hopeless:
            for settlement, fault in failures:
                self._caller.faults.settle_batched(settlement, fault, self._backend.adaptations)
        await self._commit([settlement for settlement, _ in failures])
        if is_hopeless:
            detail = f"every line of its batch {batch.batch_id} failed, such as: {failures[0][1].detail}"
            await self._stop("batch_failed", detail)
        elif not batch.cancelled and (
            status.state == BatchState.CANCELLED or not (batch.answered or failures)
        ):
            await self._stop("batch_failed", f"its batch {batch.batch_id} ended as {status.detail}")
        await self._release()

    def _are_too_many(self, failed: list[Claim]) -> bool:
        """Tell a batch that failed for one reason from one that only held earlier batches' bad items."""
        first_failures = sum(not claim.attempts for claim in failed)
        return len(failed) >= max(self._batch.replies, 1) or first_failures >= RUN_LENGTH

    async def _read_results(self, status: BatchStatus) -> list[tuple[Settlement, Fault]]:
        """Commit the lines that were answered, and return those that failed."""
        failures = []
        for file_id in status.result_files:
            responses: dict[int, Response] = {}
            async for call_id, response in self._api.results(file_id):
                responses[call_id] = response
                if len(responses) == _COMMITTED_AT_ONCE:
                    failures += await self._commit_answers(responses)
                    responses = {}
            failures += await self._commit_answers(responses)
        return list({settlement.claim.id: (settlement, fault) for settlement, fault in failures}.values())

    async def _commit_answers(self, responses: dict[int, Response]) -> list[tuple[Settlement, Fault]]:
        caller = self._caller
        answered = []
        failures = []
        for claim in await self._batch.calls(list(responses)):
            prompt = caller.render(claim)
            if caller.max_side:  # the result records the pictures' size
                prompt = await caller.with_pictures(claim, prompt)
            settlement = Settlement(claim, usage=Usage(requests=1))
            try:
                reply = self._backend.read_batched(*responses[claim.id], prompt)
                caller.accept(settlement, prompt, reply, price_share=batch_api.PRICE_SHARE)
                answered.append(settlement)
            except Fault as fault:
                caller.meter.fault(fault)
                failures.append((settlement, fault))
        if answered and not self._batch.answered:
            self._batch.answered = True
            await self._batch.save()
        await self._commit(answered)
        return failures

    async def _release(self) -> None:
        """Leave the calls that have no outcome for the next batch."""
        await self._batch.remove_calls()
        await self._batch.move_on(Step.COLLECTED)

    async def _delete_files(self) -> None:
        batch = self._batch
        try:
            if batch.file_id:
                await self._api.delete(batch.file_id)
            if batch.batch_id:
                for file_id in (await self._api.status(batch.batch_id)).result_files:
                    await self._api.delete(file_id)
        except Fault as fault:
            if fault.will_pass and batch.trouble_age < self._outage_seconds:
                raise
            if batch.run_state == RunState.CANCELLED and fault.cause != "wrong_url":
                raise  # its job may be about to be deleted, and only this batch knows of the files
            log.warning(
                "The files of a batch cannot be deleted: %s", fault.detail, extra={"job": batch.run_id}
            )

    async def _on_fault(self, fault: Fault) -> None:
        batch = self._batch
        if batch.run_state == RunState.CANCELLED and batch.age > _PATIENCE_SECONDS:
            await batch.remove_calls()
            await batch.close()
            return
        if fault.cause == batch_api.QUEUE_FULL:
            await self._wait_for_room(fault)
            return
        # Nothing is lost by waiting long, since the vendor keeps the results.
        patience = _PATIENCE_SECONDS if fault.cause == batch_api.UPLOAD_PENDING else 10 * self._outage_seconds
        if batch.state == Step.COLLECTED or (fault.will_pass and batch.trouble_age < patience):
            seconds = max(_poll_seconds(batch.trouble_age), min(fault.retry_after or 0, _LONGEST_WAIT))
            await batch.put_down(seconds, trouble=self._caller.faults.describe(fault.detail))
            return
        if fault.status == 404 and batch.state == Step.SUBMITTED:
            await self._stop("batch_failed", f"its batch {batch.batch_id} is gone: {fault.detail}")
            await self._release()
        elif fault.cause == "wrong_url":
            await self._stop("no_batch_api", f"it has no Batch API: {fault.detail}")
        else:
            await self._stop("endpoint_down" if fault.will_pass else fault.cause, fault.detail)
        may_be_running = batch.state == Step.SUBMITTED or batch.attempt_age is not None
        await batch.put_down(_poll_seconds(batch.age) if may_be_running else 0)

    async def _wait_for_room(self, fault: Fault) -> None:
        """Give the calls back. The next batch opens once this one has waited and closed."""
        waited = await self._batch.mark_refused()
        await self._release()
        detail = f"its queue of batches is full, so the calls wait for room. {fault.detail}"
        if waited > _PATIENCE_SECONDS:
            await self._stop(fault.cause, f"its queue of batches has been full for two days. {fault.detail}")
        await self._batch.put_down(_poll_seconds(waited, _LONGEST_WAIT), self._caller.faults.describe(detail))

    async def _stop(self, cause: str, detail: str) -> None:
        await self._batch.stop_run(cause, self._caller.faults.describe(detail))

    async def _commit(self, settlements: list[Settlement]) -> None:
        self._broker.pass_on(await self._batch.settle(settlements))


def _why_too_dear(most: float, left: float) -> str:
    if math.isinf(most):
        return "it has no token limit, so a batch could cost anything. Retry with a maximum cost of 0 (none)"
    return (
        f"its next call may cost up to {most:.4g}, and {left:.4g} of the maximum cost is left. "
        "Retry with a higher maximum cost to go on"
    )


def _poll_seconds(waited: float, longest: float = _LONGEST_POLL_SECONDS) -> float:
    return min(1 + waited / 10, longest)
