-- name: find_suite
select * from suites where tenant = %(tenant)s and id = %(id)s

-- name: list_suites
select id, number from suites where tenant = %(tenant)s and number < %(before)s
order by number desc limit %(limit)s

-- name: latest_jobs
with recursive continued as (
    select place, name, job_id, 0 as generation from suite_jobs where suite_id = %(id)s
    union all
    select c.place, c.name, j.id, c.generation + 1 from continued c join jobs j on j.parent_job = c.job_id
)
select distinct on (place) c.name, c.job_id, s.weight, s.reference
from continued c join suite_jobs s using (place) where s.suite_id = %(id)s
order by place, generation desc

-- name: find_request
select id, request_hash from suites where tenant = %(tenant)s and request_id = %(request_id)s

-- name: add_suite
insert into suites (id, tenant, request_id, request_hash, max_cost, overall_tolerance)
values (%(id)s, %(tenant)s, nullif(%(request_id)s, ''), %(request_hash)s, %(max_cost)s, %(overall_tolerance)s)

-- name: add_job
insert into suite_jobs (suite_id, place, name, job_id, weight, reference)
values (%(id)s, %(place)s, %(name)s, %(job_id)s, %(weight)s, %(reference)s)

-- name: set_max_cost
update suites set max_cost = %(max_cost)s where id = %(id)s
