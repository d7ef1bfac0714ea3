#include "commits.h"

#include <string.h>

#include "process.h"

typedef struct {
    Model *model;
    const Process *writer;
    bool by_retention;   /* the archiver may be deleting dead letters or history */
    GArray *touched;     /* Touched */
    int64_t *unreported; /* by route: new dead letters less those that alerts count */
} Commit;

typedef struct {
    ModelRoute *route;
    int64_t first_seq, last_seq;
} Touched;

static void require_owner(const Commit *commit, const HeldBy *lease, const char *what)
{
    REQUIRE(commit->writer == NULL || model_is_owner(commit->model, lease, commit->writer) || commit->by_retention,
            "fencing: %s wrote %s without the lease", process_name(commit->writer), what);
}

static void touch(Commit *commit, ModelRoute *route, int64_t first_seq, int64_t last_seq)
{
    g_array_append_vals(commit->touched, &(Touched){route, first_seq, last_seq}, 1);
}

/* Whether any config that may have been in use says so of the route. */
static bool ever_configured(const ModelRoute *route, bool (*has)(const RouteConfig *config))
{
    char name[] = {'r', (char)('0' + route->index), '\0'};
    for (int i = 0; i < GENERATIONS; i++) {
        const RouteConfig *config = config_route(world.scenario.configs[i], name);
        if (config != NULL && has(config))
            return true;
    }
    return false;
}

static bool passes_dead(const RouteConfig *config)
{
    return config->on_dead == ON_DEAD_CONTINUE;
}

static bool expires(const RouteConfig *config)
{
    return config->expire_after_us != NEVER;
}

static void erase(Produced *message)
{
    if (message->erased_at_us == 0)
        message->erased_at_us = world_now();
}

static void write_intake(Commit *commit, const Write *write)
{
    Produced *message = produced(write->values[0]);
    REQUIRE(commit->writer == NULL || write->verb == DELETED, "G5: the relay wrote to outbox_message");
    message->in_intake = write->verb != DELETED;
    if (write->verb == UPDATED)
        erase(message);
}

static void append_entry(Commit *commit, int64_t seq, Produced *message)
{
    Model *model = commit->model;
    require_owner(commit, &model->sequencer, "the log");
    REQUIRE(seq == model_head(model) + 1, "G1: seq %ld follows %ld", seq, model_head(model));
    REQUIRE(message != NULL && message->committed_at_us != 0, "G1: seq %ld was never committed", seq);
    REQUIRE(message->seq == 0, "G3: message %ld was sequenced twice", message->id);
    REQUIRE(message->previous == NULL || message->previous->seq != 0, "G4: message %ld was sequenced before %ld",
            message->id, message->previous->id);
    message->seq = seq;
    MessageRow row = {.seq = seq, .key = {message->key_text, strlen(message->key_text)}};
    g_autoptr(Message) hashed = message_new(model->database->installation, &row);
    g_array_append_vals(model->entries, &(Entry){message, hashed->key_hash}, 1);
}

static void forget_entry(const Model *model, int64_t seq)
{
    REQUIRE(world.scenario.forgets, "G1: seq %ld was deleted, and no setting says so", seq);
    model_entry(model, seq)->deleted = true;
    for (guint id = 1; id < model->routes->len; id++) {
        ModelRoute *route = model->routes->pdata[id];
        REQUIRE(route->dropped || model_lease_for(model, route, seq)->position >= seq,
                "G1: seq %ld was deleted before r%d had read it", seq, route->index);
    }
}

static void write_entry(Commit *commit, const Write *write)
{
    int64_t seq = write->values[0];
    if (write->verb == UPDATED) {
        REQUIRE(commit->writer == NULL, "G3: the relay changed seq %ld", seq);
        erase(model_entry(commit->model, seq)->message);
        return;
    }
    if (write->table == TABLE_LOG && write->verb == INSERTED)
        append_entry(commit, seq, produced(write->values[1]));
    else
        require_owner(commit, &commit->model->archiver, "the archive");
    model_entry(commit->model, seq)->copies += write->verb == INSERTED ? 1 : -1;
    if (write->table == TABLE_ARCHIVE && write->verb == DELETED)
        forget_entry(commit->model, seq);
    touch(commit, commit->model->routes->pdata[0], seq, seq);
}

static void change_owner(const Commit *commit, const HeldBy *before, const HeldBy *after)
{
    const Model *model = commit->model;
    REQUIRE(after->token > before->token, "fencing: a lease changed hands with the same token");
    REQUIRE(!model_is_alive(model, before->owner_id) || model_is_owner(model, before, commit->writer),
            "fencing: %s took a lease that had not ended", commit->writer->name);
}

static void write_lease(Commit *commit, const Write *write)
{
    Model *model = commit->model;
    int64_t id = write->values[0];
    ModelRoute *route = id > 0 ? model->routes->pdata[id] : NULL;
    HeldBy *lease = route != NULL ? &route->leases[write->values[1]] : id == -1 ? &model->sequencer : &model->archiver;
    HeldBy after = {write->verb != DELETED, write->values[2], write->values[3], write->values[4]};
    if (commit->writer != NULL && write->verb == UPDATED) {
        if (after.owner_id != lease->owner_id)
            change_owner(commit, lease, &after);
        else if (route != NULL || after.position != lease->position)
            require_owner(commit, lease, "a position");
        REQUIRE(after.position >= lease->position, "fencing: a position went back");
    }
    if (route != NULL && commit->writer == NULL && (after.token != lease->token || write->verb != UPDATED))
        route->changed_at_us = world_now();
    if (route != NULL)
        touch(commit, route, lease->exists ? lease->position + 1 : 1, after.position);
    if (after.position != lease->position)
        world.progress_at_us = world_now();
    *lease = after;
}

static void bury(Commit *commit, ModelRoute *route, int64_t seq, const Write *write)
{
    Track *track = model_track(route, seq);
    const Produced *message = model_entry(commit->model, seq)->message;
    commit->unreported[route->id] += write->verb == INSERTED;
    if (route->id == 0 || commit->writer == NULL)
        return;
    REQUIRE(track->failed || message->quirk == QUIRK_BAD_HEADERS || ever_configured(route, expires),
            "G1: seq %ld died on r%d for no reason", seq, route->index);
    if (!track->holds) {
        REQUIRE(message->key == NO_KEY || message->deliver_at_us != 0 || track->adopted || track->cleared_at_us != 0 ||
                    ever_configured(route, passes_dead),
                "G4: dead seq %ld does not hold its key on r%d", seq, route->index);
        track_clear(track);
    }
}

static void write_exception(Commit *commit, const Write *write)
{
    Model *model = commit->model;
    ModelRoute *route = model->routes->pdata[write->values[0]];
    int64_t seq = write->values[1];
    require_owner(commit, route->id == 0 ? &model->sequencer : model_lease_for(model, route, seq), "a message's row");
    touch(commit, route, seq, seq);
    Track *track = model_track(route, seq);
    bool exists = write->verb != DELETED;
    *(write->table == TABLE_RETRY  ? &track->retry
      : write->table == TABLE_DEAD ? &track->dead
                                   : &track->history) = exists;
    if (!exists && write->table == TABLE_HISTORY && model_takes(model, route, seq))
        track->adopted = false; /* rewound: it comes from the log now */
    if (!exists)
        return;
    if (write->table != TABLE_HISTORY) {
        track->holds = write->values[2] != 0;
        if (commit->writer == NULL && write->table == TABLE_RETRY && !model_takes(model, route, seq))
            track->adopted = model_entry(model, seq)->message->rerouted = true;
        if (write->table == TABLE_DEAD)
            bury(commit, route, seq, write);
        return;
    }
    bool discarded = write->values[2] != 0;
    track->discarded |= discarded;
    REQUIRE(discarded || track->acknowledged, "G2: seq %ld is recorded as delivered on r%d without an acknowledgement",
            seq, route->index);
    REQUIRE(!discarded || commit->writer == NULL || (commit->by_retention && track->dead) ||
                model_entry(model, seq)->message->erased_at_us != 0,
            "G1: seq %ld was discarded on r%d, and nobody asked for that", seq, route->index);
    track_clear(track);
}

static void apply(Commit *commit, const Write *write)
{
    static const char *const NAMES[TABLES] = {"message", "log",   "archive", "route",   "filter", "instance",
                                              "lease",   "retry", "dead",    "history", "alert"};
    const int64_t *values = write->values;
    trace("%s: d%d %c%s %ld %ld %ld %ld %ld", process_name(commit->writer), commit->model->database->index,
          "+~-"[write->verb], NAMES[write->table], values[0], values[1], values[2], values[3], values[4]);
    if (write->table != TABLE_INSTANCE && write->table != TABLE_LEASE)
        world.progress_at_us = world_now();
    switch (write->table) {
    case TABLE_MESSAGE:
        write_intake(commit, write);
        break;
    case TABLE_LOG:
    case TABLE_ARCHIVE:
        write_entry(commit, write);
        break;
    case TABLE_ROUTE:
        if (write->verb == UPDATED)
            ((ModelRoute *)commit->model->routes->pdata[values[0]])->changed_at_us = world_now();
        break;
    case TABLE_INSTANCE:
        model_set_instance(commit->model, values[0], write->verb == DELETED ? 0 : values[1], commit->writer);
        break;
    case TABLE_LEASE:
        write_lease(commit, write);
        break;
    case TABLE_RETRY:
    case TABLE_DEAD:
    case TABLE_HISTORY:
        write_exception(commit, write);
        break;
    case TABLE_ALERT:
        commit->unreported[values[0]] -= write->verb == INSERTED ? values[1] : 0;
        break;
    default:
        break;
    }
}

static bool any_route_takes(const Model *model, int64_t seq)
{
    for (guint id = 1; id < model->routes->len; id++) {
        if (model_takes(model, model->routes->pdata[id], seq))
            return true;
    }
    return false;
}

static void check_accounted_for(const Model *model, ModelRoute *route, int64_t seq)
{
    const Entry *entry = model_entry(model, seq);
    const Track *track = model_track(route, seq);
    int rows = track->retry + track->dead + track->history;
    REQUIRE(rows <= 1, "G1: seq %ld has two fates on r%d", seq, route->index);
    if (route->id == 0) {
        REQUIRE(entry->copies == !entry->deleted, "G1: the log and the archive have seq %ld %d times", seq,
                entry->copies);
        REQUIRE(rows == 1 || entry->deleted || entry->message->rerouted || any_route_takes(model, seq),
                "G1: seq %ld has no route and is not dead", seq);
    } else if (!route->dropped && rows == 0 && !track->acknowledged && !(entry->deleted && track->discarded) &&
               model_owes(model, route, seq)) {
        const HeldBy *lease = model_lease_for(model, route, seq);
        REQUIRE(!track->adopted && lease->exists && lease->position < seq,
                "G1: r%d has passed seq %ld, which is not delivered or stored", route->index, seq);
    }
}

void commit_check(Model *model, const GArray *writes, const Process *writer)
{
    const Write *all = (const Write *)(void *)writes->data;
    for (guint i = 0; i < writes->len; i++) {
        if (all[i].table == TABLE_ROUTE || all[i].table == TABLE_FILTER) {
            model_load_routes(model);
            break;
        }
    }
    g_autoptr(GArray) touched = g_array_new(false, false, sizeof(Touched));
    g_autofree int64_t *unreported = g_new0(int64_t, model->routes->len);
    bool by_retention = world.scenario.forgets && writer != NULL && model_is_owner(model, &model->archiver, writer) &&
                        (all[0].table == TABLE_HISTORY);
    Commit commit = {model, writer, by_retention, touched, unreported};
    for (guint i = 0; i < writes->len; i++)
        apply(&commit, &all[i]);

    for (guint i = 0; i < writes->len; i++) {
        const Produced *message = all[i].table == TABLE_MESSAGE ? produced(all[i].values[0]) : NULL;
        REQUIRE(message == NULL || message->in_intake == (message->seq == 0),
                "G1: message %ld is not in exactly one of the intake and the log", message->id);
    }
    for (guint i = 0; i < touched->len; i++) {
        const Touched *range = &g_array_index(touched, Touched, i);
        for (int64_t seq = range->first_seq; seq <= range->last_seq; seq++)
            check_accounted_for(model, range->route, seq);
    }
    for (guint id = 0; id < model->routes->len; id++)
        REQUIRE(unreported[id] == 0, "G7: dead letters and their alerts differ by %ld", unreported[id]);
    REQUIRE(model->sequencer.position == model_head(model), "G1: the stored head is not the end of the log");
}
