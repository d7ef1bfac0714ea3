/* Under db_plan every statement fails, so these get no results to free. */
#include "store/hot_queries.h"

#include "store/archive.h"
#include "store/due.h"
#include "store/inbox.h"
#include "store/intake.h"
#include "store/log.h"
#include "store/numbers.h"
#include "store/queues.h"

#define ROUTE_ID 1
#define ROWS 100

static void peek_at_intake(Db *db, GError **error)
{
    intake_peek(db, &(IdRange){1, INT64_MAX}, 1, ROWS, error);
}

static void read_log(Db *db, GError **error)
{
    log_read(db, 0, 1, ROWS, MIB, error);
}

static void read_due(Db *db, GError **error)
{
    g_autoptr(GArray) loaded = numbers_new();
    DueRequest request = {.lease = {ROUTE_ID}, .shards = 1, .loaded = loaded, .max_rows = ROWS, .max_bytes = MIB};
    int64_t next_due_us = 0;
    due_read(db, &request, &next_due_us, error);
}

static void find_first_of_key(Db *db, GError **error)
{
    int64_t seq = 0;
    queues_first(db, ROUTE_ID, 1, &seq, error);
}

static void step_archiver(Db *db, RetentionConfig retention, GError **error)
{
    archive_step(db, NULL, &retention, &(ArchiveProgress){0}, error);
}

static void find_old_entries(Db *db, GError **error)
{
    step_archiver(db, (RetentionConfig){DAY, NEVER, NEVER, NEVER}, error);
}

static void find_old_archived(Db *db, GError **error)
{
    step_archiver(db, (RetentionConfig){NEVER, DAY, NEVER, NEVER}, error);
}

static void look_up_inbox(Db *db, GError **error)
{
    InboxEntry first = {{"a", 1}};
    InboxEntry second = {{"b", 1}};
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_ptr_array_add(entries, &first);
    g_ptr_array_add(entries, &second);
    inbox_look_up(db, "consumer", entries, error);
}

const HotQuery HOT_QUERIES[] = {
    {"new messages", "outbox_message", peek_at_intake},
    {"a route's next messages", "outbox_log", read_log},
    {"due retries", "outbox_retry", read_due},
    {"a key's first retry", "outbox_retry", find_first_of_key},
    {"a key's first dead letter", "outbox_dead", find_first_of_key},
    {"messages to archive", "outbox_log", find_old_entries},
    {"archived messages to delete", "outbox_archive", find_old_archived},
    {"repeats in the inbox", "outbox_inbox", look_up_inbox},
    {0},
};
