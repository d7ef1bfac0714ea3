-- Applications insert here. Only the relay deletes.
-- DATETIME has no zone and TIMESTAMP ends in 2038, so deliver_at_us fixes the instant in the inserting session's zone.
-- Later dates are read 28 years (10227 days) earlier, where the calendar and its clock changes are the same.
CREATE TABLE IF NOT EXISTS outbox_message (
    id BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
    created_at DATETIME(6) NOT NULL DEFAULT (UTC_TIMESTAMP(6)),
    deliver_at DATETIME(6),
    topic TEXT NOT NULL,
    msg_key TEXT,
    idempotency_key TEXT,
    headers LONGTEXT,
    payload LONGTEXT,
    payload_bytes LONGBLOB,
    deliver_at_us BIGINT DEFAULT (1000000 * (
        UNIX_TIMESTAMP(deliver_at - INTERVAL (GREATEST(YEAR(deliver_at), 2010) - 2010) DIV 28 * 10227 DAY)
        + (GREATEST(YEAR(deliver_at), 2010) - 2010) DIV 28 * 10227 * 86400)) INVISIBLE
){table_options};
