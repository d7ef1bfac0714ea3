/*
 * A batch locks many rows in no useful order, so two that share rows are likely to deadlock.
 *
 * 1. Batches run side by side, but wait only a moment for a lock, so that a collision costs little.
 * 2. After a collision, a route's batches take turns at their statements for a while.
 * 3. After a deadlock in spite of that, the batches of all routes to the database do.
 * 4. A turn that is not had soon is done without, so a batch that hangs stops no other.
 */
#include "sink/sql/batch.h"

#include <openssl/evp.h>
#include <string.h>

#include "apply/error.h"
#include "sink/event.h"

#define HOPEFUL_LOCK_WAIT_US (50 * MILLISECOND)
/* Longer than PostgreSQL takes to look for a deadlock, which would otherwise pass for a busy row. */
#define LOCK_WAIT_US (2 * SECOND)
#define TAKING_TURNS_US MINUTE
#define MAX_PAUSE_US (20 * MILLISECOND)

static InboxEntry *entries_of(const Delivery *delivery, GStringChunk *keys)
{
    InboxEntry *entries = g_new(InboxEntry, delivery->count);
    g_autoptr(GString) key = g_string_new(NULL);
    EVP_MD *sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
    for (size_t i = 0; i < delivery->count; i++) {
        const Message *message = delivery->messages[i];
        event_append_idempotency_key(g_string_truncate(key, 0), message);
        entries[i].key = (Bytes){g_string_chunk_insert_len(keys, key->str, (gssize)key->len), key->len};
        if (!EVP_Digest(message->payload.data, message->payload.length, entries[i].payload_hash, NULL, sha256, NULL))
            g_error("OpenSSL cannot compute SHA-256");
    }
    EVP_MD_free(sha256);
    return entries;
}

static void conclude(Delivery *delivery, Outcome outcome, const char *cause, const GError *error)
{
    delivery->outcome = outcome;
    delivery->error = cause != NULL ? g_strdup_printf("%s: %s", cause, error->message) : g_strdup(error->message);
    g_strdelimit(delivery->error, "\n", ' ');
}

void sql_batch_refuse(const GError *error, Delivery *delivery)
{
    const char *cause = error->domain != DB_ERROR             ? "wrong config"
                        : error->code == DB_ERROR_UNAVAILABLE ? "database unavailable"
                        : error->code == DB_ERROR_CONFLICT    ? "database locked"
                        : error->code == DB_ERROR_REFUSED     ? "access refused"
                        : error->code == DB_ERROR_NO_TABLE    ? "no inbox"
                                                              : "inbox failed";
    conclude(delivery, OUTCOME_UNAVAILABLE, cause, error);
}

/* A rejected batch is halved, and only a message that fails alone is charged. */
static void judge(const Application *application, bool deadlocked, const GError *error, Delivery *delivery)
{
    bool shared = delivery->count > 1;
    if (error->domain == APPLY_ERROR) {
        conclude(delivery, OUTCOME_REJECTED, NULL, error);
        delivery->permanent = error->code != APPLY_ERROR_FIELD;
    } else if (shared && deadlocked) {
        conclude(delivery, OUTCOME_REJECTED, "deadlock", error);
    } else if (application->stage < STAGE_STATEMENTS) {
        sql_batch_refuse(error, delivery);
    } else if (error->code == DB_ERROR_UNAVAILABLE && application->stage == STAGE_COMMIT) {
        conclude(delivery, OUTCOME_UNKNOWN, "commit unanswered", error);
    } else if (error->code == DB_ERROR_UNAVAILABLE) {
        /* One message may have made it hang. If the database is gone, the halves find that out. */
        conclude(delivery, shared ? OUTCOME_REJECTED : OUTCOME_UNAVAILABLE, "statement unanswered", error);
    } else {
        conclude(delivery, OUTCOME_REJECTED,
                 error->code == DB_ERROR_ROW_COUNT  ? "wrong row count"
                 : error->code == DB_ERROR_CONFLICT ? "row locked"
                                                    : "statement failed",
                 error);
    }
}

/* Gets the next attempt ready, if one could end differently. */
static bool adapt(Application *application, bool deadlocked, const GError *error)
{
    if (g_error_matches(error, DB_ERROR, DB_ERROR_UNIQUE) && application->stage == STAGE_INBOX)
        return application->expect_duplicates = true;
    if (!g_error_matches(error, DB_ERROR, DB_ERROR_CONFLICT))
        return false;
    if (application->count == 1)
        return true;
    if (deadlocked)
        application->turn = TURN_OF_ALL;
    else if (application->stage == STAGE_TURN)
        application->turn = TURN_NONE;
    /* A batch does not go on waiting for one message's row. */
    return deadlocked || application->stage < STAGE_STATEMENTS;
}

static Turn first_turn(const SqlRoute *route, size_t count)
{
    if (count == 1)
        return TURN_NONE;
    if (target_is_contended(route->target))
        return TURN_OF_ALL;
    return g_get_monotonic_time() < route->takes_turns_until_us ? TURN_OF_CONSUMER : TURN_NONE;
}

static void attempt_until_settled(SqlRoute *route, Db *db, Application *application, Delivery *delivery)
{
    int64_t deadline_us = g_get_monotonic_time() + route->timeout_us;
    bool hopeful = application->count > 1 && application->turn == TURN_NONE;
    for (unsigned attempt = 0;; attempt++) {
        g_autoptr(GError) error = NULL;
        int64_t deadlocks = db_deadlock_count(db);
        db_limit_lock_wait(db, hopeful ? HOPEFUL_LOCK_WAIT_US : LOCK_WAIT_US);
        if (apply_once(db, application, &error)) {
            delivery->outcome = OUTCOME_ACKNOWLEDGED;
            return;
        }
        if (hopeful && g_error_matches(error, DB_ERROR, DB_ERROR_CONFLICT)) {
            hopeful = false;
            application->turn = TURN_OF_CONSUMER;
            route->takes_turns_until_us = g_get_monotonic_time() + TAKING_TURNS_US;
            continue;
        }
        bool deadlocked = db_deadlock_count(db) > deadlocks;
        if (deadlocked)
            target_note_deadlock(route->target);
        if (!adapt(application, deadlocked, error) || (attempt > 0 && g_get_monotonic_time() >= deadline_us)) {
            judge(application, deadlocked, error, delivery);
            return;
        }
        /* At random, so that the two sides of a deadlock do not meet again. */
        if (attempt > 0 || deadlocked)
            g_usleep((gulong)g_random_int_range(0, MAX_PAUSE_US));
    }
}

void sql_batch_apply(SqlRoute *route, Db *db, const char *consumer, Delivery *delivery)
{
    g_autoptr(GStringChunk) keys = g_string_chunk_new(4 * KIB);
    g_autofree InboxEntry *entries = entries_of(delivery, keys);
    Application application = {
        .program = route->program,
        .consumer = consumer,
        .messages = (const Message *const *)delivery->messages,
        .entries = entries,
        .count = delivery->count,
        .repeats_to = delivery->repeats_to,
        .turn = first_turn(route, delivery->count),
        .expect_duplicates = route->met_duplicates, /* they come in runs */
    };
    attempt_until_settled(route, db, &application, delivery);
    route->met_duplicates = application.duplicates > 0;
    db_limit_lock_wait(db, LOCK_WAIT_US);
}
