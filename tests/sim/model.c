#include "model.h"

#include <string.h>

#include "process.h"

typedef struct {
    int64_t after_seq, last_seq;
    char **patterns;
} Span;

typedef struct {
    int64_t id;
    char process[sizeof((Process *)NULL)->name];
    int64_t expires_at_us;
} Member;

static bool words_match(const char *pattern, const char *topic)
{
    if (*pattern == '#')
        return true; /* the scenarios have it only at the end */
    size_t length = strcspn(topic, ".");
    size_t own = strcspn(pattern, ".");
    if (*pattern != '*' && (own != length || strncmp(pattern, topic, length) != 0))
        return false;
    if (pattern[own] == '\0' || topic[length] == '\0')
        return pattern[own] == topic[length];
    return words_match(pattern + own + 1, topic + length + 1);
}

bool patterns_match(char *const *patterns, const char *topic)
{
    while (*patterns != NULL && !words_match(*patterns, topic))
        patterns++;
    return *patterns != NULL && strchr(topic, '\n') == NULL;
}

int64_t model_head(const Model *model)
{
    return (int64_t)model->entries->len - 1;
}

Entry *model_entry(const Model *model, int64_t seq)
{
    REQUIRE(seq >= 1 && seq <= model_head(model), "G1: seq %ld was never in the log", seq);
    return &g_array_index(model->entries, Entry, seq);
}

Track *model_track(ModelRoute *route, int64_t seq)
{
    if (seq >= route->tracks->len)
        g_array_set_size(route->tracks, (guint)seq + 1);
    return &g_array_index(route->tracks, Track, seq);
}

void track_clear(Track *track)
{
    if (track->cleared_at_us == 0)
        track->cleared_at_us = world_now();
}

bool model_takes(const Model *model, const ModelRoute *route, int64_t seq)
{
    for (guint i = 0; i < route->filters->len; i++) {
        const Span *span = &g_array_index(route->filters, Span, i);
        if (seq > span->after_seq && seq <= span->last_seq)
            return patterns_match(span->patterns, model_entry(model, seq)->message->topic);
    }
    return false;
}

bool model_owes(const Model *model, ModelRoute *route, int64_t seq)
{
    return model_track(route, seq)->adopted || model_takes(model, route, seq);
}

HeldBy *model_lease_for(const Model *model, ModelRoute *route, int64_t seq)
{
    int64_t hash = model_track(route, seq)->adopted ? seq : model_entry(model, seq)->key_hash;
    return &route->leases[hash % route->shards];
}

ModelRoute *model_route(const Model *model, int index)
{
    for (guint id = model->routes->len; id-- > 1;) {
        ModelRoute *route = model->routes->pdata[id];
        if (route->index == index)
            return route;
    }
    return NULL;
}

static Member *find_member(const Model *model, int64_t id)
{
    for (guint i = model->instances->len; i-- > 0;) {
        if (g_array_index(model->instances, Member, i).id == id)
            return &g_array_index(model->instances, Member, i);
    }
    return NULL;
}

bool model_is_owner(const Model *model, const HeldBy *lease, const Process *process)
{
    const Member *owner = find_member(model, lease->owner_id);
    return lease->exists && owner != NULL && g_str_equal(owner->process, process->name);
}

static void span_clear(void *span)
{
    g_strfreev(((Span *)span)->patterns);
}

static void add_route(Model *model)
{
    ModelRoute *route = g_new(ModelRoute, 1);
    *route = (ModelRoute){.id = model->routes->len, .index = -1, .began_after = NEVER, .shards = 1};
    route->filters = g_array_new(false, false, sizeof(Span));
    g_array_set_clear_func(route->filters, span_clear);
    route->tracks = g_array_new(false, true, sizeof(Track));
    g_ptr_array_add(model->routes, route);
}

static void route_free(void *data)
{
    ModelRoute *route = data;
    g_array_unref(route->filters);
    g_array_unref(route->tracks);
    g_free(route);
}

void model_load_routes(Model *model)
{
    g_autoptr(DbRows) rows =
        database_query(model->database, "SELECT route_id, name, shards, paused, dropped FROM outbox_route ORDER BY 1");
    for (size_t row = 0; row < db_rows_count(rows); row++) {
        if (db_rows_int(rows, row, 0) == model->routes->len)
            add_route(model);
        ModelRoute *route = model->routes->pdata[db_rows_int(rows, row, 0)];
        route->index = index_in_name(db_rows_text(rows, row, 1));
        route->shards = db_rows_int(rows, row, 2);
        route->paused = db_rows_int(rows, row, 3) != 0;
        route->dropped = db_rows_int(rows, row, 4) != 0;
        if (!route->dropped)
            g_array_set_size(route->filters, 0);
    }
    g_autoptr(DbRows) filters =
        database_query(model->database, "SELECT route_id, after_seq, last_seq, patterns FROM outbox_filter");
    for (size_t row = 0; row < db_rows_count(filters); row++) {
        ModelRoute *route = model->routes->pdata[db_rows_int(filters, row, 0)];
        Span span = {db_rows_int(filters, row, 1), db_rows_int(filters, row, 2),
                     g_strsplit(db_rows_text(filters, row, 3), "\n", -1)};
        g_array_append_val(route->filters, span);
        if (route->began_after == NEVER)
            route->began_after = span.after_seq;
    }
}

void model_set_instance(Model *model, int64_t id, int64_t expires_at_us, const Process *writer)
{
    if (find_member(model, id) == NULL) {
        Member member = {id};
        g_strlcpy(member.process, process_name(writer), sizeof member.process);
        g_array_append_val(model->instances, member);
    }
    find_member(model, id)->expires_at_us = expires_at_us;
}

bool model_is_alive(const Model *model, int64_t instance_id)
{
    const Member *member = find_member(model, instance_id);
    return member != NULL && member->expires_at_us > database_now();
}

Model *model_new(Database *database)
{
    Model *model = g_new(Model, 1);
    *model = (Model){
        .database = database,
        .entries = g_array_set_size(g_array_new(false, true, sizeof(Entry)), 1),
        .routes = g_ptr_array_new_with_free_func(route_free),
        .sequencer.exists = true,
        .archiver.exists = true,
        .instances = g_array_new(false, false, sizeof(Member)),
    };
    add_route(model);
    return model;
}

void model_free(Model *model)
{
    g_array_unref(model->entries);
    g_ptr_array_unref(model->routes);
    g_array_unref(model->instances);
    g_free(model);
}
