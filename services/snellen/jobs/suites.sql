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
