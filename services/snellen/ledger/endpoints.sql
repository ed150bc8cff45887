-- name: add
insert into endpoints (tenant, url, model) values (%(tenant)s, %(url)s, %(model)s)
on conflict do nothing

-- name: find
select id from endpoints
where name is null and tenant = %(tenant)s and md5(url) = md5(%(url)s) and md5(model) = md5(%(model)s)

-- name: lock_name
select pg_advisory_xact_lock(hashtext('endpoint ' || %(name)s))

-- name: retire_if_other
update endpoints set retired = true
where name = %(name)s and not retired and (url, model, hosted) <> (%(url)s, %(model)s, %(hosted)s)

-- name: put_named
insert into endpoints (tenant, name, url, model, hosted, settings, key_id, credentials)
values (%(tenant)s, %(name)s, %(url)s, %(model)s, %(hosted)s, %(settings)s, %(key_id)s, %(credentials)s)
on conflict (name) where name is not null and not retired do update
set settings = excluded.settings, key_id = excluded.key_id, credentials = excluded.credentials,
    version = endpoints.version + 1

-- name: access
select settings, key_id, credentials from endpoints where id = %(id)s

-- name: list_named
select e.id, e.tenant, e.name, e.hosted, e.settings,
       (select count(*) from workers w where w.endpoint_id = e.id and w.expire_time > now()) as live_workers
from endpoints e
where e.name is not null and not e.retired and e.name >= %(first)s
order by e.name
limit %(limit)s
