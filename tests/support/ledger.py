"""Runs written straight into a real ledger, for tests of the ledger and of the worker loop."""

import asyncio
import itertools

from snellen.core.calls import ItemInput, NewCall, NewItem, Result
from snellen.core.chat import Outcome
from snellen.ledger import calls, endpoints, runs, workers
from snellen.ledger.exchange import ExchangeRequest, exchange
from snellen.ledger.records import ClaimScope, Participant, Settlement, Usage
from snellen.v1.model_pb2 import Model

QUEUE = "inference"
_RUN_NUMBERS = itertools.count()


def question(position):
    """An item with no image, whose instruction is `item N`."""
    return ItemInput(
        item_id=f"item-{position}",
        instruction=f"item {position}",
        rubrics=[],
        images=[],
        revision="",
        domain="",
        input_hash="",
    )


def answered(claim, text="An answer.", **usage):
    return Settlement(claim, Result(Outcome.ANSWERED, text), usage=Usage(requests=1, replies=1, **usage))


def positions(claims):
    return [int(claim.input["item_id"].removeprefix("item-")) for claim in claims]


async def eventually(condition, seconds=20):
    """Wait until the async function returns something true, and return that."""
    async with asyncio.timeout(seconds):
        while not (found := await condition()):
            await asyncio.sleep(0.02)
    return found


class Ledger:
    """All its runs use one endpoint."""

    def __init__(self, database, url="http://model.invalid/v1"):
        self.database = database
        self.url = url
        self.endpoint_id = None

    async def add_run(self, count, *, tenant="default", limits=None, follow_up=False, owner=None, **options):
        """Add a run with an answer call for each item. With `follow_up`, a second call needs each answer."""
        run_id = f"job-{next(_RUN_NUMBERS)}"
        items = []
        for position in range(count):
            planned = [NewCall("model", "answer", "answer")]
            if follow_up:
                planned.append(NewCall("model", "rubric", "rubric", needs=(planned[0],)))
            items.append(NewItem(position, question(position), planned))
        model = Model(
            url=self.url,
            name="model-80",
            limits={"timeout_seconds": 60, "concurrency": 4096, **(limits or {})},
        )
        async with self.database.transaction() as connection:
            await connection.execute("insert into tenants values (%s) on conflict do nothing", [tenant])
            self.endpoint_id = await endpoints.endpoint_id(connection, "default", self.url, model.name)
            participant = Participant("model", QUEUE, model, self.endpoint_id)
            await runs.create(connection, run_id, tenant, [participant], owner=owner, host="", **options)
            await calls.add(connection, run_id, items)
        return run_id

    async def renew(self, worker, seconds=30, queues=(QUEUE,)):
        await workers.renew(self.database, worker, "", list(queues), None, seconds)

    async def exchange(self, worker="a", settlements=(), *, room=100, outage_seconds=60, **fields):
        """Make one exchange as a worker whose lease has just been renewed."""
        await self.renew(worker)
        scope = ClaimScope(worker, "", QUEUE, outage_seconds)
        async with self.database.transaction() as connection:
            request = ExchangeRequest(
                endpoint_id=self.endpoint_id, settlements=settlements, room=room, **fields
            )
            return await exchange(connection, scope, request)

    async def claim(self, worker="a", settlements=(), **fields):
        return (await self.exchange(worker, settlements, **fields)).claims

    async def run(self, run_id):
        async with self.database.connect() as connection:
            return await runs.get(connection, run_id)

    async def ended(self, run_id):
        """Wait until the run has ended, and return it."""

        async def has_ended():
            run = await self.run(run_id)
            return run if run.state != "running" else None

        return await eventually(has_ended)

    async def answers(self, run_id):
        return [item.results["answer", 0, 0] async for item in calls.read_all(self.database, run_id)]

    async def sql(self, statement, *arguments):
        async with self.database.connect() as connection:
            cursor = await connection.execute(statement, arguments or None)
            return await cursor.fetchall() if cursor.description else None
