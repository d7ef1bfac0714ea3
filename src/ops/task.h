/* What the operator's actions share: they cover many databases, work in batches, and can be stopped between two. */
#pragma once

#include "ops/databases.h"
#include "store/catalog.h"

typedef struct {
    const Config *config;
    const char *database; /* NULL for all */
    bool dry_run;
    /* Called between batches, on each database's thread; false stops the work there. May be NULL. */
    bool (*progress)(void *data, const char *database, const char *done, int64_t count);
    void *data;
} Task;

/* One database, as it was when the work began. */
typedef struct {
    const Task *task;
    const char *name;
    Db *db;
    int64_t installation;
    int64_t now_us; /* on its clock */
    int64_t head;
    Catalog *catalog;
    Result *entry; /* for the findings */
    int64_t rested_at_us;
} Site;

typedef bool (*SiteWork)(Site *site, const void *request, GError **error);

/* As databases_each, with "dry_run" beside "databases". What entries put in site_list(list) is moved there too. */
Result *task_run(const Task *task, SiteWork work, const void *request, const char *list, GError **error);
Result *site_list(const Site *site, const char *list);

/* Reports progress: "replayed", 1000. Fails if the work is to stop. */
bool site_report(Site *site, const char *done, int64_t count, GError **error);

/* The same, after a write. Where writers take turns, the application first gets as long as the batch took. */
bool site_rest(Site *site, const char *done, int64_t count, GError **error);

/* NULL unless a route has this name now. A former name will not do, or dropping the old name would drop the route. */
const StoredRoute *site_route(const Site *site, const char *name);

void site_set_id(const Site *site, Result *object, const char *key, MessageOrigin origin);

/* Each fails, naming what is wrong. The first asks the databases; a dropped route passes if `dropped`. */
bool task_check_route(const Task *task, const char *name, bool dropped, GError **error);
bool task_check_id(const char *id, GError **error);
bool task_check_period(int64_t since_us, int64_t until_us, GError **error);
bool task_check_text(const char *what, const char *text, GError **error);
