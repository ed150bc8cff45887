from collections import defaultdict

import pytest

from snellen.jobs import views
from snellen.platform.principal import OPERATOR, VENDOR, Principal
from snellen.v1.jobs_pb2 import Job
from tests.support.ledger import Ledger

SECRET = "Rubric M1 says the cup is red."


def shown(key_role, **fields):
    return views.shown_to(Principal("acme", key_role), Job(hidden=True, **fields))


@pytest.mark.parametrize("role", ["judge", "baseline", ""])  # the release before recorded no role
def test_a_vendor_sees_no_error_of_a_hidden_job_that_could_quote_it_whatever_its_words(role):
    error = {"cause": "bad_key", "detail": SECRET, "role": role}
    delay = {"cause": "calls_failing", "detail": SECRET, "role": role}
    job = shown(VENDOR, error=error, delays=[delay], waiting_for=SECRET)
    assert "cup" not in str(job)
    assert job.error.cause == "bad_key"
    assert "operator can see why" in job.waiting_for
    assert shown(OPERATOR, error=error).error.detail == SECRET


def test_a_vendor_sees_its_own_models_errors_and_snellens_own_words():
    job = shown(
        VENDOR,
        error={"cause": "bad_key", "detail": "The judge says 401.", "role": "model"},
        delays=[{"cause": "no_worker", "detail": "No judging worker is running."}],
    )
    assert (job.error.detail, job.waiting_for) == ("The judge says 401.", "No judging worker is running.")


async def test_a_job_that_is_partly_planned_shows_the_totals_of_all_its_items(database):
    ledger = Ledger(database)
    run = await ledger.run(await ledger.add_run(250, follow_up=True))
    row = defaultdict(str, planned=250, protocol={"item_count": 1_030}, spec={})
    row |= dict.fromkeys(("hidden", "official", "published"), False)
    assert [stage.total for stage in views.message(row, run).stages] == [1_030] * 2
