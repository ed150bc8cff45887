-- name: missing_images
select wanted.sha256 from unnest(%(hashes)s::text[]) with ordinality as wanted(sha256, place)
where not exists (select from images where tenant = %(tenant)s and sha256 = wanted.sha256 offset 0)
order by place

-- name: add_image
insert into images (tenant, sha256, data) values (%(tenant)s, %(sha256)s, %(data)b) on conflict do nothing

-- name: add_picture
insert into pictures (tenant, sha256, page, media_type, data)
values (%(tenant)s, %(sha256)s, %(page)s, %(media_type)s, %(data)b)

-- name: get_image
select data from images where tenant = %(tenant)s and sha256 = %(sha256)s

-- name: revision_owner
select tenant from benchmarks
where (tenant = %(tenant)s or visibility <> 'private') and not (%(is_vendor)s and visibility = 'hidden')
      and %(revision)s = any(revisions)
union all
select tenant from builds b
where source_revision = %(revision)s and tenant = %(tenant)s and not (%(is_vendor)s and exists (
    select from benchmarks where tenant = b.tenant and name = b.benchmark and visibility = 'hidden'))
limit 1

-- name: get_pictures
with found as (
    -- The bytes stay on disk until the last step, and their length is known without them.
    select wanted.place, wanted.sha256, p.*,
           sum(coalesce(length(p.data), 0)) over (order by wanted.place) as total
    from unnest(%(hashes)s::text[]) with ordinality as wanted(sha256, place)
    left join lateral (
        select page, media_type,
               coalesce(data, (select data from images where tenant = %(tenant)s and sha256 = wanted.sha256)) as data
        from pictures
        where tenant = %(tenant)s and sha256 = wanted.sha256 and exists (
            select from revision_images
            where tenant = %(tenant)s and sha256 = wanted.sha256 and revision = %(revision)s offset 0)
        offset 0
    ) as p on true
)
select place, sha256, media_type, data from found where place = 1 or total <= %(most)s order by place, page

-- name: get_original
select data from images
where tenant = %(tenant)s and sha256 = %(sha256)s and exists (
    select from revision_images where tenant = %(tenant)s and sha256 = %(sha256)s and revision = %(revision)s)

-- name: drop_old_imports
delete from imports where create_time < now() - interval '1 day'

-- name: create_import
insert into imports (id, tenant, benchmark, request_id)
values (%(id)s, %(tenant)s, %(benchmark)s, nullif(%(request_id)s, ''))
on conflict (tenant, request_id) do update set request_id = excluded.request_id
returning id, benchmark

-- name: lock_import
select benchmark, revision from imports where id = %(id)s and tenant = %(tenant)s for no key update

-- name: add_import_items
insert into import_items (import_id, position, item_id, item, item_hash)
select %(id)s, position, item ->> 'id', item, decode(hash, 'hex')
from jsonb_to_recordset(%(items)s) as given(position int, item jsonb, hash text)
on conflict (import_id, position) do update
set item_id = excluded.item_id, item = excluded.item, item_hash = excluded.item_hash

-- name: measure_import
select count(*)::int as count, max(position) as last,
       encode(sha256(%(before)s::bytea || string_agg(item_hash, '' order by position) || %(after)s::bytea), 'hex') as hash
from import_items where import_id = %(id)s

-- name: doubled_ids
select item_id, array_agg(position order by position) as positions from import_items
where import_id = %(id)s group by item_id having count(*) > 1 order by min(position) limit 10

-- name: summarise_import
with given as (select item from import_items where import_id = %(id)s)
select count(*)::int as item_count,
       coalesce(sum(jsonb_array_length(item -> 'rubrics')), 0)::int as rubric_count,
       bool_or(item @? '$.rubrics[*].origin.model_labelled') as model_labelled,
       (count(distinct item ->> 'images') + count(*) filter (where not item ? 'images'))::int as cluster_count,
       (select coalesce(jsonb_object_agg(domain, count), '{}') from (
            select item ->> 'domain' as domain, count(*) from given where item ? 'domain' group by 1
        ) as counted) as domains,
       (select coalesce(jsonb_object_agg(model, count), '{}') from (
            select model, count(*) from given, jsonb_object_keys(item -> 'reference_answers') as model group by 1
        ) as counted) as reference_answers,
       (select coalesce(jsonb_object_agg(kind, count), '{}') from (
            select lower(replace(item #>> '{known_answer,kind}', 'ANSWER_KIND_', '')) as kind, count(*)
            from given where item ? 'known_answer' group by 1
        ) as counted) as answer_kinds
from given

-- name: add_revision
insert into revisions (tenant, id, summary) values (%(tenant)s, %(revision)s, %(summary)s)
on conflict do nothing

-- name: fill_revision
with copied as (
    insert into items (tenant, revision, position, id, item)
    select %(tenant)s, %(revision)s, position, item_id, item from import_items where import_id = %(id)s
)
insert into revision_images (tenant, revision, sha256)
select distinct %(tenant)s, %(revision)s, sha256
from import_items, jsonb_array_elements_text(item -> 'images') as sha256 where import_id = %(id)s

-- name: close_import
with emptied as (delete from import_items where import_id = %(id)s),
closed as (update imports set revision = %(revision)s where id = %(id)s)
insert into benchmarks (tenant, name, revisions) values (%(tenant)s, %(name)s, array[%(revision)s])
on conflict (tenant, name) do update
set revisions = array_prepend(%(revision)s, array_remove(benchmarks.revisions, %(revision)s))

-- name: find_benchmark
select * from benchmarks where tenant = %(tenant)s and name = %(name)s
union all
select * from benchmarks where name = %(name)s and visibility <> 'private' and tenant <> %(tenant)s

-- name: list_benchmarks
select * from (
    select distinct on (name) *, (lower(name) <> lower(%(search)s))::int || name as place from benchmarks
    where (tenant = %(tenant)s or visibility <> 'private') and strpos(lower(name), lower(%(search)s)) > 0
    order by name, tenant <> %(tenant)s
) as found
where place >= %(first)s order by place limit %(limit)s

-- name: get_revision
select summary, create_time from revisions where tenant = %(tenant)s and id = %(revision)s

-- name: update_benchmark
update benchmarks
set default_judge = coalesce(%(default_judge)s, default_judge),
    baseline_job = coalesce(%(baseline_job)s, baseline_job),
    default_baseline = coalesce(%(default_baseline)s, default_baseline),
    visibility = coalesce(%(visibility)s, visibility),
    submission_budget = coalesce(
        %(submission_budget)s, submission_budget,
        case when %(visibility)s::text = 'hidden' then %(default_budget)s end)
where tenant = %(tenant)s and name = %(name)s

-- name: list_items
select position, item from items
where tenant = %(tenant)s and revision = %(revision)s and position > %(after)s
order by position limit %(limit)s

-- name: list_items_by_id
select found.* from unnest(%(ids)s::text[]) as wanted(id), lateral (
    select position, item from items
    where id = wanted.id and revision = %(revision)s and tenant = %(tenant)s limit 1
) as found
where found.position > %(after)s order by found.position limit %(limit)s

-- name: changed_items
-- An item's columns count only if they are part of its revision.
select id, b.item as before, a.item as after
from (
    select id, case when item ? 'columns_in_revision' then item else item - 'columns' end as item
    from items where tenant = %(before_tenant)s and revision = %(before)s and id > %(last)s
) as b full join (
    select id, case when item ? 'columns_in_revision' then item else item - 'columns' end as item
    from items where tenant = %(after_tenant)s and revision = %(after)s and id > %(last)s
) as a using (id)
where b.item is distinct from a.item order by id limit %(limit)s

-- name: delete_benchmark
delete from benchmarks where tenant = %(tenant)s and name = %(name)s returning revisions

-- name: unfinished_build
select b.id from builds b join runs r using (id)
where b.tenant = %(tenant)s and b.benchmark = %(name)s and r.state <> 'finished' limit 1

-- name: images_of
select array(
    select distinct sha256 from revision_images where tenant = %(tenant)s and revision = any(%(revisions)s)
) as hashes

-- name: delete_revisions
delete from revisions r
where tenant = %(tenant)s and id = any(%(revisions)s)
      and not exists (select from benchmarks where tenant = r.tenant and r.id = any(revisions))
      and not exists (select from builds where tenant = r.tenant and source_revision = r.id)

-- name: delete_images
delete from images i
where tenant = %(tenant)s and sha256 = any(%(hashes)s::text[])
      and not exists (select from revision_images where tenant = i.tenant and sha256 = i.sha256)
      and sha256 not in (
          select jsonb_array_elements_text(item -> 'images')
          from imports m join import_items on import_id = m.id where m.tenant = %(tenant)s
          union
          select jsonb_array_elements_text(draft #> '{item,images}')
          from builds b join drafts on build_id = b.id where b.tenant = %(tenant)s)
