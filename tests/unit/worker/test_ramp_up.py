from types import SimpleNamespace

import pytest

from snellen.worker import ramp_up


@pytest.fixture
def waits(monkeypatch):
    """Returns how long each of a hundred calls waits, if all come in one instant."""

    async def of(call_seconds):
        waited = []

        async def sleep(seconds):
            waited[-1] = seconds

        monkeypatch.setattr(ramp_up, "time", SimpleNamespace(monotonic=lambda: 1.0))
        monkeypatch.setattr(ramp_up, "asyncio", SimpleNamespace(sleep=sleep))
        ramp = ramp_up.RampUp()
        ramp.on_reply(call_seconds)
        for _ in range(100):
            waited.append(0)
            await ramp.wait_for_turn()
        return waited

    return of


async def test_only_the_first_calls_start_apart(waits):
    assert await waits(30) == pytest.approx([0.002 * n for n in range(64)] + [0] * 36)


async def test_a_fast_endpoint_is_held_up_for_less_than_a_quarter_of_a_call(waits):
    assert 0 < max(await waits(0.02)) < 0.005
