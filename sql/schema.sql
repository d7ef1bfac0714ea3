-- The relay's own tables. Their times are microseconds since 1970 in UTC, on the database's clock.

CREATE TABLE IF NOT EXISTS outbox_schema (
    version INTEGER NOT NULL PRIMARY KEY,
    installation BIGINT NOT NULL -- random; part of every message id
){table_options};

CREATE TABLE IF NOT EXISTS outbox_route (
    route_id INTEGER NOT NULL PRIMARY KEY, -- from 1, never used again; elsewhere 0 means "no route"
    name {name} NOT NULL,
    former_name {name}, -- what instances with an older config call it
    first_name {name}, -- what inboxes know it by; NULL until it has a sql sink
    repeats_to BIGINT NOT NULL DEFAULT 0, -- the head of the log when it was last rewound
    shards INTEGER NOT NULL,
    paused SMALLINT NOT NULL DEFAULT 0,
    dropped SMALLINT NOT NULL DEFAULT 0
){table_options};

-- A route's topic patterns, one a line, for the messages with after_seq < seq <= last_seq.
CREATE TABLE IF NOT EXISTS outbox_filter (
    filter_id INTEGER NOT NULL PRIMARY KEY,
    route_id INTEGER NOT NULL,
    after_seq BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    patterns {text} NOT NULL
){table_options};

-- Which filters take which topic, for outbox_status. Every topic seen has a row with filter_id 0.
CREATE TABLE IF NOT EXISTS outbox_topic (
    topic {topic} NOT NULL,
    filter_id INTEGER NOT NULL,
    PRIMARY KEY (topic, filter_id)
){table_options};

-- Running relays. All of an instance's leases last until its expires_at.
CREATE TABLE IF NOT EXISTS outbox_instance (
    instance_id BIGINT NOT NULL PRIMARY KEY,
    name {text} NOT NULL, -- host and process
    routes {text} NOT NULL, -- the names in its config, one a line
    leaving SMALLINT NOT NULL,
    started_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
){table_options};

-- One row for each shard of a route, one for the sequencer (route_id -1) and one for the archiver (-2).
CREATE TABLE IF NOT EXISTS outbox_lease (
    route_id INTEGER NOT NULL,
    shard INTEGER NOT NULL,
    owner_id BIGINT NOT NULL DEFAULT 0, -- an instance_id, or 0
    token BIGINT NOT NULL DEFAULT 0, -- rises with every change of owner
    position_seq BIGINT NOT NULL DEFAULT 0, -- a shard's position; the head of the log; the last seq archived
    version BIGINT NOT NULL DEFAULT 0, -- counts a shard's checkpoints; for the sequencer, changes to routes
    wakes BIGINT NOT NULL DEFAULT 0, -- rises when a command has made a shard's rows due
    throttled_by {text}, -- while the route is throttled, the cause
    PRIMARY KEY (route_id, shard)
){table_options};

CREATE TABLE IF NOT EXISTS outbox_log (
    seq {seq} NOT NULL PRIMARY KEY, -- dense; logged_at never falls as it rises
    {message_definition}
){table_options};
CREATE INDEX IF NOT EXISTS outbox_log_key ON outbox_log {key_index};

CREATE TABLE IF NOT EXISTS outbox_archive (
    seq {seq} NOT NULL PRIMARY KEY,
    {message_definition}
){table_options};
CREATE INDEX IF NOT EXISTS outbox_archive_key ON outbox_archive {key_index};

-- In place of an index on id: the log or the archive has an entry with this id / 1024 and this seq / 1024.
CREATE TABLE IF NOT EXISTS outbox_block (
    id_block BIGINT NOT NULL,
    seq_block BIGINT NOT NULL,
    PRIMARY KEY (id_block, seq_block)
){table_options};
CREATE INDEX IF NOT EXISTS outbox_block_age ON outbox_block (seq_block);

-- Messages that a route could not deliver in passing: failed, delayed, slow, or behind another of their key.
CREATE TABLE IF NOT EXISTS outbox_retry (
    route_id INTEGER NOT NULL,
    seq BIGINT NOT NULL,
    key_hash BIGINT NOT NULL, -- modulo the route's shards, it gives the shard
    holds SMALLINT NOT NULL, -- 1 if later messages of the key wait for it
    due_at BIGINT, -- NULL while it waits for an earlier message of its key
    replayed_at BIGINT NOT NULL DEFAULT 0, -- expire_after starts again from here
    {attempts_definition},
    {message_definition},
    PRIMARY KEY (route_id, seq)
){table_options};
CREATE INDEX IF NOT EXISTS outbox_retry_due ON outbox_retry (route_id, due_at, seq){where_due};
CREATE INDEX IF NOT EXISTS outbox_retry_queue ON outbox_retry {queue_index};
CREATE INDEX IF NOT EXISTS outbox_retry_id ON outbox_retry (id);
CREATE INDEX IF NOT EXISTS outbox_retry_key ON outbox_retry {key_index};

CREATE TABLE IF NOT EXISTS outbox_dead (
    route_id INTEGER NOT NULL,
    seq BIGINT NOT NULL,
    key_hash BIGINT NOT NULL,
    holds SMALLINT NOT NULL,
    died_at BIGINT NOT NULL,
    {attempts_definition},
    {message_definition},{dead_definition}
    PRIMARY KEY (route_id, seq)
){table_options};
CREATE INDEX IF NOT EXISTS outbox_dead_age ON outbox_dead (died_at);
CREATE INDEX IF NOT EXISTS outbox_dead_queue ON outbox_dead {queue_index};
CREATE INDEX IF NOT EXISTS outbox_dead_id ON outbox_dead (id);
CREATE INDEX IF NOT EXISTS outbox_dead_key ON outbox_dead {key_index};
CREATE INDEX IF NOT EXISTS outbox_dead_filter ON outbox_dead (route_id, seq, died_at, {dead_cause}, {dead_topic}, last_error){where_indexed};
CREATE INDEX IF NOT EXISTS outbox_dead_cause ON outbox_dead ({dead_cause}, route_id, {dead_topic}, died_at, holds, last_error){where_indexed};
{payload_storage}
-- How rows of outbox_retry and outbox_dead ended, and what became of erased messages.
CREATE TABLE IF NOT EXISTS outbox_history (
    route_id INTEGER NOT NULL,
    seq BIGINT NOT NULL,
    id BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    ended_at BIGINT NOT NULL,
    discarded SMALLINT NOT NULL, -- 0 if it was delivered
    {attempts_definition},
    topic {text} NOT NULL,
    msg_key {text},
    PRIMARY KEY (route_id, seq)
){table_options};
CREATE INDEX IF NOT EXISTS outbox_history_id ON outbox_history (id);
CREATE INDEX IF NOT EXISTS outbox_history_key ON outbox_history {key_index};

-- Dead letters that outbox_alert has not counted yet, written in the transaction that made them (G7).
CREATE TABLE IF NOT EXISTS outbox_alert_event (
    event_id {serial},
    route_id INTEGER NOT NULL,
    cause {text} NOT NULL,
    dead_count BIGINT NOT NULL,
    created_at BIGINT NOT NULL
){table_options};

-- One row. Whoever changes outbox_alert or adds notices raises it first, so that instances take turns.
CREATE TABLE IF NOT EXISTS outbox_alert_version (
    version BIGINT NOT NULL PRIMARY KEY
){table_options};

-- What is wrong, or was within the last hour. The columns are those of Alert in store/alerts.h.
CREATE TABLE IF NOT EXISTS outbox_alert (
    alert_id BIGINT NOT NULL PRIMARY KEY,
    kind SMALLINT NOT NULL,
    route_id INTEGER NOT NULL,
    route {text} NOT NULL,
    cause {text} NOT NULL,
    firing SMALLINT NOT NULL,
    started_at BIGINT NOT NULL,
    told_at BIGINT NOT NULL,
    clear_at BIGINT NOT NULL,
    tellings BIGINT NOT NULL,
    episodes BIGINT NOT NULL,
    untold BIGINT NOT NULL,
    total BIGINT NOT NULL
){table_options};

-- The channels in any instance's config, and which instance is sending to each.
CREATE TABLE IF NOT EXISTS outbox_alert_channel (
    name {name} NOT NULL PRIMARY KEY,
    seen_at BIGINT NOT NULL,
    owner_id BIGINT NOT NULL DEFAULT 0,
    claimed_until BIGINT NOT NULL DEFAULT 0
){table_options};

-- What a channel has yet to acknowledge.
CREATE TABLE IF NOT EXISTS outbox_alert_notice (
    notice_id {serial},
    channel {name} NOT NULL,
    kind SMALLINT NOT NULL,
    route {text} NOT NULL,
    cause {text} NOT NULL,
    firing SMALLINT NOT NULL,
    started_at BIGINT NOT NULL,
    told_at BIGINT NOT NULL,
    dead_count BIGINT NOT NULL,
    total BIGINT NOT NULL
){table_options};
CREATE INDEX IF NOT EXISTS outbox_alert_notice_channel ON outbox_alert_notice (channel, notice_id);

-- The messages that have taken effect in this database, each written in the transaction of its effect (G8).
-- It has no index on the time: that would slow every insert, and retention walks the primary key.
CREATE TABLE IF NOT EXISTS outbox_inbox (
    consumer {consumer} NOT NULL,
    idempotency_key {inbox_key} NOT NULL, -- not hashed, so that rising keys go to the end of the index
    payload_hash {digest} NOT NULL, -- SHA-256 of the payload
    received_at {seq} NOT NULL DEFAULT ({default_now}),
    PRIMARY KEY (consumer, idempotency_key),
    CONSTRAINT outbox_inbox_sizes CHECK ({consumer_bytes} BETWEEN 1 AND 255
        AND {inbox_key_bytes} BETWEEN 1 AND 2400 AND length(payload_hash) = 32)
){clustered_table_options};

-- The consumer as which each route with a sql sink writes to this database's inbox.
CREATE TABLE IF NOT EXISTS outbox_inbox_consumer (
    installation BIGINT NOT NULL, -- of the route's source database
    first_name {name} NOT NULL, -- as in outbox_route there
    route {name} NOT NULL, -- its latest name
    consumer {name} NOT NULL,
    PRIMARY KEY (installation, first_name)
){table_options};

-- Rows to lock, so that batches which would deadlock take turns.
CREATE TABLE IF NOT EXISTS outbox_inbox_turn (
    name {name} NOT NULL PRIMARY KEY
){table_options};

-- One row: where retention's walk through the inbox has come to.
CREATE TABLE IF NOT EXISTS outbox_inbox_walk (
    one INTEGER NOT NULL PRIMARY KEY,
    started_at BIGINT NOT NULL DEFAULT 0,
    consumer {consumer}, -- NULL between walks
    idempotency_key {inbox_key},
    forgotten_to BIGINT NOT NULL DEFAULT 0 -- the latest received_at that it has ever deleted
){table_options};

-- Half messages (G9). A decision clears the content: if it confirms, that has moved to outbox_message.
CREATE TABLE IF NOT EXISTS outbox_half (
    state_at BIGINT NOT NULL, -- while reserved, when the next check is due; else since when it is in this state
    reserved_at BIGINT, -- NULL if a cancel came first
    fingerprint BIGINT NOT NULL, -- tells a repeated reserve from another with the same id
    deliver_at BIGINT, -- NULL for none
    checks INTEGER NOT NULL DEFAULT 0, -- that brought no verdict
    state SMALLINT NOT NULL, -- 0 unanswered after all its checks, 1 reserved, 2 confirmed, 3 cancelled
    decided_by SMALLINT NOT NULL, -- 0 nobody, 1 the caller, 2 a check, 3 an operator
    id {name} NOT NULL PRIMARY KEY,
    checker {name} NOT NULL, -- the check's name, and after a slash its database if it has one; empty once decided
    last_error {text},
    topic {text},
    msg_key {text},
    idempotency_key {text},
    headers {long_text},
    payload {long_text},
    payload_bytes {long_binary}
){table_options};
CREATE INDEX IF NOT EXISTS outbox_half_queue ON outbox_half (state, checker, state_at);

-- How the business transactions of half messages ended. One writes 'commit' first of all; a check writes 'rollback'.
CREATE TABLE IF NOT EXISTS outbox_decision (
    id {name} NOT NULL PRIMARY KEY,
    outcome {text} NOT NULL,
    decided_at {seq} NOT NULL DEFAULT ({default_now}),
    CONSTRAINT outbox_decision_outcome CHECK (outcome IN ('commit', 'rollback'))
){clustered_table_options};
CREATE INDEX IF NOT EXISTS outbox_decision_age ON outbox_decision (decided_at);

-- The log of two-phase transactions (G10). A row is here before any branch prepares, and its state is set once.
CREATE TABLE IF NOT EXISTS outbox_transaction (
    id {name} NOT NULL PRIMARY KEY, -- the caller's
    attempt BIGINT NOT NULL, -- random; part of the names of its branches
    name {name} NOT NULL,
    request_hash {digest} NOT NULL, -- SHA-256 of the name and the params
    participants {text} NOT NULL, -- one a line, in the order of the branches' numbers
    state SMALLINT NOT NULL DEFAULT 0, -- 0 undecided, 1 committed, 2 aborted
    reason {text}, -- for the abort
    created_at BIGINT NOT NULL DEFAULT ({default_now}),
    due_after BIGINT NOT NULL, -- the age from which any instance may recover it
    finished_at BIGINT NOT NULL DEFAULT 0, -- 0 until every branch has ended; -1 if an operator gave up on that
    last_error {text}
){table_options};
CREATE INDEX IF NOT EXISTS outbox_transaction_finished ON outbox_transaction (finished_at);

-- Before its position a route has delivered whatever it has no other row for.
{create_view} outbox_status AS
SELECT {message_id} AS message_id, {route_name} AS route, m.topic, m.msg_key, m.status, m.retry_count,
    {next_attempt_at} AS next_attempt_at, m.last_error
FROM (
    SELECT route_id, id, created_at, topic, {key} AS msg_key,
        CASE WHEN retry_count > 0 THEN 'FAIL' ELSE 'INIT' END AS status, retry_count, due_at, last_error
    FROM outbox_retry
    UNION ALL
    SELECT route_id, id, created_at, topic, {key}, 'DEAD', retry_count, NULL, last_error FROM outbox_dead
    UNION ALL
    SELECT route_id, id, created_at, topic, {key},
        CASE WHEN discarded = 1 THEN 'DISCARDED' ELSE 'SUCCESS' END AS status, retry_count, NULL, last_error
    FROM outbox_history
    UNION ALL
    SELECT f.route_id, l.id, l.created_at, l.topic, l.msg_key,
        CASE WHEN l.seq <= p.position_seq THEN 'SUCCESS' ELSE 'INIT' END AS status, 0, NULL, NULL
    FROM (
        SELECT seq, id, created_at, topic, {key} AS msg_key FROM outbox_log
        UNION ALL
        SELECT seq, id, created_at, topic, {key} FROM outbox_archive
    ) l
    JOIN outbox_topic t ON t.topic = l.topic
    JOIN outbox_filter f ON f.filter_id = t.filter_id AND l.seq > f.after_seq AND l.seq <= f.last_seq
    JOIN (SELECT route_id, MIN(position_seq) AS position_seq FROM outbox_lease GROUP BY route_id) p
        ON p.route_id = f.route_id
    WHERE NOT EXISTS (SELECT 1 FROM outbox_retry x WHERE x.route_id = f.route_id AND x.seq = l.seq)
        AND NOT EXISTS (SELECT 1 FROM outbox_dead x WHERE x.route_id = f.route_id AND x.seq = l.seq)
        AND NOT EXISTS (SELECT 1 FROM outbox_history x WHERE x.route_id = f.route_id AND x.seq = l.seq)
    UNION ALL
    -- Not sequenced yet, so its routes are not known yet.
    -- Without an alias here, MySQL cannot restore a dump of this view.
    SELECT 0, id, {intake_created_at} AS created_at, topic, {key}, 'INIT', 0, NULL, NULL FROM outbox_message
) m
CROSS JOIN outbox_schema s
LEFT JOIN outbox_route r ON r.route_id = m.route_id
-- A route drop that was interrupted leaves rows behind.
WHERE COALESCE(r.dropped, 0) = 0;

INSERT INTO outbox_lease (route_id, shard)
SELECT duty.route_id, 0 FROM (SELECT -1 AS route_id UNION ALL SELECT -2) duty
WHERE NOT EXISTS (SELECT 1 FROM outbox_lease l WHERE l.route_id = duty.route_id);

INSERT INTO outbox_alert_version (version)
SELECT 0 FROM (SELECT 1 AS one) once WHERE NOT EXISTS (SELECT 1 FROM outbox_alert_version);

INSERT INTO outbox_inbox_walk (one)
SELECT 1 FROM (SELECT 1 AS one) once WHERE NOT EXISTS (SELECT 1 FROM outbox_inbox_walk);

-- Last, so that a version is only ever seen on a whole schema.
INSERT INTO outbox_schema (version, installation)
SELECT 1, {random_60_bits} FROM (SELECT 1 AS one) once WHERE NOT EXISTS (SELECT 1 FROM outbox_schema);
