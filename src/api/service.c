#include "api/service.h"

#include "api/server.h"
#include "core/error.h"

typedef struct {
    Config *config;
    Server *server;
} Api;

static bool is_wanted(const Config *config)
{
    return config->api != NULL;
}

static void *open_api(Services *services, Config *config, void *previous, GError **error)
{
    Server *server = server_open(services, config->api, previous != NULL ? ((Api *)previous)->server : NULL, error);
    return server != NULL ? g_memdup2(&(Api){config, server}, sizeof(Api)) : NULL;
}

static void start_api(void *state)
{
    const Api *api = state;
    server_start(api->server, api->config);
}

static void close_api(void *state)
{
    server_close(((Api *)state)->server);
    g_free(state);
}

const ServiceType API_SERVICE = {is_wanted, open_api, start_api, close_api};

/* A committer is made on first use, since most databases of a config never get a message this way. */
typedef struct {
    const Config *config;
    GMutex lock; /* two servers run while one replaces the other */
    GHashTable *by_database;
} Committers;

static void *open_committers(G_GNUC_UNUSED Services *services, Config *config, G_GNUC_UNUSED void *previous,
                             G_GNUC_UNUSED GError **error)
{
    Committers *committers = g_new0(Committers, 1);
    committers->config = config;
    committers->by_database = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)committer_free);
    return committers;
}

static void close_committers(void *state)
{
    Committers *committers = state;
    g_hash_table_unref(committers->by_database);
    g_mutex_clear(&committers->lock);
    g_free(committers);
}

const ServiceType API_COMMIT_SERVICE = {is_wanted, open_committers, NULL, close_committers};

static Committer *committer_for(Committers *committers, const char *name, GError **error)
{
    const DatabaseConfig *database = committers != NULL ? config_database(committers->config, name) : NULL;
    if (database == NULL) {
        outbox_fail(error, OUTBOX_ERROR_BUSY, "the config is being replaced");
        return NULL;
    }
    g_mutex_lock(&committers->lock);
    Committer *committer = g_hash_table_lookup(committers->by_database, name);
    if (committer == NULL && (committer = committer_new(database->url, error)) != NULL)
        g_hash_table_insert(committers->by_database, database->name, committer);
    g_mutex_unlock(&committers->lock);
    return committer;
}

bool api_submit(Services *services, const char *database, Write *write, GError **error)
{
    Committer *committer = committer_for(services_hold(services, &API_COMMIT_SERVICE), database, error);
    bool submitted = committer != NULL && committer_submit(committer, write, error);
    services_let_go(services);
    return submitted;
}
