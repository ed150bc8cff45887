-- The rubrics service.

create table builds (
    id text primary key references runs on delete cascade,
    number bigint generated always as identity unique,
    tenant text not null references tenants,
    role text not null,  -- of the key that began it, whose rights it publishes with
    request_id text,
    request_hash text not null,
    benchmark text not null,
    source_revision text not null,
    spec jsonb not null,
    warnings text[] not null,
    review text not null default '',  -- the step that it is paused for
    positions int not null default 0,  -- how many of the ledger's it has used
    published text[] not null default '{}',
    unique (tenant, request_id)
);
create index builds_by_tenant on builds (tenant, number);
create index builds_by_source on builds (source_revision);

create table drafts (
    build_id text not null references builds on delete cascade,
    position int not null,
    item_id text not null,
    draft jsonb not null,
    calls_at int,  -- the ledger's position of its step's calls; null until they are planned
    -- Copies from `draft`, to count and filter by.
    state text not null,
    step text not null,
    decided boolean not null,
    rubrics int not null,
    dropped_rubrics int not null,
    model_labelled boolean not null,
    primary key (build_id, position),
    unique (build_id, item_id)
);
