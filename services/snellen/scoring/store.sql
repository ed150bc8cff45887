-- name: add_report
insert into reports (job_id, tenant, report, drawn, ranked, item_scores, headline_terms)
values (%(job_id)s, %(tenant)s, %(report)s, %(drawn)s, %(ranked)s, %(item_scores)b, %(headline_terms)b)

-- name: get_report
select report, drawn from reports where job_id = %(job_id)s

-- name: get_drawn
select drawn from reports where job_id = %(job_id)s

-- name: get_ranked_protocols
select job_id, report -> 'protocol' as protocol from reports where job_id = any(%(ids)s) and ranked

-- name: get_ranked
select job_id, item_scores, headline_terms,
       (select jsonb_object_agg(name, report -> name) from unnest(%(fields)s::text[]) as name
        where report ? name) as summary
from reports where job_id = any(%(ids)s) and ranked

-- name: get_standing
select standings ? %(job_id)s as known, standings -> %(job_id)s as standing from standings
where tenant = %(tenant)s and protocol_id = %(protocol_id)s and jobs_etag = %(jobs_etag)s

-- name: put_standings
insert into standings (tenant, protocol_id, jobs_etag, standings)
values (%(tenant)s, %(protocol_id)s, %(jobs_etag)s, %(standings)s)
on conflict (tenant, protocol_id) do update set jobs_etag = excluded.jobs_etag,
    standings = case when standings.jobs_etag = excluded.jobs_etag then standings.standings else '{}' end
                || excluded.standings

-- name: latest_controls
-- The latest complete report of each control, for each protocol and baseline.
select distinct on (report #>> '{protocol,id}', report #>> '{pairwise,baseline}', report #>> '{spec,control,name}')
       (select jsonb_object_agg(name, report -> name) from unnest(%(fields)s::text[]) as name
        where report ? name) as summary
from reports
where report #> '{spec,control}' is not null and tenant = any(%(tenants)s::text[])
      and report #>> '{protocol,revision}' = any(%(revisions)s::text[]) and report -> 'complete' = 'true'
order by report #>> '{protocol,id}', report #>> '{pairwise,baseline}', report #>> '{spec,control,name}',
         (report ->> 'create_time')::timestamptz desc

-- name: get_short_reports
select report - array['slices', 'domains', 'usage', 'notes', 'overrides'] as report
from reports where job_id = any(%(ids)s::text[]) and tenant = %(tenant)s

-- name: get_digests
select data from digests
where job_id = %(job_id)s and name = %(name)s and start = %(start)s and version = %(version)s

-- name: put_digests
-- The job may have been deleted since it was read.
insert into digests (job_id, name, start, version, data)
select job_id, %(name)s, %(start)s, %(version)s, %(data)b from reports where job_id = %(job_id)s for key share
on conflict (job_id, name, start) do update set version = excluded.version, data = excluded.data
