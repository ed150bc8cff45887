-- The arena service.

create table arena (
    only_row boolean primary key default true check (only_row),
    settings jsonb not null default '{}',
    version bigint not null default 0,  -- of all that the ratings depend on
    labelling text,  -- the run that is labelling battles
    label_time timestamptz not null default now()  -- none starts before this
);
insert into arena default values;

create table contenders (
    name text primary key,
    model jsonb not null,  -- with the name of the model that its owner agreed to
    aliases text[] not null,
    owner text not null references tenants,
    admitted boolean not null,
    owner_agreed boolean not null
);

create table pairings (
    first text not null,
    second text not null,
    battles int not null,
    primary key (first, second)
);

create table voters (
    id text primary key,
    excluded boolean not null default false,
    message_clock timestamptz not null default now()
);

create table battles (
    id text primary key,
    voter text not null references voters,
    request_id text,
    model_a text not null references contenders,
    model_b text not null references contenders,
    named boolean not null,
    sampling jsonb not null,
    questions text[] not null,
    image text not null,  -- the picture's hash
    fingerprint bytea not null,
    media_type text not null,
    picture bytea not null,
    create_time timestamptz not null default now(),
    unique (voter, request_id)
);
create index battles_by_image on battles (image);
alter table battles alter picture set storage external;

create table battle_answers (
    battle text not null references battles on delete cascade,
    turn int not null,
    side text not null,
    text text not null default '',
    state text not null default 'writing',
    attempt int not null default 1,
    expire_time timestamptz not null,  -- it has failed if it is still being written then
    primary key (battle, turn, side)
);

create table votes (
    id text primary key,
    number bigint generated always as identity unique,
    battle text unique references battles on delete cascade,  -- null if it was imported
    source text not null,
    voter text not null,
    model_a text not null,
    model_b text not null,
    winner text not null,
    reason text not null,
    left_out text not null,
    category text not null,
    domain text not null,
    question_id text not null,
    style_a int[] not null,
    style_b int[] not null,
    labelled boolean not null,
    sampled boolean not null default false,
    create_time timestamptz not null
);
create index votes_by_voter on votes (voter);
create index votes_to_label on votes (number) where not labelled;
create index votes_sampled on votes (id) where sampled;

create table blind_votes (
    battle text not null references battles on delete cascade,
    is_judge boolean not null,
    voter text not null,
    voter_name text not null,
    winner text,  -- null where a judge gave no verdict
    primary key (battle, is_judge, voter)
);
