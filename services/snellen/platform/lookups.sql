-- name: job
select j.id, j.hidden, r.state = 'finished' as finished,
       concat_ws(' ', j.spec #>> '{model,name}', j.spec ->> 'model_version') as model
from jobs j join runs r on r.id = j.id
where j.tenant = %(tenant)s and j.id = coalesce(
    (select job_id from labels where tenant = %(tenant)s and name = %(reference)s), %(reference)s)

-- name: finished_jobs
select j.id from jobs j join runs r on r.id = j.id join revisions v on v.tenant = j.tenant and v.id = j.revision
where j.tenant = %(tenant)s and j.benchmark_tenant = %(tenant)s and j.benchmark = %(benchmark)s
      and j.revision = %(revision)s and r.state = 'finished'
      and coalesce(j.spec ->> 'prompt', '') = coalesce(v.summary #>> '{recipe,prompt}', '')
      and j.spec -> 'control' is null and not exists (select from jobs where parent_job = j.id)
order by j.number desc limit %(limit)s

-- name: report_is_complete
select coalesce((report ->> 'complete')::boolean, false) as complete from reports where job_id = %(job_id)s

-- name: outcome_of_job
select jsonb_build_object(
    'complete', report -> 'complete', 'scores', report -> 'scores',
    'partial', report -> 'partial', 'protocol', report -> 'protocol',
    'gate', (report -> 'gate') - '{worse_items,worse_rubrics,worse_domains}'::text[]) as report
from reports where job_id = %(job_id)s

-- name: voted_battles
select v.id, b.questions[1] as question, b.image, b.fingerprint, v.category, v.domain,
       coalesce((select excluded from voters where id = v.voter), false) as voter_is_excluded
from votes v join battles b on b.id = v.battle
order by v.number desc limit %(limit)s

-- name: unconverted_images
select sha256, media_type from pictures
where tenant = %(tenant)s and sha256 = any(%(hashes)s::text[]) and data is null

-- name: battle_picture
select media_type, picture as data from battles where image = %(image)s limit 1

-- name: jobs_on_benchmark
select count(*)::int as count, (count(*) filter (where tenant <> %(tenant)s))::int as of_others
from jobs where benchmark_tenant = %(tenant)s and benchmark = %(benchmark)s

-- name: settings_that_name_endpoint
select 'it is the default judge of ' || name as use from benchmarks where default_judge = %(name)s
union all
select 'it is the default baseline of ' || name from benchmarks where default_baseline = 'endpoint:' || %(name)s
union all
select 'it plays in the arena as ' || name from contenders
where model ->> 'endpoint' = %(name)s and admitted and owner_agreed
union all
select 'it labels the arena''s battles' from arena where settings ->> 'labeller' = %(name)s
limit 10
