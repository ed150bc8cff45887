from snellen.worker.failure_runs import FailureRun


def failing(calls, run=None, at=1):
    run = FailureRun(longest_gap=60) if run is None else run
    for call in calls:
        run.failed(call, start=at, now=at)
    return run


def test_a_run_takes_several_calls_and_not_one_call_several_times():
    assert not failing([1] * 9).is_on
    assert failing([1, 2, 3, 4]).is_on


def test_only_a_request_that_was_sent_later_explains_a_failure():
    run = failing([1, 2, 3, 4], at=10)
    run.answered(0, start=9)
    assert run.is_on
    run.answered(5, start=11)
    assert not run.is_on


def test_bad_items_that_are_tried_again_together_make_no_run():
    run = FailureRun(longest_gap=60)
    for call in range(0, 20, 2):
        run.failed(call, start=call, now=call)
        run.answered(call + 1, start=call + 1)
    assert not failing(range(0, 20, 2), run, at=30).is_on


def test_a_call_that_recovers_clears_the_others_of_its_run():
    run = failing(range(10))
    run.answered(10, start=2)
    assert 3 in run.own
    run.answered(0, start=3)
    assert failing(range(1, 10), run, at=4).is_on


def test_a_run_from_before_its_job_stopped_is_forgotten():
    run = failing(range(10))
    assert not failing([0], run, at=500).is_on
