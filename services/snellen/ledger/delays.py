"""The reasons why a running job or build is not advancing."""

from snellen.core.wording import how_many
from snellen.platform.database import Row
from snellen.v1.jobs_pb2 import JobDelay

SILENCE_SECONDS = 30  # calls count as stuck when none of a participant's has ended for this long
NO_WORKER = "no_worker"


def delays_of(run: Row) -> list[JobDelay]:
    """Read the delays from a running run's row, as the query `get` in runs.sql gives it."""
    able = " that knows all its options" if run["has_older_workers"] else ""
    lacking = [f"No live worker hosts the model {name}." for name in run["unhosted_models"]]
    lacking += [f"No {queue} worker{able} is running." for queue in run["queues_without_worker"] if queue]
    delays = [JobDelay(cause=NO_WORKER, detail=detail) for detail in lacking]
    if run["detail"]:
        delays.append(JobDelay(cause="service_unavailable", detail=run["detail"]))
    for participant in run["participants"]:
        if found := _cause_and_detail(participant):
            cause, detail = found
            delays.append(JobDelay(cause=cause, detail=detail, role=participant["role"]))
    return delays


def _cause_and_detail(participant: Row) -> tuple[str, str] | None:
    batches = participant["batches"]
    if trouble := participant["stall"] or batches["trouble"]:
        return "calls_failing", trouble  # the only detail that can hold an endpoint's words
    who = f"The {participant['role']} {participant['model']}"
    if batches["calls"]:
        waiting = how_many(batches["calls"], "call")
        return "in_batch", f"{who} has {waiting} in batches, which may take up to a day."
    if participant["in_flight"] and participant["silent_seconds"] >= SILENCE_SECONDS:
        # The time is coarse, because each change of the text is news to whoever watches the run.
        minutes = int(participant["silent_seconds"] // 60)
        silence = how_many(minutes, "minute") if minutes else f"{SILENCE_SECONDS} seconds"
        in_flight = how_many(participant["in_flight"], "call")
        return "no_reply", f"{who} has not replied for {silence}, with {in_flight} in flight."
    if participant["retry_time"]:
        return "retry_later", f"{who} is asked again at {participant['retry_time']} UTC."
    return None
