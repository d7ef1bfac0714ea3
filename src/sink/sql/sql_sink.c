/* Delivery by running a route's statements in a database, once for each message (G8). */
#include <inttypes.h>

#include "sink/sink_type.h"
#include "sink/sql/batch.h"

#define SLOW_US SECOND
#define TABLE_CHECK_US (10 * SECOND)

typedef struct {
    const RouteConfig *route;
    Program *program;
    SqlRoute batches;
    Tenant tenant;
    GMutex lock;
    GHashTable *consumers; /* by installation and first name */
    _Atomic int64_t check_tables_at_us;
} SqlSink;

typedef struct {
    TargetJob job;
    Sink *sink;
    Delivery *delivery; /* NULL for the check of the statements */
} SqlJob;

static bool serves(const RouteConfig *route)
{
    return route->sql != NULL;
}

static char *consumer_for(SqlSink *sql, Db *db, const Delivery *delivery, GError **error)
{
    const RouteConfig *config = sql->route;
    InboxRoute route = {delivery->messages[0]->installation, delivery->first_name, config->name, config->renamed_from,
                        config->sql->consumer};
    g_autofree char *key = g_strdup_printf("%" PRId64 " %s", route.installation, route.first_name);
    g_mutex_lock(&sql->lock);
    char *consumer = g_strdup(g_hash_table_lookup(sql->consumers, key));
    g_mutex_unlock(&sql->lock);
    if (consumer == NULL && (consumer = inbox_consumer_of(db, &route, error)) != NULL) {
        g_mutex_lock(&sql->lock);
        g_hash_table_insert(sql->consumers, g_steal_pointer(&key), g_strdup(consumer));
        g_mutex_unlock(&sql->lock);
    }
    return consumer;
}

static bool tables_can_roll_back(SqlSink *sql, Db *db, GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us < sql->check_tables_at_us)
        return true;
    if (!program_check_tables(sql->program, db, error))
        return false;
    sql->check_tables_at_us = now_us + TABLE_CHECK_US;
    return true;
}

static void deliver(SqlSink *sql, Db *db, Delivery *delivery)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *consumer = tables_can_roll_back(sql, db, &error) ? consumer_for(sql, db, delivery, &error) : NULL;
    if (consumer != NULL)
        sql_batch_apply(&sql->batches, db, consumer, delivery);
    else
        sql_batch_refuse(error, delivery);
}

/* It stops nothing: other routes must run, and the table may be about to be made. */
static void check_statements(const SqlSink *sql, Db *db)
{
    g_autoptr(GError) error = NULL;
    if (!program_check(sql->program, db, &error) && error->code != DB_ERROR_UNAVAILABLE)
        g_warning("route %s: cannot prepare %s", sql->route->name, error->message);
}

static bool run_job(TargetJob *target_job, Db *db, const GError *why_not)
{
    const SqlJob *job = (SqlJob *)target_job;
    SqlSink *sql = job->sink->state;
    if (db == NULL) {
        if (job->delivery != NULL)
            sql_batch_refuse(why_not, job->delivery);
        return false;
    }
    int64_t started_us = g_get_monotonic_time();
    db_set_timeout(db, sql->route->sql->timeout_us);
    if (job->delivery != NULL)
        deliver(sql, db, job->delivery);
    else
        check_statements(sql, db);
    return g_get_monotonic_time() - started_us >= SLOW_US;
}

static void end_job(TargetJob *target_job)
{
    g_autofree SqlJob *job = (SqlJob *)target_job;
    if (job->delivery != NULL)
        senders_report(job->sink->senders, job->delivery);
    sink_unref(job->sink);
}

/* Takes over a reference to the sink. */
static void start(void *state, G_GNUC_UNUSED Sender *sender, Sink *sink, Delivery *delivery)
{
    SqlSink *sql = state;
    SqlJob *job = g_new(SqlJob, 1);
    int64_t start_by_us = g_get_monotonic_time() + sql->route->sql->timeout_us;
    *job = (SqlJob){{run_job, end_job, &sql->tenant, start_by_us}, sink, delivery};
    target_submit(sql->batches.target, &job->job);
}

static void greet(Sink *sink)
{
    start(sink->state, NULL, g_atomic_rc_box_acquire(sink), NULL);
}

static void *open_sink(Senders *senders, const Config *config, const RouteConfig *route, GError **error)
{
    const char *url = config_database(config, route->sql->database)->url;
    g_autoptr(Db) db = db_new(url, DB_OPEN_FOR_USERS, error);
    Program *program = db != NULL ? program_new(db_traits(db)->dialect, route->sql->statements, error) : NULL;
    if (program == NULL)
        return NULL;
    SqlSink *sql = g_new(SqlSink, 1);
    *sql = (SqlSink){route,
                     program,
                     {program, targets_get(senders_targets(senders), url), route->sql->timeout_us},
                     .consumers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    g_mutex_init(&sql->lock);
    return sql;
}

static void close_sink(void *state)
{
    SqlSink *sql = state;
    program_free(sql->program);
    g_hash_table_unref(sql->consumers);
    g_mutex_clear(&sql->lock);
    g_free(sql);
}

const SinkType SQL_SINK = {.serves = serves, .open = open_sink, .opened = greet, .start = start, .close = close_sink};
