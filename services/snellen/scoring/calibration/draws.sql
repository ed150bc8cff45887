-- name: add_draw
insert into draws (id, job_id, tenant, identity, draw)
values (%(id)s, %(job_id)s, %(tenant)s, %(identity)s, %(draw)s)
on conflict (job_id, identity) do nothing

-- name: add_drawn_answers
insert into drawn_answers (draw_id, number, key, item_id, against, sample, questions)
select %(draw_id)s, number, key, item_id, against, sample, questions
from jsonb_to_recordset(%(answers)s)
    as given (number int, key text, item_id text, against boolean, sample int, questions int)

-- name: find_draw
select draw, tenant from draws where job_id = %(job_id)s and identity = %(identity)s

-- name: get_draw
select draw, tenant from draws where id = %(id)s

-- name: lock_draw
select from draws where id = %(id)s for no key update

-- name: list_draws
select number, draw from draws
where job_id = %(job_id)s and number < %(before)s order by number desc limit %(limit)s

-- name: drawn_answers
select number, key, item_id, against, sample, questions from drawn_answers
where draw_id = %(draw_id)s and number >= %(start)s order by number limit %(limit)s

-- name: labels
-- Labels belong to the job's answer, so every draw that holds the answer shares them.
select a.number, l.labeller, l.name, l.labels, l.finished, l.take_time,
       l.update_time > now() - %(lease)s::interval as recent
from drawn_answers a join answer_labels l on l.job_id = %(job_id)s and l.key = a.key
where a.draw_id = %(draw_id)s order by a.number, l.take_time

-- name: take
insert into answer_labels (job_id, key, labeller, name) values (%(job_id)s, %(key)s, %(labeller)s, %(name)s)
on conflict (job_id, key, labeller) do update set update_time = now()

-- name: put_labels
insert into answer_labels (job_id, key, labeller, name, labels, finished)
values (%(job_id)s, %(key)s, %(labeller)s, %(name)s, %(labels)s, %(finished)s)
on conflict (job_id, key, labeller) do update
set labels = excluded.labels, finished = excluded.finished, update_time = now()

-- name: settle
-- A null takes a question's settlement back.
insert into answer_labels (job_id, key, labeller, name, labels)
values (%(job_id)s, %(key)s, '', '', jsonb_strip_nulls(%(labels)s))
on conflict (job_id, key, labeller) do update
set labels = jsonb_strip_nulls(answer_labels.labels || %(labels)s), update_time = now()

-- name: add_calibration
-- One that is stored again becomes the newest.
insert into calibrations (id, job_id, calibration) values (%(id)s, %(job_id)s, %(calibration)s)
on conflict (id) do update set number = default
returning calibration

-- name: list_calibrations
select number, calibration - 'disagreements' as calibration from calibrations
where job_id = %(job_id)s and number < %(before)s order by number desc limit %(limit)s
