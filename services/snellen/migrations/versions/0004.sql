-- The ledger.

alter table calls add change_time timestamptz not null default now();  -- when it became ready, or was claimed

-- What a batch's one streamed call has said so far.
create table partial_answers (
    run_id text primary key references runs on delete cascade,
    text text not null
);

-- Autoscalers read it, so its columns are public. `slots` is what more workers could keep busy: a remote
-- endpoint's cap bounds it, however many calls wait.
create view backlog as
select queue, sum(ready)::int as ready, sum(in_flight)::int as in_flight,
       sum(case when hosted then ready + in_flight else least(ready + in_flight, cap) end)::int as slots,
       min(ready_since) as ready_since, min(in_flight_since) as in_flight_since
from (
    select l.queue, e.hosted, sum(waiting.count) as ready, sum(leased.count) as in_flight,
           min(waiting.since) as ready_since, min(leased.since) as in_flight_since,
           min((coalesce(e.settings, l.model) #>> '{limits,concurrency}')::int) as cap
    from runs r
    join lanes l on l.run_id = r.id
    join endpoints e on e.id = l.endpoint_id,
    lateral (
        select count(*), min(change_time) as since from calls
        where lane_id = l.id and state = 'ready' and position < coalesce(r.horizon, 2147483647)
    ) as waiting,
    lateral (
        select count(*), min(change_time) as since from calls
        where endpoint_id = e.id and lane_id = l.id and state = 'leased'
    ) as leased
    where r.state = 'running'
    group by l.queue, e.id
) as by_endpoint
group by queue;
