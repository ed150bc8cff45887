-- name: add
insert into lanes (run_id, role, endpoint_id, queue, model, options, adaptations, key_id, credentials)
values (%(run_id)s, %(role)s, %(endpoint_id)s, %(queue)s, %(model)s, %(options)s, %(adaptations)s::text[],
        %(key_id)s, %(credentials)s)

-- name: of_run
select * from lanes where run_id = %(run_id)s order by id

-- name: with_endpoint
select l.*, r.tenant, e.settings, e.key_id as endpoint_key_id, e.credentials as endpoint_credentials
from lanes l join runs r on r.id = l.run_id join endpoints e on e.id = l.endpoint_id
where l.id = %(id)s

-- name: update
update lanes set model = %(model)s, key_id = %(key_id)s, credentials = %(credentials)s, version = version + 1
where run_id = %(run_id)s and role = %(role)s
