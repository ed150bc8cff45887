"""Gets a battle's answers from the models, and stores them while they are written.

Any replica can therefore show an answer, and one that has been paid for outlives the browser that asked.
"""

import asyncio
import logging
from collections.abc import Sequence

import psycopg

from snellen.arena import pool, views
from snellen.arena.store import DEFAULT_TEMPERATURE, SQL
from snellen.core import limits
from snellen.core.errors import SnellenError, Unavailable
from snellen.core.messages import from_dict
from snellen.platform import metrics
from snellen.platform.database import Row
from snellen.platform.principal import DEFAULT_TENANT
from snellen.v1.inference_pb2 import GenerateRequest
from snellen.v1.model_pb2 import Sampling
from snellen.worker.node import Node

log = logging.getLogger(__name__)
_SAVE_SECONDS = 0.1
_RENEWALS_PER_LEASE = 6
_writers: set[asyncio.Task[None]] = set()


def start(node: Node, answers: Sequence[Row]) -> None:
    """Begin to write the answers in the background. Their rows must have been committed."""
    for answer in answers:
        writer = node.spawn(_write(node, answer))
        _writers.add(writer)
        writer.add_done_callback(_writers.discard)


def any_running() -> bool:
    return bool(_writers)


async def _write(node: Node, answer: Row) -> None:
    """Save an answer's row whenever it has changed, until it ends, or is stopped or deleted."""
    generation = asyncio.create_task(_generate(node, answer))
    loop = asyncio.get_running_loop()
    lease = node.settings.lease_seconds
    saved = dict(answer)
    save_time = loop.time()
    try:
        while saved["state"] == "writing":
            await asyncio.wait([generation], timeout=_SAVE_SECONDS)
            if generation.done():
                generation.result()  # raises what was not expected
            present = dict(answer)
            if present == saved and loop.time() < save_time + lease / _RENEWALS_PER_LEASE:
                continue
            try:
                if not await SQL["save_answer"].run(node.database, **present, seconds=lease):
                    break
                saved, save_time = present, loop.time()
            except psycopg.OperationalError as error:
                log.warning("An answer of %s waits for the database: %s", answer["battle"], error)
                await asyncio.sleep(1)
        if answer["state"] != "writing":
            metrics.ARENA_ANSWERS.labels(answer["state"]).inc()
    finally:
        generation.cancel()


async def _generate(node: Node, answer: Row) -> None:
    """Put what the model writes into the row, and at the end its state."""
    try:
        request = await _request_for(node, answer)
        async for response in node.peers.stream(node.peers.inference.Generate, request, DEFAULT_TENANT):
            text = response.text if response.restart else answer["text"] + response.text
            if len(text) > limits.PROMPT_CHARS:
                raise Unavailable(f"The answer is over the limit of {limits.PROMPT_CHARS:,} characters.")
            answer.update(text=text, outcome=response.outcome)
        answer["state"] = "answered"
    except (SnellenError, psycopg.OperationalError) as error:
        # Only the log has the cause, which may name the model.
        log.warning("Answer %s of %s failed: %s", answer["side"].upper(), answer["battle"], error)
        answer["state"] = "failed"


async def _request_for(node: Node, answer: Row) -> GenerateRequest:
    side = answer["side"]
    async with node.database.connect() as connection:
        battle = await SQL["get_battle"].first(connection, id=answer["battle"])
        if battle is None:
            raise Unavailable("The battle has been deleted.")
        contender = (await pool.contenders(connection))[battle[f"model_{side}"]]
        pictures = await SQL["get_picture"].all(connection, image=battle["image"])
    if contender.absence:
        raise Unavailable(f"{contender.name}: {contender.absence}")
    *earlier_questions, question = battle["questions"][: answer["turn"] + 1]
    request = GenerateRequest(
        model=contender.model, instruction=question, images=[picture["data"] for picture in pictures]
    )
    request.model.sampling.CopyFrom(from_dict(Sampling, battle["sampling"]))
    request.model.default_temperature = DEFAULT_TEMPERATURE
    for asked, said in zip(earlier_questions, views.texts_of(battle, side), strict=False):
        request.history.add(question=asked, answer=said)
    return request
