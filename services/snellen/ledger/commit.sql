-- name: lock_runs
select 1 from runs where id = any(%(ids)s) order by id for no key update

-- name: commit_calls
-- Stores the results, counts them in their stages, and makes ready the calls that needed only them.
with settled as (
    update calls c
    set state = s.state, attempts = s.attempts, unreadable = s.unreadable, timeouts = s.timeouts,
        crashes = s.crashes, worker_id = null,
        ready_time = case when s.delay > 0 then clock_timestamp() + make_interval(secs => s.delay) end
    from jsonb_to_recordset(%(calls)s) as s(
        id bigint, state text, attempts int, unreadable int, timeouts int, crashes int, delay float8,
        cache_key text, outcome text, text text, data jsonb, cause text, detail text, origin text, seconds float8)
    where c.id = any(%(ids)s::bigint[]) and c.id = s.id and c.worker_id = %(worker_id)s
    returning c.run_id, c.position, c.stage, s.*
), finished as (
    select * from settled where state in ('done', 'failed')
), stored as (
    insert into results (call_id, outcome, text, data, cause, detail, origin, seconds, cache_key)
    select id, outcome, text, data, cause, detail, origin, seconds, cache_key from finished
), counted as (
    update stages s set done = s.done + n.done, failed = s.failed + n.failed
    from (
        select run_id, stage, count(*) filter (where state = 'done') as done,
               count(*) filter (where state = 'failed') as failed
        from finished group by run_id, stage
    ) as n
    where s.run_id = any(%(run_ids)s) and s.run_id = n.run_id and s.name = n.stage
), met as (
    select d.id, count(*)
    from finished f, lateral (
        select id from calls
        where run_id = f.run_id and position = f.position and f.id = any(needs) and state = 'waiting' offset 0
    ) as d
    group by d.id
), released as (
    update calls c
    set change_time = now(), waiting = c.waiting - met.count,
        state = case when c.waiting = met.count then 'ready' else 'waiting' end
    from met
    where c.id = any(array(select id from met)) and c.id = met.id
    returning c.participant_id, c.state
)
select array(select id from settled) as settled,
       array(
           select array[queue, endpoint_id::text] from participants
           where id = any(array(select participant_id from released where state = 'ready'))
       ) as wakes

-- name: add_usage
update participants p
set requests = p.requests + u.requests, replies = p.replies + u.replies,
    replies_without_usage = p.replies_without_usage + u.replies_without_usage,
    unreadable = p.unreadable + u.unreadable, prompt_tokens = p.prompt_tokens + u.prompt_tokens,
    completion_tokens = p.completion_tokens + u.completion_tokens, cost = p.cost + u.cost,
    adaptations = case when p.adaptations @> u.adaptations then p.adaptations
                       else array(select distinct unnest(p.adaptations || u.adaptations) order by 1) end,
    stall_time = case when u.replies > 0 then null
                      when u.stall <> '' then coalesce(p.stall_time, now()) else p.stall_time end,
    stall_detail = case when u.stall <> '' then u.stall else p.stall_detail end
from jsonb_to_recordset(%(participants)s) as u(
    id bigint, requests int, replies int, replies_without_usage int, unreadable int, prompt_tokens bigint,
    completion_tokens bigint, cost float8, adaptations text[], stall text), runs r
where p.id = any(%(ids)s::bigint[]) and p.id = u.id and r.id = p.run_id
returning p.id, p.run_id, p.role, p.stall_detail, p.model ? 'prices' as priced, r.owner, r.horizon, r.max_cost,
          coalesce(extract(epoch from now() - p.stall_time)::float8, 0) as stall_seconds,
          (select sum(s.total - s.done - s.failed) from stages s where s.run_id = r.id)::int as open

-- name: keeps_server_busy
-- Another of the run's models that is being answered at the same address. Its turn will end.
select other.id from participants p join participants other on other.run_id = p.run_id and other.id <> p.id
where p.id = %(id)s and other.model ->> 'url' = p.model ->> 'url'
      and coalesce(other.stall_time, now()) > now() - make_interval(secs => %(seconds)s)
      and exists (select from calls c
                  where c.endpoint_id = other.endpoint_id and c.participant_id = other.id and c.state = 'leased')
limit 1
