-- name: add
insert into participants (run_id, role, endpoint_id, queue, model, options, adaptations, key_id, credentials)
values (%(run_id)s, %(role)s, %(endpoint_id)s, %(queue)s, %(model)s, %(options)s, %(adaptations)s::text[],
        %(key_id)s, %(credentials)s)

-- name: of_run
select * from participants where run_id = %(run_id)s order by id

-- name: with_tenant
select p.*, r.tenant, (
    select max((x.data #>> '{reply,usage,tokens}')::float8)
    from calls c, lateral (select data from results where call_id = c.id and outcome = 'answered' limit 1) as x
    where p.replies > 1 and p.role <> 'judge'  -- or there is nothing to look for
          and c.run_id = p.run_id and c.participant_id = p.id and c.kind = 'answer' and c.state = 'done'
) as longest_answer
from participants p join runs r on r.id = p.run_id where p.id = %(id)s

-- name: update
with needed as (
    update runs set options = array(select distinct unnest(options || %(needed)s::text[])) where id = %(run_id)s
)
update participants set model = %(model)s, key_id = %(key_id)s, credentials = %(credentials)s, version = version + 1
where run_id = %(run_id)s and role = %(role)s
