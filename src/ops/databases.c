#include "ops/databases.h"

#include "core/error.h"
#include "core/suggest.h"
#include "ops/shelf.h"
#include "store/schema.h"

#define REACH_TIMEOUT_US (3 * SECOND)
#define STATEMENT_TIMEOUT_US (30 * SECOND)

const DatabaseConfig *databases_pick(const Config *config, const char *name, GError **error)
{
    if (name == NULL && config->databases->len == 1)
        return config->databases->pdata[0];
    const DatabaseConfig *database = name != NULL ? config_database(config, name) : NULL;
    if (database != NULL)
        return database;
    g_auto(GStrv) names = config_database_names(config);
    g_autofree char *hint = suggest_hint(name != NULL ? name : "...", (const char *const *)names);
    if (name == NULL)
        outbox_fail(error, OUTBOX_ERROR_USAGE, "the config has several databases\nhint: add --database NAME; %s", hint);
    else
        outbox_fail(error, OUTBOX_ERROR_USAGE, "unknown database \"%s\"\nhint: %s", suggest_shown(name), hint);
    return NULL;
}

static Db *name_failure(Db *db, const DatabaseConfig *database, GError **error)
{
    if (db == NULL)
        g_prefix_error(error, "database %s: ", database->name);
    return db;
}

Db *databases_open(const DatabaseConfig *database, DbOpenMode mode, GError **error)
{
    return name_failure(db_new(database->url, mode, error), database, error);
}

bool databases_reach(Db *db, int64_t *installation, GError **error)
{
    db_set_timeout(db, REACH_TIMEOUT_US);
    bool reached = schema_check(db, installation, error);
    db_set_timeout(db, STATEMENT_TIMEOUT_US);
    return reached;
}

typedef struct {
    const DatabaseConfig *database;
    Db *db;
    Result *entry;
    DatabaseWork work;
    const void *data;
    GThread *thread;
} Job;

/* An entry points to this if its error is a refusal. It is not part of the JSON. */
static char refusal;

static void *run_job(void *data)
{
    const Job *job = data;
    g_autoptr(GError) error = NULL;
    bool done = job->work(job->db, job->database, job->entry, job->data, &error);
    result_set_text(job->entry, "error", done ? NULL : error->message);
    if (g_error_matches(error, OUTBOX_ERROR, OUTBOX_ERROR_REFUSED))
        json_object_set_userdata(job->entry, &refusal, NULL);
    return NULL;
}

static void job_finish(void *data)
{
    const Job *job = data;
    if (job->thread != NULL)
        g_thread_join(job->thread);
    shelf_put_back(job->db);
}

Result *databases_each(const Config *config, const char *name, DbOpenMode mode, DatabaseWork work, const void *data,
                       GError **error)
{
    const DatabaseConfig *only = name != NULL ? databases_pick(config, name, error) : NULL;
    if (name != NULL && only == NULL)
        return NULL;
    g_autoptr(Result) result = json_object_new_object();
    Result *entries = result_set_list(result, "databases");
    g_autoptr(GArray) jobs = g_array_new(false, false, sizeof(Job));
    g_array_set_clear_func(jobs, job_finish);
    for (size_t i = 0; i < config->databases->len; i++) {
        const DatabaseConfig *database = config->databases->pdata[i];
        if (only != NULL && database != only)
            continue;
        Db *db = name_failure(shelf_take(database->url, mode, error), database, error);
        Job job = {database, db, result_add_object(entries), work, data};
        if (job.db == NULL)
            return NULL;
        result_set_text(job.entry, "name", database->name);
        g_array_append_val(jobs, job);
    }
    for (size_t i = 0; i < jobs->len; i++) {
        Job *job = &g_array_index(jobs, Job, i);
        job->thread = g_thread_new("database", run_job, job);
    }
    g_array_set_size(jobs, 0); /* waits for them */
    return g_steal_pointer(&result);
}

void databases_gather(Result *result, const char *list)
{
    Result *all = result_set_list(result, list);
    const Result *entries = json_object_object_get(result, "databases");
    for (size_t i = 0; i < json_object_array_length(entries); i++) {
        Result *entry = json_object_array_get_idx(entries, i);
        const Result *own = json_object_object_get(entry, list);
        for (size_t j = 0; own != NULL && j < json_object_array_length(own); j++)
            json_object_array_add(all, json_object_get(json_object_array_get_idx(own, j)));
        json_object_object_del(entry, list);
    }
}

bool databases_succeeded(const Result *result, GError **error)
{
    const Result *entries = json_object_object_get(result, "databases");
    g_autoptr(GString) failures = g_string_new(NULL);
    OutboxError code = OUTBOX_ERROR_REFUSED;
    for (size_t i = 0; i < json_object_array_length(entries); i++) {
        Result *entry = json_object_array_get_idx(entries, i);
        if (result_get_text(entry, "error") == NULL)
            continue;
        g_string_append_printf(failures, "%sdatabase %s: %s", failures->len > 0 ? "\n" : "",
                               result_get_text(entry, "name"), result_get_text(entry, "error"));
        if (json_object_get_userdata(entry) != &refusal)
            code = OUTBOX_ERROR_INCOMPLETE;
    }
    return failures->len == 0 || outbox_fail(error, code, "%s", failures->str);
}
