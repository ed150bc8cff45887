import psycopg
import pytest

from snellen.app import disk_space
from snellen.platform import disk


def test_the_space_of_deleted_rows_goes_back_and_the_others_stay(database_url, tmp_path):
    with psycopg.connect(database_url, autocommit=True) as connection:
        connection.execute(
            "insert into images select 'default', n, repeat('x', 100000)::bytea from generate_series(1, 50) n"
        )
        connection.execute("delete from images where sha256 <> '50'")
        connection.execute("select pg_stat_force_next_flush()")
        disk_space.give_back(database_url, tmp_path)
        size, count = connection.execute(
            "select pg_total_relation_size('images'), count(*) from images"
        ).fetchone()
    assert (size < 500_000, count) == (True, 1)


@pytest.mark.parametrize("host", ["a command"])
async def test_on_a_full_disk_a_homes_jobs_stop_with_the_cause_and_go_on_later(api, monkeypatch):
    await api.benchmark(items=2)
    with monkeypatch.context() as patched:
        patched.setattr(disk, "_LEAST_FREE_BYTES", 2**62)
        api.sim.script("judge", lambda exchange: setattr(exchange, "latency", 1.5))
        stopped = await api.run()
    assert (stopped.error.cause, "is full" in stopped.error.detail) == ("disk_full", True)
    api.sim.reset()
    await api.ended(await api.RetryJob(job=stopped.id))
    assert (await api.GetReport(job=stopped.id)).complete
