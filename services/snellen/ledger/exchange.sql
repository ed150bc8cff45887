-- name: lock_endpoint
select id, name is not null as named, hosted, settings -> 'limits' as limits, version,
       throttled_slots, throttle_end, pause_end, request_clock, token_clock, slot_search,
       extract(epoch from clock_timestamp())::float8 as now
from endpoints where id = %(endpoint_id)s for no key update

-- name: save_pacing
update endpoints
set throttled_slots = %(throttled_slots)s, throttle_end = %(throttle_end)s, pause_end = %(pause_end)s,
    request_clock = %(request_clock)s, token_clock = %(token_clock)s, slot_search = %(slot_search)s
where id = %(endpoint_id)s

-- name: release_unheld
-- Gives back the worker's standby calls, and any other that is leased to it without its knowledge.
update calls set state = 'ready', worker_id = null
where endpoint_id = %(endpoint_id)s and state = 'leased' and worker_id = %(worker_id)s
      and id <> all(%(held)s::bigint[])
      and participant_id in (select id from participants where id = calls.participant_id and queue = %(queue)s)

-- name: start_standby
update calls set standby = false, change_time = now()
where id = any(%(ids)s::bigint[]) and worker_id = %(worker_id)s

-- name: demand
-- The participants of all running runs at the endpoint, with those that this worker can serve first.
select p.id, p.run_id, r.tenant, p.queue, p.version, p.model -> 'limits' as limits,
       -- No call starts while batches have booked all that is left of a maximum cost.
       case when r.max_cost is not null and (
           select sum(booked.cost) > 0 and sum(booked.cost) + sum(payer.cost) >= r.max_cost
           from participants payer, lateral (
               select sum(booked_cost) as cost from vendor_batches
               where participant_id = payer.id and state not in ('collected', 'closed')
           ) as booked
           where payer.run_id = any(r.id || array(select id from runs where group_id = r.group_id))
       ) then 0 else coalesce(r.horizon, 2147483647) end as horizon,
       r.host = %(host)s and p.queue = %(queue)s
           and not exists (select from workers where id = %(worker_id)s and not r.options <@ known_options) as mine,
       r.host = %(host)s and p.queue <> %(queue)s as of_another_queue,
       r.horizon is not null or r.max_cost is not null as may_stop_early,
       (p.prompt_tokens + p.completion_tokens)::float8 / nullif(p.replies - p.replies_without_usage, 0)
           as mean_tokens,
       r.max_cost * p.replies / nullif(p.cost, 0) as affordable_calls,
       (select count(*) from calls c where c.endpoint_id = p.endpoint_id and c.participant_id = p.id
                                           and c.state = 'leased' and not c.standby)::int as in_flight,
       (select count(*) from calls c where c.endpoint_id = %(endpoint_id)s and c.state = 'leased'
                                           and not c.standby)::int as all_in_flight,
       -- Calls that were in flight at two crashes go one at a time, so that only the guilty one is set aside.
       (select case when bool_and(c.state = 'ready') then min(c.id) end from calls c
        where c.participant_id = p.id and c.crashes >= 2 and c.state in ('ready', 'leased')) as suspect,
       exists (select from workers w where w.id = %(worker_id)s and w.expire_time > now()) as worker_is_live
from runs r, lateral (
    select * from participants where run_id = r.id and endpoint_id = %(endpoint_id)s offset 0
) as p
where r.state = 'running'
      and (r.host = '' or exists (select from workers w where w.host = r.host and w.expire_time > now()))
order by mine desc, p.id

-- name: count_ready
select participant.id, (
    select count(*) from (
        select from calls
        where participant_id = participant.id and state = 'ready' and position < participant.horizon
              and (ready_time is null or ready_time <= clock_timestamp())
        limit %(most)s
    ) as ready
)::int as ready
from unnest(%(ids)s::bigint[], %(horizons)s::int[]) as participant(id, horizon)

-- name: claim
-- The first `count` calls take slots, and the rest are on standby.
with chosen as (
    select array(
        select id from calls
        where participant_id = %(participant_id)s and state = 'ready' and position < %(horizon)s
              and (ready_time is null or ready_time <= clock_timestamp())
              and kind = any(%(kinds)s::text[])  -- a later release's own are left to its workers
              and (crashes < 2 or id = %(suspect)s::bigint)
        order by position, id limit %(count)s::int + %(standby)s::int
        for no key update skip locked
    ) as ids
), claimed as (
    update calls
    set state = 'leased', worker_id = %(worker_id)s, change_time = now(),
        standby = array_position((select ids from chosen), id) > %(count)s::int
    where id = any((select ids from chosen)::bigint[])
    returning *
)
select c.id, c.run_id, c.participant_id, c.kind, c.variant, c.attempts, c.unreadable, c.timeouts, c.crashes,
       c.standby,
       (select input from inputs where run_id = c.run_id and position = c.position) as input,
       coalesce(case when c.kind = any(%(kinds_with_images)s::text[]) then (
           select input -> 'images' from inputs where run_id = c.run_id and position = c.position + %(ahead)s
       ) end, '[]') as images_ahead,
       array(
           select (select to_jsonb(x) from results x where x.call_id = need.id)
           from unnest(c.needs) with ordinality as need(id, place) order by need.place
       ) as needs
from claimed c order by c.position, c.id
