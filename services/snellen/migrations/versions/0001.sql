-- The gateway.

create table tenants (
    name text primary key,
    quotas jsonb not null default '{}',
    create_time timestamptz not null default now()
);
insert into tenants (name) values ('default');

create table keys (
    id text primary key,
    tenant text not null references tenants,
    role text not null,
    name text not null,
    secret_hash bytea not null unique,
    request_id text,
    create_time timestamptz not null default now(),
    revoke_time timestamptz
);

create table audit_events (
    number bigint generated always as identity primary key,
    create_time timestamptz not null default now(),
    tenant text not null,
    key_id text not null,
    key_name text not null,
    method text not null,
    subject text not null,
    outcome text not null
);
create index audit_events_by_tenant on audit_events (tenant, number);

-- Shared, so that a quota is booked in the same transaction as the work. It outlives deleted jobs.
create table bookings (
    tenant text not null references tenants,
    day date not null,
    quota text not null,
    amount bigint not null,
    primary key (tenant, day, quota)
);

-- The rubrics service.

create table images (
    tenant text not null references tenants,
    sha256 text not null,
    data bytea not null,
    create_time timestamptz not null default now(),
    primary key (tenant, sha256)
);

create table pictures (
    tenant text not null,
    sha256 text not null,
    page int not null,
    media_type text not null,
    data bytea,  -- null where the image is sent as it is
    primary key (tenant, sha256, page),
    foreign key (tenant, sha256) references images on delete cascade
);

-- Images are compressed already.
alter table images alter data set storage external;
alter table pictures alter data set storage external;

create table imports (
    id text primary key,
    tenant text not null references tenants,
    benchmark text not null,
    request_id text,
    revision text,  -- set by the commit
    create_time timestamptz not null default now(),
    unique (tenant, request_id)
);

create table import_items (
    import_id text not null references imports on delete cascade,
    position int not null,
    item_id text not null,
    item jsonb not null,
    item_hash bytea not null,
    primary key (import_id, position)
);

create table revisions (
    tenant text not null references tenants,
    id text not null,
    summary jsonb not null,
    create_time timestamptz not null default now(),
    primary key (tenant, id)
);

create table items (
    tenant text not null,
    revision text not null,
    position int not null,
    id text not null,
    item jsonb not null,
    primary key (tenant, revision, position),
    unique (id, revision, tenant),
    foreign key (tenant, revision) references revisions on delete cascade
);

create table revision_images (
    tenant text not null,
    revision text not null,
    sha256 text not null,
    primary key (tenant, sha256, revision),
    foreign key (tenant, revision) references revisions on delete cascade,
    foreign key (tenant, sha256) references images
);

create table benchmarks (
    tenant text not null references tenants,
    name text not null,
    revisions text[] not null,  -- the one imported last comes first
    default_judge text not null default '',
    baseline_job text not null default '',
    default_baseline text not null default '',
    visibility text not null default 'private',
    create_time timestamptz not null default now(),
    primary key (tenant, name)
);
create unique index benchmarks_shared on benchmarks (name) where visibility <> 'private';

-- The ledger.

create table endpoints (
    id bigint generated always as identity primary key,
    tenant text not null references tenants,
    url text not null,
    model text not null,
    -- The next six are for named endpoints.
    name text,
    retired boolean not null default false,  -- its name has moved on to another model
    hosted boolean not null default false,
    settings jsonb,
    key_id text,
    credentials bytea,
    version int not null default 0,
    -- Pacing, with times in seconds since the epoch.
    throttled_slots int not null default 0,
    throttle_end float8 not null default 0,
    pause_end float8 not null default 0,
    request_clock float8 not null default 0,
    token_clock float8 not null default 0
);
create unique index endpoints_by_address on endpoints (tenant, md5(url), md5(model)) where name is null;
create unique index endpoints_by_name on endpoints (name) where name is not null and not retired;

create table workers (
    id text primary key,
    host text not null,
    queues text[] not null,  -- those that it hears from now
    endpoint_id bigint references endpoints,  -- the model that it hosts, while that is healthy
    expire_time timestamptz not null  -- the end of all its leases
);

create table runs (
    id text primary key,
    tenant text not null references tenants,
    owner text,  -- the queue to wake when its calls drain; a run with none just finishes
    host text not null,  -- the embedded stack that works on it; empty when served
    state text not null default 'running',
    cause text not null default '',
    detail text not null default '',
    horizon int,  -- no call at or past this position is made
    max_cost float8,
    create_time timestamptz not null default now(),
    end_time timestamptz
);
create index runs_running on runs (id) where state = 'running';
create index runs_unowned on runs (create_time) where owner is null;

-- A run's use of one model.
create table lanes (
    id bigint generated always as identity primary key,
    run_id text not null references runs on delete cascade,
    role text not null,
    endpoint_id bigint references endpoints,  -- null for given answers
    queue text not null,
    model jsonb not null,
    options jsonb not null,
    key_id text,
    credentials bytea,
    version int not null default 0,
    adaptations text[] not null default '{}',
    requests int not null default 0,
    replies int not null default 0,
    replies_without_usage int not null default 0,
    unreadable int not null default 0,
    prompt_tokens bigint not null default 0,
    completion_tokens bigint not null default 0,
    cost float8 not null default 0,
    stall_time timestamptz,
    stall_detail text not null default '',
    unique (run_id, role)
) with (fillfactor = 50);

create table stages (
    run_id text not null references runs on delete cascade,
    name text not null,
    total int not null default 0,
    done int not null default 0,
    failed int not null default 0,
    primary key (run_id, name)
) with (fillfactor = 50);

-- What the calls at one position are about. Apart, so that the rows that change stay narrow.
create table inputs (
    run_id text not null references runs on delete cascade,
    position int not null,
    item_id text not null,
    input jsonb not null,
    primary key (run_id, position)
);
create index inputs_by_item on inputs (item_id, run_id);

create table calls (
    id bigint generated by default as identity primary key,
    run_id text not null references runs on delete cascade,
    lane_id bigint not null,
    endpoint_id bigint,
    stage text not null,
    kind text not null,
    position int not null,
    sample int not null,
    variant int not null,
    needs bigint[] not null,  -- calls at the same position
    waiting int not null,  -- how many of those are unfinished
    state text not null,
    ready_time timestamptz,
    worker_id text,
    standby boolean not null default false,  -- leased, but not yet known to hold a slot
    attempts int not null default 0,
    unreadable int not null default 0,
    crashes int not null default 0
);
create index calls_by_position on calls (run_id, position);
create index calls_ready on calls (lane_id, position, id) where state = 'ready';
create index calls_suspect on calls (lane_id, id) where crashes >= 2 and state in ('ready', 'leased');
create index calls_leased on calls (endpoint_id, lane_id, id) where state = 'leased';

create table results (
    call_id bigint primary key references calls on delete cascade,
    outcome text not null,
    text text not null,
    data jsonb,
    cause text not null,
    detail text not null,
    origin text not null,  -- empty if this call asked the model
    seconds float8,
    cache_key text
);
create index results_by_cache_key on results (cache_key) where cache_key is not null;

-- The jobs service.

create table jobs (
    id text primary key references runs on delete cascade,
    number bigint generated always as identity unique,
    tenant text not null references tenants,
    request_id text,
    request_hash text not null,
    benchmark text not null,
    benchmark_tenant text not null,
    baseline_tenant text not null,  -- whose job its baseline's answers may be from
    hidden boolean not null,
    official boolean not null,
    published boolean not null,
    revision text not null,
    protocol_id text not null,
    spec jsonb not null,
    protocol jsonb not null,
    warnings text[] not null,
    overrides jsonb not null,
    parent_job text unique references jobs on delete cascade,
    copy_failures boolean not null,  -- an override keeps its parent's failures; a retry redoes them
    planned int not null default 0,
    plan_token text not null default '',
    unique (tenant, request_id)
);
create index jobs_by_tenant on jobs (tenant, number);

create table webhooks (
    job_id text primary key references jobs on delete cascade,
    url text not null,
    key_id text not null,
    credentials bytea not null,
    due_time timestamptz,  -- null once the job's end has been told, or given up on
    attempts int not null default 0,
    status text not null default ''
);
create index webhooks_due on webhooks (due_time) where due_time is not null;

create table flags (
    id text primary key,
    number bigint generated always as identity unique,
    tenant text not null references tenants,
    job text not null references jobs on delete cascade,
    item_id text not null,
    sample int not null,
    rubric_id text not null,
    reason text not null,
    resolution text not null default '',
    create_time timestamptz not null default now(),
    unique (job, item_id, sample, rubric_id)
);

create table labels (
    tenant text not null references tenants,
    name text not null,
    job_id text not null references jobs on delete cascade,
    primary key (tenant, name)
);
create index labels_by_job on labels (job_id);

create table answer_sets (
    tenant text not null references tenants,
    id text not null,
    closed boolean not null default false,
    create_time timestamptz not null default now(),
    primary key (tenant, id)
);

create table given_answers (
    tenant text not null,
    answer_set text not null,
    item_id text not null,
    sample int not null,
    answer jsonb not null,
    primary key (tenant, answer_set, item_id, sample),
    foreign key (tenant, answer_set) references answer_sets on delete cascade
);

-- The scoring service.

create table reports (
    job_id text primary key references runs on delete cascade,
    tenant text not null references tenants,
    report jsonb not null,
    drawn int not null,  -- it covers the positions below this
    ranked boolean not null,
    item_scores bytea not null  -- a little-endian float64 per item in order of id, NaN where unscored
);
