-- name: find_build
select b.*, exists (
    select from benchmarks where tenant = b.tenant and name = b.benchmark and visibility = 'hidden'
) as hidden, (select summary -> 'recipe' from revisions where tenant = b.tenant and id = b.source_revision) as recipe
from builds b where id = %(id)s and tenant = %(tenant)s

-- name: list_builds
select b.*, exists (
    select from benchmarks where tenant = b.tenant and name = b.benchmark and visibility = 'hidden'
) as hidden
from builds b where tenant = %(tenant)s and number < %(before)s
order by number desc limit %(limit)s

-- name: find_request
select id, request_hash from builds where tenant = %(tenant)s and request_id = %(request_id)s

-- name: add_build
insert into builds (id, tenant, role, request_id, request_hash, benchmark, source_revision, spec, warnings)
values (%(id)s, %(tenant)s, %(role)s, nullif(%(request_id)s, ''), %(request_hash)s, %(benchmark)s,
        %(source_revision)s, %(spec)s, %(warnings)s::text[])

-- name: set_spec
update builds set spec = %(spec)s where id = %(id)s

-- name: set_review
update builds set review = %(review)s where id = %(id)s

-- name: set_published
update builds set published = %(published)s::text[], control_scores = %(control_scores)s where id = %(id)s

-- name: take_positions
update builds set positions = positions + %(count)s where id = %(id)s returning positions - %(count)s as first

-- name: save_drafts
insert into drafts (build_id, position, item_id, draft, calls_at, state, step, decided, rubrics,
                    dropped_rubrics, model_labelled)
select %(id)s, * from jsonb_to_recordset(%(drafts)s) as given(
    position int, item_id text, draft jsonb, calls_at int, state text, step text, decided boolean, rubrics int,
    dropped_rubrics int, model_labelled boolean)
on conflict (build_id, position) do update
set draft = excluded.draft, calls_at = excluded.calls_at, state = excluded.state, step = excluded.step,
    decided = excluded.decided, rubrics = excluded.rubrics, dropped_rubrics = excluded.dropped_rubrics,
    model_labelled = excluded.model_labelled

-- name: list_drafts
select draft from drafts
where build_id = %(id)s and position >= %(start)s and not (%(undecided)s and decided)
      and (%(waiting_at)s = '' or state = 'waiting' and step = %(waiting_at)s)
order by position limit %(limit)s

-- name: working_drafts
select position, draft, calls_at from drafts
where build_id = %(id)s and position >= %(start)s and state = 'working' order by position limit %(limit)s

-- name: find_drafts
select draft from drafts
where build_id = %(id)s and item_id = any(%(item_ids)s::text[]) and state = 'waiting' and step = %(step)s

-- name: count_drafts
select state, step, count(*)::int as drafts, count(*) filter (where decided)::int as decided,
       sum(rubrics)::int as rubrics, sum(dropped_rubrics)::int as dropped_rubrics,
       bool_or(model_labelled) as model_labelled,
       count(*) filter (where state = 'waiting' and draft ? 'doubts')::int as doubted
from drafts where build_id = %(id)s group by state, step

-- name: reopen_drafts
update drafts set state = 'working', draft = draft - 'reason' || '{"state": "DRAFT_STATE_WORKING"}'
where build_id = %(id)s and state in ('failed', 'working')
returning calls_at

-- name: draft_summaries
select position, item_id, in_review, in_review and not decided as undecided, state = 'ready' as ready,
       state in ('dropped', 'failed') as dropped, dropped_rubrics > 0 as dropped_rubrics,
       draft ?| array['notes', 'doubts'] as noted,
       coalesce(draft #>> '{item,domain}', '') as domain,
       case when %(with_texts)s then array(
           select found #>> '{}' from unnest(array[
               '$.reason', '$.notes[*]', '$.doubts[*]', '$.item.instruction', '$.item.reference_answers.*',
               '$.item.rubrics[*].text', '$.dropped_rubrics[*].rubric.text', '$.dropped_rubrics[*].reason',
               '$.review.reviewer', '$.review.caption', '$.review.rubrics[*].text'
           ]::jsonpath[]) as path, jsonb_path_query(draft, path) as found
       ) else '{}' end as texts
from drafts, lateral (select state = 'waiting' and step = %(review)s as in_review) as waits
where build_id = %(id)s and position >= %(start)s
      and (in_review or not %(in_review)s) and (in_review and not decided or not %(undecided)s)
order by position

-- name: drafts_at
select draft from drafts where build_id = %(id)s and position = any(%(positions)s::int[]) order by position

-- name: draft_in_review
select draft from drafts
where build_id = %(id)s and position = %(start)s and state = 'waiting' and step = %(step)s

-- name: next_free_draft
-- From `start` on, and then from the beginning.
select draft from drafts where build_id = %(id)s and position = (
    select position from drafts d
    where build_id = %(id)s and state = 'waiting' and step = %(step)s and not decided and not exists (
        select from open_drafts o where o.build_id = %(id)s and o.position = d.position and expire_time > now())
    order by position < %(start)s, position limit 1
)

-- name: other_holders
select reviewer from open_drafts
where build_id = %(id)s and position = %(position)s and holder <> %(holder)s and expire_time > now()
order by reviewer

-- name: open_draft
insert into open_drafts (build_id, holder, reviewer, position, expire_time)
values (%(id)s, %(holder)s, %(reviewer)s, %(position)s, now() + make_interval(secs => %(seconds)s))
on conflict (build_id, holder) do update
set reviewer = excluded.reviewer, position = excluded.position, expire_time = excluded.expire_time

-- name: close_draft
delete from open_drafts where build_id = %(id)s and holder = %(holder)s

-- name: close_drafts
delete from open_drafts where build_id = %(id)s

-- name: curated_parts
-- Whether each of these battles is hidden, if a shared benchmark has it already.
select i.id, bool_and(b.visibility = 'hidden') as hidden
from items i join benchmarks b on b.tenant = i.tenant and i.revision = any(b.revisions)
where i.tenant = %(tenant)s and i.id = any(%(ids)s::text[]) and b.visibility <> 'private'
group by i.id
