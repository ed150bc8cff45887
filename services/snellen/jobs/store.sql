-- name: find_job
select j.*, array(select name from labels where job_id = j.id order by name) as labels,
       (select id from jobs where parent_job = j.id) as superseded_by,
       (select status from webhooks where job_id = j.id) as webhook_status
from jobs j
where j.tenant = %(tenant)s and j.id = coalesce(
    (select job_id from labels where tenant = %(tenant)s and name = %(reference)s), %(reference)s)

-- name: list_jobs
select j.*, array(select name from labels where job_id = j.id order by name) as labels,
       (select id from jobs where parent_job = j.id) as superseded_by,
       (select status from webhooks where job_id = j.id) as webhook_status
from jobs j
where (j.tenant = %(tenant)s or j.published and %(with_published)s) and j.number < %(before)s
      and %(benchmark)s in ('', j.benchmark) and %(benchmark_tenant)s in ('', j.benchmark_tenant)
      and %(revision)s in ('', j.revision) and %(protocol_id)s in ('', j.protocol_id)
      and (%(with_audits)s or j.spec -> 'control' is null)
      and (%(audit)s = '' or j.spec -> 'control' is not null and j.spec #>> '{control,audit}' = %(audit)s)
      and not exists (
          select from unnest(%(words)s::text[]) as word
          where strpos(lower(concat_ws(' ', j.id, j.benchmark, j.spec #>> '{model,name}', j.spec ->> 'model_version',
                                       (select string_agg(name, ' ') from labels where job_id = j.id))),
                       lower(word)) = 0)
order by j.number desc limit %(limit)s

-- name: jobs_audited_with
select j.id from jobs j
where j.tenant = %(tenant)s and j.spec -> 'control' is not null
      and j.spec #>> '{control,audit}' = (select spec #>> '{control,audit}' from jobs where id = %(id)s)
      and not exists (select from jobs where parent_job = j.id)
order by j.number

-- name: finished_etag
select count(*) || '-' || coalesce(bit_xor(hashtextextended(j.id, 0)), 0) as etag
from jobs j join runs r on r.id = j.id
where j.protocol_id = %(protocol_id)s and r.state = 'finished'
      and (j.tenant = %(tenant)s or j.published and %(with_published)s)

-- name: latest_jobs
select id from jobs where tenant = %(tenant)s and revision = %(revision)s and spec -> 'control' is null
order by number desc limit 5

-- name: jobs_of_suite
select id from runs where group_id = %(id)s

-- name: find_request
select id, request_hash from jobs where tenant = %(tenant)s and request_id = %(request_id)s

-- name: add_job
insert into jobs (id, tenant, request_id, request_hash, benchmark, revision, protocol_id, spec, protocol,
                  warnings, overrides, parent_job, copy_failures, benchmark_tenant, baseline_tenant,
                  hidden, official, published)
values (%(id)s, %(tenant)s, nullif(%(request_id)s, ''), %(request_hash)s, %(benchmark)s, %(revision)s,
        %(protocol_id)s, %(spec)s, %(protocol)s, %(warnings)s::text[], %(overrides)s, %(parent_job)s,
        %(copy_failures)s, %(benchmark_tenant)s, %(baseline_tenant)s, %(hidden)s, %(official)s, %(published)s)

-- name: set_spec
update jobs set spec = %(spec)s, warnings = %(warnings)s::text[] where id = %(id)s

-- name: advance
update jobs set planned = %(now)s, plan_token = %(token)s where id = %(id)s and planned = %(before)s

-- name: set_label
insert into labels (tenant, name, job_id) values (%(tenant)s, %(name)s, %(job_id)s)
on conflict (tenant, name) do update set job_id = excluded.job_id

-- name: remove_label
delete from labels where tenant = %(tenant)s and name = %(name)s and job_id = %(job_id)s

-- name: open_answer_set
insert into answer_sets (tenant, id) values (%(tenant)s, %(id)s)
on conflict (tenant, id) do update set id = excluded.id
returning closed

-- name: close_answer_set
update answer_sets set closed = true where tenant = %(tenant)s and id = %(id)s returning summary

-- name: summarise_answer_set
update answer_sets set summary = %(summary)s where tenant = %(tenant)s and id = %(id)s

-- name: add_answers
insert into given_answers (tenant, answer_set, item_id, sample, answer)
select %(tenant)s, %(id)s, item_id, sample, answer
from jsonb_to_recordset(%(answers)s) as given(item_id text, sample int, answer jsonb)
on conflict do nothing

-- name: differing_answer
select given.item_id from jsonb_to_recordset(%(answers)s) as given(item_id text, sample int, answer jsonb)
where given.answer is distinct from (
    select answer from given_answers
    where tenant = %(tenant)s and answer_set = %(id)s and item_id = given.item_id and sample = given.sample)
limit 1

-- name: measure_answer_set
select count(distinct item_id)::int as items, max(sample) + 1 as samples
from given_answers where tenant = %(tenant)s and answer_set = %(id)s

-- name: read_answers
select found.answer from unnest(%(item_ids)s::text[]) as wanted(id), lateral (
    select answer from given_answers
    where tenant = %(tenant)s and answer_set = %(id)s and item_id = wanted.id offset 0
) as found

-- name: family
with recursive family as (
    select id, parent_job from jobs where id = %(id)s
    union
    select j.id, j.parent_job from family f, lateral (
        select id, parent_job from jobs where id = f.parent_job
        union all
        select id, parent_job from jobs where parent_job = f.id
    ) as j
)
select id from family join jobs using (id) order by number

-- name: ties
-- What would be lost or broken if each of these jobs were deleted.
select j.id, j.published, r.state, (select id from suites where id = r.group_id) as suite,
       array(select name from labels where job_id = j.id order by name) as labels,
       array(
           select id from draws where tenant = j.tenant and j.id in (job_id, draw ->> 'against')
           union select id from calibrations where job_id = j.id
       ) as draws,
       array(
           select u.id from jobs u join runs using (id)
           where runs.state <> 'finished' and not exists (select from jobs where parent_job = u.id)
                 and (u.tenant = j.tenant or runs.state = 'running')
                 and j.id in (u.spec #>> '{model,answers,job}', u.spec #>> '{baseline,answers,job}',
                              u.spec #>> '{gate,against,job}', u.spec #>> '{baseline,answers,baseline_of}')
       ) as users
from jobs j join runs r using (id) where j.id = any(%(ids)s)

-- name: clear_parents
update jobs set parent_job = null where id = any(%(ids)s) and parent_job is not null

-- name: set_parent
update jobs set parent_job = %(parent)s where id = %(id)s

-- name: set_published
update jobs set published = %(published)s where id = any(%(ids)s)

-- name: add_webhook
insert into webhooks (job_id, url, key_id, credentials, due_time)
values (%(id)s, %(url)s, %(key_id)s, %(credentials)s, now())

-- name: copy_webhook
insert into webhooks (job_id, url, key_id, credentials, due_time)
select %(id)s, url, key_id, credentials, now() from webhooks where job_id = %(parent)s

-- name: rearm_webhook
update webhooks set due_time = now(), attempts = 0 where job_id = %(id)s

-- name: due_webhooks
select job_id from webhooks where due_time <= now()

-- name: claim_webhooks
update webhooks set due_time = now() + make_interval(secs => %(seconds)s), attempts = attempts + 1
where job_id = any(%(ids)s::text[]) and due_time <= now()
returning *

-- name: settle_webhook
update webhooks set due_time = now() + make_interval(secs => %(pause)s::int), status = %(status)s
where job_id = %(id)s and due_time = %(claimed)s

-- name: put_flag
insert into flags (id, tenant, job, item_id, sample, rubric_id, reason)
values (%(id)s, %(tenant)s, %(job)s, %(item_id)s, %(sample)s, %(rubric_id)s, %(reason)s)
on conflict (job, item_id, sample, rubric_id) do update set reason = excluded.reason, resolution = ''
returning *

-- name: list_flags
with recursive earlier as (
    select id, parent_job from jobs where id = %(job)s
    union all
    select j.id, j.parent_job from earlier e join jobs j on j.id = e.parent_job
)
select f.* from flags f
where number < %(before)s and %(tenant)s in ('', tenant) and (resolution = '' or not %(only_open)s)
      and (%(job)s = '' or f.job in (select id from earlier))
      and (%(with_hidden)s or not (select hidden from jobs where id = f.job))
order by number desc limit %(limit)s

-- name: resolve_flag
update flags set resolution = %(resolution)s where id = %(id)s returning *

-- name: close_flag
update flags set resolution = %(resolution)s
where job = %(job)s and item_id = %(item_id)s and sample = %(sample)s and rubric_id = %(rubric_id)s
