-- name: renew
insert into workers (id, host, queues, endpoint_id, expire_time, known_options)
values (%(id)s, %(host)s, %(queues)s::text[], %(endpoint_id)s, now() + make_interval(secs => %(seconds)s),
        %(known_options)s::text[])
on conflict (id) do update
set queues = excluded.queues, endpoint_id = excluded.endpoint_id, expire_time = excluded.expire_time

-- name: remove
delete from workers where id = %(id)s

-- name: clock
select extract(epoch from clock_timestamp())::float8 as now

-- name: remove_expired
-- The time is given, since Postgres may stall before it runs this.
delete from workers where expire_time < to_timestamp(%(now)s)

-- name: release_orphans
update calls set state = 'ready', worker_id = null, crashes = crashes + %(crashes)s
where id = any(array(
    select c.id from calls c
    where c.state = 'leased' and not exists (select from workers w where w.id = c.worker_id)
    for no key update skip locked
))
returning run_id

-- name: wanted_call
select c.id from calls c
where c.state = 'leased' and c.worker_id = %(id)s and (select state from runs where id = c.run_id) <> 'finished'
limit 1

-- name: due_work
select p.queue, p.endpoint_id::text as target
from runs r, lateral (select * from participants where run_id = r.id offset 0) as p
where r.state = 'running' and r.host = %(host)s and p.queue = any(%(queues)s::text[]) and exists (
    select from calls c
    where c.participant_id = p.id and c.state = 'ready' and c.position < coalesce(r.horizon, 2147483647)
)
union
-- An owner acts when a run's calls have all ended, or at any time if the run may stop early.
select r.owner, r.id from runs r
where r.state = 'running' and r.host = %(host)s and r.owner = any(%(queues)s::text[]) and (
    r.horizon is not null
    or not exists (select from stages s where s.run_id = r.id and s.done + s.failed < s.total)
)

-- name: drop_old_batches
delete from runs where id = any(array(
    select id from runs where owner is null and create_time < now() - interval '1 day' limit 10
    for update skip locked
))
