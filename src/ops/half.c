#include "ops/half.h"

#include <string.h>

#include "core/error.h"
#include "ops/place.h"
#include "store/half_queues.h"
#include "txn/half_check.h"

#define RECHECK_ROWS 500

bool half_check_id(const char *id, GError **error)
{
    return half_id_is_valid(id) || outbox_fail(error, OUTBOX_ERROR_USAGE, "bad id\nhint: " HALF_ID_RULE);
}

static char *check_of(const char *checker)
{
    return checker[0] != '\0' ? g_strndup(checker, strcspn(checker, "/")) : NULL;
}

static Result *add_row(const Site *site, const char *id, HalfState state)
{
    Result *row = result_add_object(site_list(site, "half"));
    result_set_text(row, "database", site->name);
    result_set_text(row, "id", id);
    result_set_text(row, "state", half_state_name(state));
    return row;
}

static void add_entry(const Site *site, const HalfEntry *entry)
{
    Result *row = add_row(site, entry->id, entry->state);
    g_autofree char *check = check_of(entry->checker);
    result_set_text(row, "topic", entry->topic);
    result_set_text(row, "msg_key", entry->key);
    result_set_time(row, "deliver_at", entry->deliver_at_us);
    result_set_time(row, "reserved_at", entry->reserved_at_us);
    result_set_age(row, "age_seconds", entry->reserved_at_us, entry->now_us);
    result_set_text(row, "check", check);
    result_set_text(row, "check_database", half_checker_database(entry->checker));
    result_set_int(row, "checks", entry->checks);
    result_set_time(row, "next_check_at", entry->state == HALF_RESERVED ? entry->state_at_us : NEVER);
    result_set_text(row, "last_error", entry->last_error);
    result_set_time(row, "decided_at", half_is_undecided(entry->state) ? NEVER : entry->state_at_us);
    result_set_text(row, "decided_by", half_decider_name(entry->decided_by));
}

typedef struct {
    size_t limit;
    const HalfEntry *after;
} Listing;

static bool list_there(Site *site, const void *request, GError **error)
{
    const Listing *listing = request;
    g_autoptr(DbRows) rows = half_undecided(site->db, listing->after, listing->limit + 1, error);
    HalfEntry entry = {0};
    for (size_t row = 0; rows != NULL && row < MIN(db_rows_count(rows), listing->limit); row++) {
        entry = half_entry(rows, row);
        add_entry(site, &entry);
    }
    g_autofree char *next = NULL;
    if (rows != NULL && db_rows_count(rows) > listing->limit)
        next = place_format(&(Place){site->name, entry.state, entry.state_at_us, {entry.id, entry.checker}});
    result_set_text(site->entry, "next", next);
    return rows != NULL;
}

Result *half_list(const Task *task, int64_t limit, const char *after, GError **error)
{
    if (after == NULL)
        return task_run(task, list_there, &(Listing){(size_t)limit}, "half", error);
    g_auto(Place) place = {0};
    if (!place_parse(&place, after, HALF_RESERVED, 2, error))
        return NULL;
    HalfEntry last = {place.texts[0], (HalfState)place.group, .checker = place.texts[1], .state_at_us = place.position};
    Task narrowed = *task;
    narrowed.database = place.database;
    return task_run(&narrowed, list_there, &(Listing){(size_t)limit, &last}, "half", error);
}

/* An id means something in one database only. */
static Result *run_at_home(const Task *task, SiteWork work, const void *request, GError **error)
{
    Task home = *task;
    if (home.database == NULL && task->config->half != NULL)
        home.database = task->config->half->database;
    return databases_pick(home.config, home.database, error) != NULL ? task_run(&home, work, request, "half", error)
                                                                     : NULL;
}

static bool show_there(Site *site, const void *id, GError **error)
{
    g_autoptr(DbRows) rows = half_find(site->db, id, error);
    if (rows != NULL && db_rows_count(rows) > 0) {
        HalfEntry entry = half_entry(rows, 0);
        add_entry(site, &entry);
    }
    return rows != NULL;
}

Result *half_show(const Task *task, const char *id, GError **error)
{
    return half_check_id(id, error) ? run_at_home(task, show_there, id, error) : NULL;
}

typedef struct {
    HalfAction action;
    const GPtrArray *ids;
    bool force;
} Deciding;

static bool cancel_by_decision_row(Site *site, HalfChange *change, GError **error)
{
    const Config *config = site->task->config;
    const char *name = half_checker_database(change->checker);
    const DatabaseConfig *database = config_database(config, name);
    if (database == NULL)
        return outbox_fail(error, OUTBOX_ERROR_FAILED,
                           "the check of %s asks the database %s, which is not in this config\n"
                           "hint: if you know that its transaction rolled back, add --force",
                           change->id, name);
    g_autoptr(Db) business = databases_open(database, DB_OPEN_EXISTING, error);
    if (business == NULL || !half_cancel_ask(change, business, config->retention.decision_us, error) ||
        !half_commit(site->db, change, 1, error))
        return false;
    half_cancel_conclude(change);
    return true;
}

static bool decide_one(Site *site, const Deciding *deciding, HalfChange *change, GError **error)
{
    if (!half_commit(site->db, change, 1, error))
        return false;
    if (deciding->action == HALF_CANCEL && change->after.has_decision_row && !deciding->force)
        return cancel_by_decision_row(site, change, error);
    change->event = (HalfEvent){deciding->action, HALF_BY_OPERATOR};
    return half_commit(site->db, change, 1, error);
}

static bool decide_there(Site *site, const void *request, GError **error)
{
    const Deciding *deciding = request;
    for (guint i = 0; i < deciding->ids->len; i++) {
        HalfChange change = {deciding->ids->pdata[i], {HALF_LOOK}};
        if (!site_rest(site, "decided", i, error) || !decide_one(site, deciding, &change, error) ||
            !half_change_succeeded(&change, error))
            return false;
        result_set_bool(add_row(site, change.id, change.after.state), "changed", change.answer == HALF_CHANGED);
    }
    return true;
}

Result *half_decide(const Task *task, HalfAction action, const GPtrArray *ids, bool force, GError **error)
{
    for (guint i = 0; i < ids->len; i++) {
        if (!half_check_id(ids->pdata[i], error))
            return NULL;
    }
    return run_at_home(task, decide_there, &(Deciding){action, ids, force}, error);
}

static bool recheck_queue(Site *site, const char *checker, int64_t *total, GError **error)
{
    for (size_t count = RECHECK_ROWS; count == RECHECK_ROWS;) {
        g_autoptr(DbRows) rows = site_rest(site, "rechecked", *total, error)
                                     ? half_due(site->db, HALF_UNANSWERED, checker, false, RECHECK_ROWS, error)
                                     : NULL;
        if (rows == NULL)
            return false;
        count = db_rows_count(rows);
        g_autofree HalfChange *changes = g_new(HalfChange, count);
        for (size_t i = 0; i < count; i++)
            changes[i] = (HalfChange){db_rows_text(rows, i, 0), {HALF_RECHECK}};
        if (!half_commit(site->db, changes, count, error))
            return false;
        for (size_t i = 0; i < count; i++)
            *total += changes[i].answer == HALF_CHANGED;
    }
    return true;
}

static bool recheck_there(Site *site, const void *wanted, GError **error)
{
    g_autoptr(GArray) queues = half_queues(site->db, HALF_UNANSWERED, error);
    int64_t total = 0;
    bool going = queues != NULL;
    for (guint i = 0; going && i < queues->len; i++) {
        const char *checker = g_array_index(queues, HalfQueue, i).checker;
        g_autofree char *check = check_of(checker);
        going = (wanted != NULL && g_strcmp0(check, wanted) != 0) || recheck_queue(site, checker, &total, error);
    }
    result_set_int(site->entry, "rechecked", total);
    return going;
}

Result *half_recheck(const Task *task, const char *check, GError **error)
{
    return task_run(task, recheck_there, check, NULL, error);
}
