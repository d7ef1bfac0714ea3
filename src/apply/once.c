#include "apply/once.h"

#include <string.h>

#include "apply/error.h"
#include "db/script.h"
#include "store/inbox_retention.h"

static bool fail_conflict(GError **error)
{
    return apply_fail(error, APPLY_ERROR_CONFLICT,
                      "inbox conflict: its idempotency key has already taken effect with another payload");
}

static int compare_keys(Bytes a, Bytes b)
{
    int order = memcmp(a.data, b.data, MIN(a.length, b.length));
    return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

/* By key, and then in the order of the messages. */
static int compare_entries(const void *left, const void *right)
{
    const InboxEntry *a = *(const InboxEntry *const *)left;
    const InboxEntry *b = *(const InboxEntry *const *)right;
    int order = compare_keys(a->key, b->key);
    return order != 0 ? order : (a > b) - (a < b);
}

static int compare_key_to_entry(const void *key, const void *entry)
{
    return compare_keys(*(const Bytes *)key, (*(const InboxEntry *const *)entry)->key);
}

/* The first entry of each key, sorted, so that two transactions with the same keys cannot deadlock on them. */
static bool list_distinct(const Application *application, GPtrArray *claims, GError **error)
{
    for (size_t i = 0; i < application->count; i++)
        g_ptr_array_add(claims, (void *)&application->entries[i]);
    g_ptr_array_sort(claims, compare_entries);
    for (guint i = claims->len; i-- > 1;) {
        const InboxEntry *earlier = claims->pdata[i - 1];
        const InboxEntry *later = claims->pdata[i];
        if (compare_keys(earlier->key, later->key) != 0)
            continue;
        if (memcmp(earlier->payload_hash, later->payload_hash, INBOX_HASH_BYTES) != 0)
            return fail_conflict(error);
        g_ptr_array_remove_index(claims, i);
    }
    return true;
}

static bool drop_known(Db *db, const char *consumer, GPtrArray *claims, GError **error)
{
    g_autoptr(DbRows) known = inbox_look_up(db, consumer, claims, error);
    for (size_t row = 0; known != NULL && row < db_rows_count(known); row++) {
        Bytes key = db_rows_bytes(known, row, INBOX_KEY);
        void **found = bsearch(&key, claims->pdata, claims->len, sizeof(void *), compare_key_to_entry);
        Bytes stored = db_rows_bytes(known, row, INBOX_PAYLOAD_HASH);
        if (found == NULL || stored.length != INBOX_HASH_BYTES ||
            memcmp(stored.data, ((const InboxEntry *)*found)->payload_hash, INBOX_HASH_BYTES) != 0)
            return fail_conflict(error);
        g_ptr_array_remove_index(claims, (guint)(found - claims->pdata));
    }
    return known != NULL;
}

/* Retention goes on while a rewound route catches up. Asked after the claim, this sees the deletion that allowed it. */
static bool refuse_forgotten(Db *db, const Application *application, const GPtrArray *claims, GError **error)
{
    int64_t oldest_us = NEVER;
    for (guint i = 0; i < claims->len; i++) {
        const Message *message = application->messages[(const InboxEntry *)claims->pdata[i] - application->entries];
        if (message->seq <= application->repeats_to)
            oldest_us = MIN(oldest_us, message->logged_at_us);
    }
    int64_t forgotten_to_us = 0;
    if (oldest_us != NEVER && !inbox_forgotten_to(db, &forgotten_to_us, error))
        return false;
    return oldest_us > forgotten_to_us ||
           apply_fail(error, APPLY_ERROR_FORGOTTEN,
                      "inbox expired: it was rewound, and retention.inbox may have deleted the record of its effect");
}

static bool run_claimed(Db *db, const Application *application, const GPtrArray *claims, GError **error)
{
    g_autofree const Message **fresh = g_new0(const Message *, application->count);
    for (guint i = 0; i < claims->len; i++) {
        ptrdiff_t index = (const InboxEntry *)claims->pdata[i] - application->entries;
        fresh[index] = application->messages[index];
    }
    size_t count = 0;
    for (size_t i = 0; i < application->count; i++) {
        if (fresh[i] != NULL)
            fresh[count++] = fresh[i];
    }
    return program_run(application->program, db, fresh, count, error);
}

static bool claim_and_run(Db *db, void *data, GError **error)
{
    Application *application = data;
    const char *consumer = application->consumer;
    g_autoptr(GPtrArray) claims = g_ptr_array_sized_new((guint)application->count);
    if (!list_distinct(application, claims, error))
        return false;
    size_t distinct = claims->len;
    if (application->expect_duplicates && !drop_known(db, consumer, claims, error))
        return false;
    application->duplicates = distinct - claims->len;
    if (claims->len == 0)
        return true;
    if (!inbox_claim(db, consumer, claims, error) || !refuse_forgotten(db, application, claims, error))
        return false;

    /* Only now, so that one batch can claim while another runs its statements. */
    application->stage = STAGE_TURN;
    if ((application->turn != TURN_NONE && !inbox_take_turn(db, consumer, error)) ||
        (application->turn == TURN_OF_ALL && !inbox_take_turn(db, INBOX_TURN_OF_ALL, error)))
        return false;
    application->stage = STAGE_STATEMENTS;
    if (!run_claimed(db, application, claims, error))
        return false;
    application->stage = STAGE_COMMIT;
    return true;
}

bool apply_once(Db *db, Application *application, GError **error)
{
    application->stage = STAGE_INBOX;
    application->duplicates = 0;
    GError *failure = NULL;
    if (db_transact_once(db, claim_and_run, application, &failure))
        return true;
    if (application->stage == STAGE_STATEMENTS && g_error_matches(failure, DB_ERROR, DB_ERROR_UNAVAILABLE))
        db_abandon_script(db);
    g_propagate_error(error, failure);
    return false;
}
