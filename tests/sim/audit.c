#include "audit.h"

#include "offers.h"

static const char *expected_status(const Track *track)
{
    if (track->dead)
        return "DEAD";
    if (track->retry)
        return track->failed ? "FAIL INIT" : "INIT";
    if (track->history)
        return track->discarded ? "DISCARDED" : "SUCCESS";
    return track->acknowledged ? "SUCCESS INIT" : "INIT";
}

void audit_status(Model *model)
{
    g_autoptr(DbRows) rows = database_query(model->database, "SELECT message_id, route, status FROM outbox_status");
    g_autofree uint8_t *shown = g_new0(uint8_t, (size_t)produced_count() + 1); /* a bit for each route, and for none */
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        MessageOrigin origin = {0};
        message_id_parse(model->database->installation, db_rows_text(rows, row, 0), &origin);
        Produced *message = produced(origin.row_id);
        REQUIRE(message != NULL && message->committed_at_us != 0, "G1: outbox_status has a message that nobody wrote");
        public_id_check(message, db_rows_text(rows, row, 0));
        const char *name = db_rows_text(rows, row, 1);
        ModelRoute *route = name != NULL && name[0] == 'r' ? model_route(model, index_in_name(name)) : NULL;
        unsigned bit = 1U << (route != NULL ? route->index : MAX_ROUTES);
        bool repeated = (shown[message->id] & bit) != 0;
        shown[message->id] |= bit;
        if (route == NULL)
            continue;
        const char *status = db_rows_text(rows, row, 2);
        REQUIRE(!repeated && !route->dropped && model_owes(model, route, message->seq),
                "G1: outbox_status has a row too many: %s, seq %ld", name, message->seq);
        REQUIRE(strstr(expected_status(model_track(route, message->seq)), status) != NULL,
                "G2: outbox_status has %s for seq %ld on %s", status, message->seq, name);
    }
    for (int64_t id = 1; id <= produced_count(); id++) {
        const Produced *message = produced(id);
        if (message->database != model->database || message->committed_at_us == 0)
            continue;
        REQUIRE(!message->in_intake || shown[id] != 0, "G1: outbox_status lacks the new message %ld", id);
        for (guint i = 1; i < model->routes->len && message->seq != 0; i++) {
            ModelRoute *route = model->routes->pdata[i];
            const Track *track = model_track(route, message->seq);
            bool forgotten = model_entry(model, message->seq)->deleted && !track->retry && !track->dead;
            REQUIRE(route->dropped || forgotten || !model_owes(model, route, message->seq) ||
                        (shown[id] >> route->index & 1) != 0,
                    "G1: outbox_status lacks seq %ld on r%d", message->seq, route->index);
        }
    }
}

static bool serves(const Model *model, const RouteConfig *config)
{
    char name[] = {'d', (char)('0' + model->database->index), '\0'};
    return g_strv_contains((const char *const *)config->from, name);
}

static char *route_backlog(const Model *model, ModelRoute *route, const RouteConfig *config)
{
    g_autofree bool *blocked = g_new0(bool, (size_t)world.scenario.keys);
    for (int64_t seq = 1; seq <= model_head(model); seq++) {
        const Track *track = model_track(route, seq);
        int key = model_entry(model, seq)->message->key;
        if (model_lease_for(model, route, seq)->position < seq)
            return g_strdup_printf("%s has not passed seq %ld", config->name, seq);
        if (track->dead && track->holds && key != NO_KEY && config->on_dead == ON_DEAD_HOLD)
            blocked[key] = true;
        if (track->retry && !(key != NO_KEY && track->holds && blocked[key]))
            return g_strdup_printf("%s has seq %ld in outbox_retry", config->name, seq);
    }
    return NULL;
}

char *audit_backlog(Model *model, const Config *config)
{
    for (int64_t id = 1; id <= produced_count(); id++) {
        if (produced(id)->in_intake)
            return g_strdup_printf("message %ld is in the intake", id);
    }
    char *backlog = NULL;
    for (guint i = 0; i < config->routes->len && backlog == NULL; i++) {
        const RouteConfig *route_config = config->routes->pdata[i];
        ModelRoute *route = model_route(model, index_in_name(route_config->name));
        if (!serves(model, route_config))
            continue;
        backlog = route == NULL || route->dropped ? g_strdup_printf("%s is not registered", route_config->name)
                                                  : route_backlog(model, route, route_config);
    }
    return backlog;
}

static bool count_lease(const Model *model, const HeldBy *lease, int *loads)
{
    for (int slot = 0; slot < world.scenario.processes; slot++) {
        if (model_is_owner(model, lease, world.processes[slot]) && model_is_alive(model, lease->owner_id)) {
            loads[slot]++;
            return true;
        }
    }
    return false;
}

char *audit_leases(Model *model, const Config *config)
{
    int loads[MAX_PROCESSES] = {0};
    if (!count_lease(model, &model->sequencer, loads) || !count_lease(model, &model->archiver, loads))
        return g_strdup("the sequencer or the archiver has no holder");
    for (guint i = 0; i < config->routes->len; i++) {
        const RouteConfig *route_config = config->routes->pdata[i];
        const ModelRoute *route = model_route(model, index_in_name(route_config->name));
        for (int64_t shard = 0; serves(model, route_config) && shard < route->shards; shard++) {
            if (!count_lease(model, &route->leases[shard], loads))
                return g_strdup_printf("shard %ld of %s has no holder", shard, route_config->name);
        }
    }
    for (int a = 0; a < world.scenario.processes; a++) {
        for (int b = 0; b < world.scenario.processes; b++) {
            if (loads[a] > loads[b] + 1)
                return g_strdup_printf("p%d has %d leases and p%d has %d", a, loads[a], b, loads[b]);
        }
    }
    return NULL;
}

void audit_probes(Model *model, const Config *config, int64_t first_id, int64_t last_id)
{
    for (int64_t id = first_id; id <= last_id; id++) {
        const Produced *probe = produced(id);
        for (guint i = 0; probe->database == model->database && i < config->routes->len; i++) {
            const RouteConfig *route = config->routes->pdata[i];
            if (!serves(model, route) || !patterns_match(route->topics, probe->topic))
                continue;
            const Track *track = model_track(model_route(model, index_in_name(route->name)), probe->seq);
            REQUIRE(track->acknowledged || ((track->dead || track->discarded) && route->expire_after_us != NEVER),
                    "G1: %s was not given topic %s, which its config has", route->name, probe->topic);
        }
    }
}
