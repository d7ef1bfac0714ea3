-- The file must be in WAL mode. `outboxd init` sets that; otherwise run, once and outside a transaction:
--   PRAGMA journal_mode = WAL

-- Applications insert here. Only the relay deletes. AUTOINCREMENT keeps an emptied table from using ids again.
CREATE TABLE IF NOT EXISTS outbox_message (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')),
    deliver_at DATETIME,
    topic TEXT NOT NULL,
    msg_key TEXT,
    idempotency_key TEXT,
    headers TEXT,
    payload TEXT,
    payload_bytes BLOB
);
