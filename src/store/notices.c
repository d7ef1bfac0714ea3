#include "store/notices.h"

#include "store/numbers.h"

#define SEEN_EVERY_US HOUR
#define FORGOTTEN_AFTER_US (7 * DAY)
#define NOTICES_AT_ONCE 1000

#define COLUMNS "kind, route, cause, firing, started_at, told_at, dead_count, total"
#define INSERT_NOTICES "INSERT INTO outbox_alert_notice (channel, " COLUMNS ")"

static const DbQuery CHANNELS = {"SELECT name, {now} - seen_at FROM outbox_alert_channel", .may_scan = true};
/* It matches nothing, but a server that is no longer the primary refuses it, and so the connection is replaced. */
static const DbQuery WRITABLE = {"SELECT 1 FROM outbox_alert_channel WHERE name = ''{for_update}"};
static const DbQuery SEE = {"UPDATE outbox_alert_channel SET seen_at = {now} WHERE name = $1"};
static const DbQuery JOIN = {"INSERT INTO outbox_alert_channel (name, seen_at) VALUES ($1, {now})"};
static const DbQuery CATCH_UP = {INSERT_NOTICES " SELECT $1, kind, route, cause, firing, started_at, told_at, total,"
                                                " total FROM outbox_alert WHERE firing = 1 ORDER BY alert_id"};
static const DbQuery FORGET = {"DELETE FROM outbox_alert_channel WHERE seen_at < {now} - $1", .may_scan = true};
static const DbQuery FORGET_NOTICES = {
    "DELETE FROM outbox_alert_notice WHERE channel NOT IN (SELECT name FROM outbox_alert_channel)", .may_scan = true};

static const DbQuery ADD = {INSERT_NOTICES " SELECT name, $1, $2, $3, $4, $5, $6, $7, $8 FROM outbox_alert_channel",
                            .may_scan = true};
static const DbQuery PEEK = {
    "SELECT (SELECT MAX(notice_id) FROM outbox_alert_notice WHERE channel = $1),"
    " (SELECT owner_id FROM outbox_alert_channel WHERE name = $1 AND owner_id <> $2 AND claimed_until > {now})"};
static const DbQuery CLAIM = {"UPDATE outbox_alert_channel SET owner_id = $2, claimed_until = {now} + $3"
                              " WHERE name = $1 AND (owner_id = $2 OR claimed_until <= {now})"};
static const DbQuery RELEASE = {"UPDATE outbox_alert_channel SET claimed_until = 0 WHERE name = $1 AND owner_id = $2"};
static const DbQuery LOAD = {"SELECT " COLUMNS ", notice_id FROM outbox_alert_notice WHERE channel = $1"
                             " ORDER BY notice_id LIMIT $2"};
static const DbQuery DELETE = {"DELETE FROM outbox_alert_notice WHERE notice_id $1"};

Notice *notice_new(const char *database, const Alert *alert, int64_t count)
{
    Notice *notice = g_new(Notice, 1);
    *notice = (Notice){
        .database = g_strdup(database),
        .kind = alert->kind,
        .route = g_strdup(alert->route),
        .cause = g_strdup(alert->cause),
        .firing = alert->state.firing,
        .started_at_us = alert->state.started_at_us,
        .told_at_us = alert->state.told_at_us,
        .count = count,
        .total = alert->state.total,
        .row_ids = numbers_new(),
    };
    return notice;
}

void notice_free(Notice *notice)
{
    g_free(notice->database);
    g_free(notice->route);
    g_free(notice->cause);
    g_free(notice->instance);
    g_array_unref(notice->row_ids);
    g_free(notice);
}

GPtrArray *notices_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)notice_free);
}

typedef struct {
    const GPtrArray *channels;
    int64_t forgotten_notices;
} Registration;

static bool write_channels(Db *db, void *data, GError **error)
{
    Registration *registration = data;
    if (!alerts_lock(db, error))
        return false;
    for (guint i = 0; i < registration->channels->len; i++) {
        const DbArg *name = DB_ARGS(db_text(((ChannelConfig *)registration->channels->pdata[i])->name));
        int64_t known = db_change(db, &SEE, name, error);
        if (known < 0 ||
            (known == 0 && (db_change(db, &JOIN, name, error) < 0 || db_change(db, &CATCH_UP, name, error) < 0)))
            return false;
    }
    int64_t forgotten = db_change(db, &FORGET, DB_ARGS(db_int(FORGOTTEN_AFTER_US)), error);
    registration->forgotten_notices = forgotten > 0 ? db_change(db, &FORGET_NOTICES, NULL, error) : forgotten;
    return registration->forgotten_notices >= 0;
}

bool notices_register_channels(Db *db, const GPtrArray *channels, GError **error)
{
    g_autoptr(DbRows) rows = db_change(db, &WRITABLE, NULL, error) >= 0 ? db_run(db, &CHANNELS, NULL, error) : NULL;
    if (rows == NULL)
        return false;
    guint fresh = 0;
    bool any_forgotten = false;
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        int64_t age_us = db_rows_int(rows, row, 1);
        any_forgotten |= age_us > FORGOTTEN_AFTER_US;
        for (guint i = 0; i < channels->len && age_us < SEEN_EVERY_US; i++)
            fresh += g_str_equal(((ChannelConfig *)channels->pdata[i])->name, db_rows_text(rows, row, 0));
    }
    Registration registration = {channels};
    if ((fresh < channels->len || any_forgotten) && !db_transact(db, write_channels, &registration, error))
        return false;
    if (registration.forgotten_notices > 0)
        g_message("dropped %" G_GINT64_FORMAT " alerts for channels that no instance has had for a week",
                  registration.forgotten_notices);
    return true;
}

bool notices_add(Db *db, const Notice *notice, GError **error)
{
    const DbArg *args = DB_ARGS(db_int(notice->kind), db_text(notice->route), db_text(notice->cause),
                                db_int(notice->firing), db_int(notice->started_at_us), db_int(notice->told_at_us),
                                db_int(notice->count), db_int(notice->total));
    return db_change(db, &ADD, args, error) >= 0;
}

bool notices_peek(Db *db, const char *channel, int64_t owner_id, ChannelQueue *queue, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &PEEK, DB_ARGS(db_text(channel), db_int(owner_id)), error);
    if (rows != NULL)
        *queue = (ChannelQueue){!db_rows_is_null(rows, 0, 0), !db_rows_is_null(rows, 0, 1)};
    return rows != NULL;
}

bool notices_claim(Db *db, const char *channel, int64_t owner_id, bool *claimed, GError **error)
{
    int64_t changed =
        db_change(db, &CLAIM, DB_ARGS(db_text(channel), db_int(owner_id), db_int(CHANNEL_CLAIM_US)), error);
    *claimed = changed > 0;
    return changed >= 0;
}

bool notices_release(Db *db, const char *channel, int64_t owner_id, GError **error)
{
    return db_change(db, &RELEASE, DB_ARGS(db_text(channel), db_int(owner_id)), error) >= 0;
}

GPtrArray *notices_load(Db *db, const char *database, const char *channel, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, &LOAD, DB_ARGS(db_text(channel), db_int(NOTICES_AT_ONCE)), error);
    if (rows == NULL)
        return NULL;
    GPtrArray *notices = notices_new();
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        Alert told = {
            .kind = (AlertKind)db_rows_int(rows, row, 0),
            .route = (char *)db_rows_text(rows, row, 1),
            .cause = (char *)db_rows_text(rows, row, 2),
            .state = {.firing = db_rows_int(rows, row, 3) != 0,
                      .started_at_us = db_rows_int(rows, row, 4),
                      .told_at_us = db_rows_int(rows, row, 5),
                      .total = db_rows_int(rows, row, 7)},
        };
        Notice *notice = notice_new(database, &told, db_rows_int(rows, row, 6));
        numbers_add(notice->row_ids, db_rows_int(rows, row, 8));
        g_ptr_array_add(notices, notice);
    }
    return notices;
}

bool notices_delete(Db *db, GArray *row_ids, GError **error)
{
    if (row_ids->len == 0)
        return true;
    numbers_sort(row_ids);
    g_autofree char *these = numbers_condition(row_ids);
    return db_change(db, &DELETE, DB_ARGS(db_sql(these)), error) >= 0;
}
