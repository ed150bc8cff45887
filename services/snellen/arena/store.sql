-- name: get_arena
select settings, version from arena where only_row

-- name: update_arena
update arena set settings = settings || %(settings)s, version = version + 1, label_time = now() where only_row

-- name: outdate_ratings
update arena set version = version + 1 where only_row

-- name: lock_arena
select labelling, label_time <= now() as due from arena where only_row for no key update

-- name: set_labelling
update arena set labelling = %(run)s, label_time = now() + make_interval(secs => %(pause)s) where only_row

-- name: list_contenders
select * from contenders order by name

-- name: put_contender
insert into contenders (name, model, aliases, owner, admitted, owner_agreed)
values (%(name)s, %(model)s, %(aliases)s::text[], %(owner)s, %(admitted)s, %(owner_agreed)s)
on conflict (name) do update
set model = excluded.model, aliases = excluded.aliases, owner = excluded.owner, admitted = excluded.admitted,
    owner_agreed = excluded.owner_agreed

-- name: list_pairings
select * from pairings

-- name: count_pairing
insert into pairings (first, second, battles) values (%(first)s, %(second)s, 1)
on conflict (first, second) do update set battles = pairings.battles + 1

-- name: lock_voter
-- A voter who comes back after a deletion goes on at the rate that was left.
insert into voters (id, message_clock)
values (%(voter)s, coalesce((select message_clock from deleted_voters where id_hash = %(voter_hash)s), now()))
on conflict (id) do update set id = excluded.id

-- name: book_message
update voters set message_clock = greatest(message_clock, now()) + interval '1 hour' / %(limit)s::int
where id = %(voter)s
returning extract(epoch from message_clock - now())::float8 - 3600 as wait

-- name: find_request
select id, image, questions[1] as question, named, model_a, model_b from battles
where voter = %(voter)s and request_id = %(request_id)s

-- name: add_battle
insert into battles (id, voter, request_id, model_a, model_b, named, sampling, questions, image, fingerprint,
                     media_type, picture, browser)
values (%(id)s, %(voter)s, nullif(%(request_id)s, ''), %(model_a)s, %(model_b)s, %(named)s, %(sampling)s, '{}',
        %(image)s, %(fingerprint)b, %(media_type)s, %(picture)b, nullif(%(browser)s, ''))

-- name: add_turn
with asked as (
    update battles set questions = questions || %(question)s::text where id = %(id)s
    returning cardinality(questions) - 1 as turn
)
insert into battle_answers (battle, turn, side, expire_time)
select %(id)s, turn, side, now() + make_interval(secs => %(seconds)s) from asked, unnest(array['a', 'b']) as side
returning battle, turn, side, attempt, text, state, outcome

-- name: stop_answers
update battle_answers set state = 'failed', attempt = attempt + 1 where battle = %(id)s and state = 'writing'

-- name: restart_answers
update battle_answers
set state = 'writing', text = '', outcome = 0, attempt = attempt + 1,
    expire_time = now() + make_interval(secs => %(seconds)s)
where battle = %(id)s and (state = 'failed' or state = 'writing' and expire_time < now())
returning battle, turn, side, attempt, text, state, outcome

-- name: save_answer
update battle_answers
set text = %(text)s, state = %(state)s, outcome = %(outcome)s,
    expire_time = now() + make_interval(secs => %(seconds)s)
where battle = %(battle)s and turn = %(turn)s and side = %(side)s and attempt = %(attempt)s

-- name: get_battle
select b.id, b.voter, b.browser, b.model_a, b.model_b, b.named, b.sampling, b.questions, b.image,
       v.winner, v.left_out, coalesce(v.sampled and not o.excluded, false) as sampled,
       (select jsonb_agg(jsonb_build_object(
            'turn', turn, 'side', side, 'text', text, 'outcome', outcome,
            'state', case when state = 'writing' and expire_time < now() then 'failed' else state end))
        from battle_answers where battle = b.id) as answers,
       array(select model ->> 'name' from contenders where name in (b.model_a, b.model_b)) as model_names,
       array(select unnest(aliases) from contenders where name in (b.model_a, b.model_b)) as aliases
from battles b left join votes v on v.battle = b.id left join voters o on o.id = v.voter
where b.id = %(id)s

-- name: get_picture
select media_type, picture as data from battles where image = %(image)s limit 1

-- name: add_votes
insert into votes (id, battle, source, voter, model_a, model_b, winner, reason, left_out, category, domain,
                   question_id, style_a, style_b, labelled, create_time)
select id, %(battle)s::text, %(source)s, coalesce(voter, ''), model_a, model_b, winner, coalesce(reason, ''),
       coalesce(left_out, ''), coalesce(category, ''), coalesce(domain, ''), coalesce(question_id, ''),
       coalesce(style_a, '{}'), coalesce(style_b, '{}'), %(battle)s::text is null, coalesce(create_time, now())
from jsonb_to_recordset(%(votes)s) as given(
    id text, voter text, model_a text, model_b text, winner text, reason text, left_out text, category text,
    domain text, question_id text, style_a int[], style_b int[], create_time timestamptz)
on conflict (id) do nothing

-- name: set_reason
update votes set reason = %(reason)s where id = %(id)s

-- name: add_voters
insert into voters (id) select unnest(%(voters)s::text[]) order by 1 on conflict do nothing

-- name: list_votes
-- A voter's rated votes are those whose ids hash lowest, so `capped` has the last that is within the cap.
with page as (
    select * from votes where number > %(after)s and not (%(only_battles)s and battle is null)
    order by number limit %(limit)s
), capped as materialized (
    select voter, (select md5(id) collate "C" from votes where voter = listed.voter and left_out = ''
                   order by 1 offset %(cap)s::int - 1 limit 1) as last
    from (select distinct voter from page where voter <> '') as listed
)
select v.id, v.number, v.voter, v.model_a, v.model_b, v.winner, v.reason, v.category, v.domain, v.question_id,
       v.style_a, v.style_b, v.create_time, b.questions[1] as question, b.image, b.fingerprint,
       case when (select excluded from voters where id = v.voter) then 'excluded_voter'
            when v.left_out = '' and md5(v.id) collate "C" > c.last then 'over_cap' else v.left_out end as left_out
from page v left join battles b on b.id = v.battle left join capped c on c.voter = v.voter
order by v.number

-- name: all_votes
select model_a, model_b, winner, voter, question_id, category, domain, style_a, style_b,
       case when o.excluded then 'excluded_voter' when left_out <> '' then left_out
            when voter <> '' and %(cap)s < row_number() over (
                partition by voter, left_out order by md5(v.id) collate "C") then 'over_cap'
            else '' end as left_out
from votes v left join voters o on o.id = v.voter

-- name: list_voters
select o.id, o.excluded, counted.* from voters o, lateral (
    select count(*)::int as votes,
           avg((winner = 'model_a')::int) filter (where winner like 'model%%')::float8 as side_a_share
    from votes where voter = o.id
) as counted
where o.id > %(after)s order by o.id limit %(limit)s

-- name: exclude_voter
update voters set excluded = %(excluded)s where id = %(voter)s

-- name: delete_import
delete from votes where source = %(source)s

-- name: voters_in_browser
select distinct voter from battles where browser = %(browser)s

-- name: delete_votes
delete from votes where id = any(array(
    select id from votes where voter = any(%(voters)s::text[])
    union select id from battles where browser = %(browser)s
))

-- name: delete_battles
delete from battles where id = any(array(
    select id from battles where voter = any(%(voters)s::text[])
    union select id from battles where browser = %(browser)s
))

-- name: delete_blind_votes
delete from blind_votes where (voter = any(%(voters)s::text[]) or browser = %(browser)s) and not is_judge

-- name: forget_voter
-- Deleting must lift neither an exclusion nor a rate limit. For the second, a hash of the id is enough.
with forgotten as (
    delete from voters
    where id = %(voter)s and not excluded and not exists (select from battles where voter = %(voter)s)
          and not exists (select from votes where voter = %(voter)s)
    returning message_clock
)
insert into deleted_voters (id_hash, message_clock)
select %(voter_hash)s, message_clock from forgotten where message_clock > now()
on conflict (id_hash) do update set message_clock = excluded.message_clock

-- name: sweep_deleted_voters
delete from deleted_voters where message_clock <= now()

-- name: to_label
select v.id, b.image, b.questions[1] as question from votes v join battles b on b.id = v.battle
where not v.labelled order by v.number limit %(limit)s

-- name: set_labels
update votes v set category = given.category, domain = given.domain, labelled = true
from jsonb_to_recordset(%(labels)s) as given(id text, category text, domain text) where v.id = given.id

-- name: relabel
update votes set labelled = false where battle is not null and category = '' and labelled

-- name: draw_sample
update votes set sampled = true where id = any(array(
    select v.id from votes v join voters o on o.id = v.voter
    where v.battle is not null and v.left_out = '' and not o.excluded and not v.sampled
    order by random() limit greatest(%(size)s - (
        select count(*) from votes join voters on voters.id = voter where sampled and not excluded), 0)
))

-- name: list_sample
-- What an expert or a judge has yet to vote on. Whatever was begun in one of an expert's browsers is their own.
with own_browsers as (
    select nullif(%(browser)s, '') as browser
    union select browser from battles where voter = %(voter)s
    union select browser from blind_votes where voter = %(voter)s
)
select v.id from votes v join battles b on b.id = v.battle join voters o on o.id = v.voter
where v.sampled and not o.excluded and v.voter <> %(voter)s
      and not exists (select from own_browsers where browser = b.browser)
      and not exists (
          select from blind_votes
          where battle = v.id and is_judge = %(is_judge)s and voter = %(voter)s and winner is not null)
order by md5(v.id || %(voter)s)

-- name: add_blind_vote
insert into blind_votes (battle, is_judge, voter, voter_name, browser, winner)
select id, %(is_judge)s, %(voter)s, %(voter_name)s, nullif(%(browser)s, ''), %(winner)s
from battles where id = %(battle)s
on conflict (battle, is_judge, voter) do update set winner = excluded.winner

-- name: list_blind_votes
select v.id, v.winner as original, b.is_judge, b.voter, b.voter_name, b.winner
from votes v join voters o on o.id = v.voter left join blind_votes b on b.battle = v.id
where v.sampled and not o.excluded
