#include "config/settings.h"

static const Setting DOCTOR_SETTINGS[] = {
    {"idle_transaction", read_duration, offsetof(DoctorLimits, idle_transaction_us), "1s", .min = MILLISECOND,
     .max = DAY, .doc = "How long a transaction may idle after it has enqueued."},
    {"old_snapshot", read_duration, offsetof(DoctorLimits, old_snapshot_us), "10m", .min = MILLISECOND, .max = 30 * DAY,
     .doc = "How long any transaction may stay open."},
    {"stale_prepared", read_duration, offsetof(DoctorLimits, stale_prepared_us), "1m", .min = MILLISECOND,
     .max = 30 * DAY, .doc = "How long a transaction may stay prepared."},
    {"late_archival", read_duration, offsetof(DoctorLimits, late_archival_us), "1h", .min = MILLISECOND,
     .max = 30 * DAY, .doc = "How long a message may stay past its retention."},
    {"unsent_alert", read_duration, offsetof(DoctorLimits, unsent_alert_us), "5m", .min = MILLISECOND, .max = 30 * DAY,
     .doc = "How long an alert may wait for a channel."},
    {0},
};
const Section DOCTOR_SECTION = {DOCTOR_SETTINGS};

static bool finish_reconcile(Reader *reader, const Node *node, void *target)
{
    ReconcileConfig *reconcile = target;
    if (!default_database(reader, node, "database", "the one that has the rows", &reconcile->database))
        return false;
    int64_t unseen_us = reconcile->grace_us + (reconcile->every_us == NEVER ? 0 : reconcile->every_us);
    return reconcile->window_us > unseen_us ||
           reader_fail(reader, node,
                       "some rows would never be looked at\n"
                       "hint: make \"window\" longer than \"grace\" and \"every\" together");
}

static const char *const MATCHES[] = {"msg_key", "idempotency_key", NULL};

static const Setting RECONCILE_SETTINGS[] = {
    {"database", read_database_name, offsetof(ReconcileConfig, database),
     .doc = "The one of `databases` that has the rows and their messages. It may be left out when there is only one."},
    {"query", read_lines, offsetof(ReconcileConfig, query), .required = true,
     .doc = "A SELECT of one column: the key of each row written from `:since` to `:until`."},
    {"topics", read_topics, offsetof(ReconcileConfig, topics), .required = true,
     .doc = "Patterns of the topics that count as a row's message."},
    {"match", read_choice, offsetof(ReconcileConfig, match), "msg_key", .choices = MATCHES,
     .doc = "The column of the message that holds the row's key."},
    {"window", read_duration, offsetof(ReconcileConfig, window_us), "1h", .min = SECOND, .max = 3650 * DAY,
     .doc = "How long ago `:since` is, unless retention has deleted messages of that age."},
    {"grace", read_duration, offsetof(ReconcileConfig, grace_us), "1m", .max = DAY, .doc = "How long ago `:until` is."},
    {"every", read_duration, offsetof(ReconcileConfig, every_us), "5m", .min = 100 * MILLISECOND, .max = NEVER,
     .doc = "How often each running instance looks. With `never`, only `doctor` does."},
    {"timeout", read_duration, offsetof(ReconcileConfig, timeout_us), "10s", .min = 100 * MILLISECOND, .max = HOUR,
     .doc = "How long the query and the search for its messages may take together."},
    {"max_rows", read_integer, offsetof(ReconcileConfig, max_rows), "50000", .min = 1, .max = 1000000,
     .doc = "The most rows that one look covers."},
    {0},
};
const Section RECONCILE_SECTION = {RECONCILE_SETTINGS, sizeof(ReconcileConfig), finish_reconcile};
