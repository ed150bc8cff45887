-- name: open_due
-- Opens a batch for each participant whose calls have gathered: no more are about to come, or it has waited.
insert into vendor_batches (participant_id)
select p.id
from runs r, lateral (select * from participants where run_id = r.id offset 0) as p
where r.state = 'running' and r.host = %(host)s and p.queue = %(queue)s and p.model ? 'batch'
      and exists (select from calls where participant_id = p.id and state = 'batched' and vendor_batch_id is null)
      -- Once the vendor's queue has been full, a batch waits until those before it are accepted or closed.
      and not (
          exists (select from vendor_batches where participant_id = p.id and next_size > 0)
          and exists (
              select from vendor_batches
              where participant_id = p.id and state <> 'closed' and next_size is distinct from 0)
      )
      and (
          exists (
              select from calls
              where participant_id = p.id and state = 'batched' and vendor_batch_id is null
                    and change_time < now() - make_interval(secs => %(outage_seconds)s)
          )
          or not exists (
              select from calls
              where run_id = r.id and participant_id = p.id and position < coalesce(r.horizon, 2147483647) and (
                  state in ('waiting', 'ready', 'leased')
                  or state = 'batched' and vendor_batch_id is null
                     and change_time > now() - make_interval(secs => %(quiet)s)
              )
          )
      )
on conflict do nothing

-- name: claim_due
-- Any host tidies up after a run that will not go on, since the command that ran it may have ended.
with due as (
    select b.id, p.run_id, r.state as run_state, p.role, p.version + e.version as participant_version,
           p.replies, p.prompt_tokens / greatest(p.replies, 1) as mean_tokens
    from vendor_batches b
    join participants p on p.id = b.participant_id
    join runs r on r.id = p.run_id
    join endpoints e on e.id = p.endpoint_id
    where b.state <> 'closed' and p.queue = %(queue)s and b.id <> all(%(held)s::bigint[])
          and (r.host = %(host)s or r.state in ('cancelled', 'finished'))
          and not exists (select from workers where id = %(worker_id)s and not r.options <@ known_options)
          and (b.due_time <= now() or r.state = 'cancelled' and b.step_time < r.end_time)
          and (r.state <> 'running' or not %(only_stopped)s)
          and (b.worker_id = %(worker_id)s or not exists (select from workers where id = b.worker_id))
    order by b.due_time limit %(limit)s
    for no key update of b skip locked
)
update vendor_batches b set worker_id = %(worker_id)s, step_time = now() from due where b.id = due.id
returning b.id, b.participant_id, b.state, b.name, b.file_id, b.batch_id, b.size, b.cancelled, b.answered,
          b.booked_cost, due.replies, due.run_id, due.run_state, due.role, due.participant_version,
          extract(epoch from b.create_time)::float8 as created,
          extract(epoch from now() - b.create_time)::float8 as age,
          extract(epoch from now() - b.attempt_time)::float8 as attempt_age,
          coalesce(extract(epoch from now() - b.trouble_time)::float8, 0) as trouble_age,
          coalesce((
              select max((x.data #>> '{reply,prompt_tokens}')::bigint)
              from calls c join results x on x.call_id = c.id
              where c.run_id = due.run_id and c.position = -1 and c.participant_id = b.participant_id
          ), due.mean_tokens) as probe_tokens,
          (select next_size from vendor_batches where participant_id = b.participant_id and next_size is not null
           order by id desc limit 1) as most_calls

-- name: roles_at_vendor
select p.role from participants p
where p.run_id = %(run_id)s and exists (
    select from vendor_batches where participant_id = p.id and state in ('uploaded', 'submitted'))

-- name: save
update vendor_batches
set state = %(state)s, file_id = %(file_id)s, batch_id = %(batch_id)s, size = %(size)s,
    booked_cost = %(booked_cost)s, cancelled = %(cancelled)s, answered = %(answered)s,
    attempt_time = case when %(attempting)s then now() end
where id = %(id)s and worker_id = %(worker_id)s

-- name: put_down
update vendor_batches
set worker_id = null, due_time = now() + make_interval(secs => %(seconds)s), trouble = %(trouble)s,
    cancelled = %(cancelled)s,
    trouble_time = case when %(trouble)s <> '' then coalesce(trouble_time, now()) end
where id = %(id)s and worker_id = %(worker_id)s

-- name: lock_bookings
select pg_advisory_xact_lock(hashtextextended('booking ' || coalesce(group_id, id), 0)) from runs where id = %(run_id)s

-- name: book
with others as (
    select r.max_cost, sum(p.cost) as cost, coalesce(sum(booked.cost), 0) as booked
    from runs r
    join participants p on p.run_id = any(r.id || array(select id from runs where group_id = r.group_id)), lateral (
        select sum(booked_cost) as cost from vendor_batches
        where participant_id = p.id and id <> %(id)s and state not in ('collected', 'closed')
    ) as booked
    where r.id = %(run_id)s and r.max_cost is not null
    group by r.max_cost
)
update vendor_batches set booked_cost = greatest(others.max_cost - others.cost - others.booked, 0)
from others where id = %(id)s
returning booked_cost, others.booked as others_booked

-- name: mark_accepted
update vendor_batches set next_size = 0 where id = %(id)s and next_size is null

-- name: mark_refused
-- Beside a batch of its own, it only has to wait its turn. Alone, it may have been too large, or others may
-- have filled the queue. So sizes are halved down to one call, and recover as soon as a batch is accepted.
update vendor_batches b
set next_size = coalesce((
        select least(b.size, 2 * max(other.size)) from vendor_batches other
        where other.participant_id = b.participant_id and other.id <> b.id
              and (other.state = 'submitted' or other.answered and coalesce(other.close_time, now()) > b.create_time)
        having count(*) > 0
    ), greatest(b.size / 2, 1))
where id = %(id)s
returning (
    select extract(epoch from now() - coalesce(min(create_time), b.create_time))::float8 from vendor_batches
    where participant_id = b.participant_id and next_size > 0 and create_time > (
        select coalesce(max(coalesce(close_time, create_time)), '-infinity') from vendor_batches
        where participant_id = b.participant_id and next_size = 0)
) as seconds

-- name: close
update vendor_batches set state = 'closed', close_time = now(), worker_id = null, trouble = ''
where id = %(id)s and worker_id = %(worker_id)s

-- name: add_calls
update calls set vendor_batch_id = %(id)s
where id = any(array(
    select id from calls where participant_id = %(participant_id)s and state = 'batched' and vendor_batch_id is null
    order by position, id limit %(count)s
)) and exists (select from vendor_batches where id = %(id)s and worker_id = %(worker_id)s)
returning id

-- name: remove_calls
update calls set vendor_batch_id = null
where participant_id = %(participant_id)s and state = 'batched' and vendor_batch_id = %(id)s
      and (%(ids)s::bigint[] is null or id = any(%(ids)s::bigint[]))
      and exists (select from vendor_batches where id = %(id)s and worker_id = %(worker_id)s)

-- name: read_calls
select c.id, c.run_id, c.participant_id, c.kind, c.variant, c.attempts, c.unreadable, c.timeouts, c.crashes,
       (select input from inputs where run_id = c.run_id and position = c.position) as input,
       array(
           select (select to_jsonb(x) from results x where x.call_id = need.id)
           from unnest(c.needs) with ordinality as need(id, place) order by need.place
       ) as needs
from calls c
where c.id = any(%(ids)s::bigint[]) and c.state = 'batched' and c.vendor_batch_id = %(id)s
order by c.position, c.id

-- name: lease_calls
update calls set state = 'leased', worker_id = %(worker_id)s, vendor_batch_id = null, standby = false
where id = any(%(ids)s::bigint[]) and state = 'batched' and vendor_batch_id = %(id)s
