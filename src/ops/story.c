#include "ops/story.h"

#include "store/lease.h"
#include "store/trace.h"

typedef struct {
    const Site *site;
    const DbRows *progress;
    const DbRows *rows; /* from trace_message */
    const Message *message;
    Result *routes;
} Story;

/* The message on one route. */
typedef struct {
    const Story *story;
    const StoredRoute *route; /* NULL for none */
    Result *result;
    int64_t position; /* these three are its shard's */
    bool served;
    const char *throttled_by;
} Leg;

static Leg leg_add(const Story *story, const StoredRoute *route)
{
    static const char *const UNKNOWN[] = {"status",     "reason",   "next_attempt_at",
                                          "last_error", "ended_at", "blocked_by"};
    Leg leg = {story, route, result_add_object(story->routes)};
    result_set_text(leg.result, "route", route != NULL ? route->name : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(UNKNOWN); i++)
        result_set_text(leg.result, UNKNOWN[i], NULL);
    result_set_int(leg.result, "retry_count", 0);
    result_set_int(leg.result, "attempts", 0);
    result_set_list(leg.result, "errors");
    result_set_list(leg.result, "commands");

    const DbRows *leases = story->progress;
    for (size_t row = 0; row < db_rows_count(leases); row++) {
        if (db_rows_int(leases, row, PROGRESS_ROUTE_ID) == (route != NULL ? route->id : LEASE_SEQUENCER) &&
            db_rows_int(leases, row, PROGRESS_SHARD) ==
                (route != NULL ? story->message->key_hash % route->shards : 0)) {
            leg.position = db_rows_int(leases, row, PROGRESS_POSITION);
            leg.served = db_rows_int(leases, row, PROGRESS_SERVED) > 0;
            leg.throttled_by = db_rows_text(leases, row, PROGRESS_THROTTLED_BY);
        }
    }
    return leg;
}

/* Each call adds a clause. */
static void explain(const Leg *leg, const char *reason, const char *detail)
{
    const char *before = result_get_text(leg->result, "reason");
    g_autofree char *text = g_strconcat(before != NULL ? before : "", before != NULL ? "; " : "", reason, detail, NULL);
    result_set_text(leg->result, "reason", text);
}

static void conclude(const Leg *leg, const char *status, const char *reason)
{
    result_set_text(leg->result, "status", status);
    explain(leg, reason, NULL);
}

/* Takes over the command. */
static void advise(const Leg *leg, char *command)
{
    json_object_array_add(json_object_object_get(leg->result, "commands"), result_text(command));
    g_free(command);
}

static void advise_on_dead(const Leg *leg, const char *id)
{
    const char *name = leg->route != NULL ? leg->route->name : NULL;
    advise(leg, g_strconcat("outboxd dead replay ", id, name != NULL ? " --route " : " --no-route", name, NULL));
    advise(leg, g_strconcat("outboxd dead discard ", id, name != NULL ? " --route " : " --no-route", name, NULL));
}

static void explain_route_state(const Leg *leg)
{
    if (leg->route != NULL && leg->route->paused) {
        explain(leg, "the route is paused", NULL);
        advise(leg, g_strconcat("outboxd route resume ", leg->route->name, NULL));
    }
    if (!leg->served) {
        explain(leg, leg->route != NULL ? "no relay serves the route" : "no relay is running", NULL);
        advise(leg, g_strdup("outboxd run"));
    } else if (leg->throttled_by != NULL) {
        explain(leg, "the route is throttled by ", leg->throttled_by);
    }
}

static bool explain_queue(const Leg *leg, GError **error)
{
    const Site *site = leg->story->site;
    const Message *message = leg->story->message;
    QueueFront front = {NEVER};
    if (message->key != NULL && !trace_queue_front(site->db, leg->route->id, message->key_hash, &front, error))
        return false;
    if (front.seq >= message->seq)
        return true;
    site_set_id(site, leg->result, "blocked_by", front.origin);
    const char *id = result_get_text(leg->result, "blocked_by");
    explain(leg, front.dead ? "its key is held by the dead letter " : "its key is held by the earlier message ", id);
    if (front.dead)
        advise_on_dead(leg, id);
    else
        advise(leg, g_strconcat("outboxd show ", id, NULL));
    return true;
}

static void set_attempts(const Leg *leg, size_t row)
{
    const DbRows *rows = leg->story->rows;
    result_set_int(leg->result, "retry_count", db_rows_int(rows, row, TRACE_RETRY_COUNT));
    result_set_int(leg->result, "attempts", db_rows_int(rows, row, TRACE_ATTEMPTS));
    result_set_text(leg->result, "last_error", db_rows_text(rows, row, TRACE_LAST_ERROR));
    const char *trail = db_rows_text(rows, row, TRACE_TRAIL);
    g_auto(GStrv) lines = g_strsplit(trail != NULL ? trail : "", "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        char *text = NULL;
        Result *failure = result_add_object(json_object_object_get(leg->result, "errors"));
        result_set_time(failure, "at", g_ascii_strtoll(*line, &text, 10));
        result_set_text(failure, "error", text + (*text == ' '));
    }
}

static bool tell_pending(const Leg *leg, size_t row, GError **error)
{
    const Story *story = leg->story;
    bool failed = db_rows_int(story->rows, row, TRACE_RETRY_COUNT) > 0;
    bool waits = db_rows_is_null(story->rows, row, TRACE_TIME);
    bool delayed = story->message->deliver_at_us > story->site->now_us;
    conclude(leg, failed ? "FAIL" : "INIT",
             failed    ? "it failed, and will be retried"
             : delayed ? "its deliver_at has not come"
                       : "not delivered yet");
    if (!waits)
        result_set_time(leg->result, "next_attempt_at", db_rows_int(story->rows, row, TRACE_TIME));
    explain_route_state(leg);
    return !waits || explain_queue(leg, error);
}

static bool tell_exception(const Leg *leg, size_t row, GError **error)
{
    const DbRows *rows = leg->story->rows;
    set_attempts(leg, row);
    int64_t place = db_rows_int(rows, row, TRACE_PLACE);
    if (place == PLACE_RETRY)
        return tell_pending(leg, row, error);
    result_set_time(leg->result, "ended_at", db_rows_int(rows, row, TRACE_TIME));
    if (place == PLACE_DEAD) {
        conclude(leg, "DEAD", leg->route != NULL ? "it will not be tried again by itself" : "no route took it");
        advise_on_dead(leg, leg->story->message->id);
    } else if (db_rows_int(rows, row, TRACE_DISCARDED) != 0) {
        conclude(leg, "DISCARDED", "it was discarded or erased, and will not be sent");
    } else {
        conclude(leg, "SUCCESS", "the destination acknowledged it");
    }
    return true;
}

static bool tell_route(const Story *story, const StoredRoute *route, GError **error)
{
    for (size_t row = 0; row < db_rows_count(story->rows); row++) {
        if (db_rows_int(story->rows, row, TRACE_PLACE) >= PLACE_RETRY &&
            db_rows_int(story->rows, row, TRACE_ROUTE_ID) == (route != NULL ? route->id : ROUTE_NONE)) {
            Leg leg = leg_add(story, route);
            return tell_exception(&leg, row, error);
        }
    }
    const Message *message = story->message;
    if (route == NULL || db_rows_int(story->rows, 0, TRACE_PLACE) > PLACE_ARCHIVE ||
        !stored_route_takes(route, message->seq, message->topic))
        return true;
    Leg leg = leg_add(story, route);
    if (message->seq <= leg.position) {
        conclude(&leg, "SUCCESS", "the destination acknowledged it");
        result_set_int(leg.result, "attempts", 1);
        return true;
    }
    conclude(&leg, "INIT", "it is in the route's backlog");
    explain_route_state(&leg);
    return explain_queue(&leg, error);
}

static void set_message(const Story *story, Result *result)
{
    static const char *const PLACES[] = {[PLACE_INTAKE] = "intake", [PLACE_LOG] = "log", [PLACE_ARCHIVE] = "archive"};
    const Message *message = story->message;
    int64_t place = db_rows_int(story->rows, 0, TRACE_PLACE);
    result_set_text(result, "database", story->site->name);
    result_set_text(result, "message_id", message->id);
    result_set_text(result, "topic", db_rows_text(story->rows, 0, TRACE_TOPIC));
    result_set_text(result, "msg_key", message->key);
    result_set_text(result, "idempotency_key", db_rows_text(story->rows, 0, TRACE_IDEMPOTENCY_KEY));
    result_set_time(result, "created_at", message->origin.created_at_us);
    result_set_time(result, "deliver_at", message->deliver_at_us > 0 ? message->deliver_at_us : NEVER);
    result_set_text(result, "kept_in", place <= PLACE_ARCHIVE ? PLACES[place] : NULL);
    result_set_bool(result, "erased", db_rows_int(story->rows, 0, TRACE_ERASED) != 0);
}

bool story_add(const Site *site, const DbRows *progress, MessageOrigin origin, Result *list, GError **error)
{
    g_autoptr(DbRows) rows = trace_message(site->db, origin, error);
    if (rows == NULL || db_rows_count(rows) == 0)
        return rows != NULL;
    MessageRow first = {
        .seq = db_rows_int(rows, 0, TRACE_SEQ),
        .origin = origin,
        .deliver_at_us = db_rows_int(rows, 0, TRACE_DELIVER_AT),
        .topic = db_rows_bytes(rows, 0, TRACE_TOPIC),
        .key = db_rows_bytes(rows, 0, TRACE_KEY),
    };
    g_autoptr(Message) message = message_new(site->installation, &first);
    Result *result = result_add_object(list);
    Story story = {site, progress, rows, message};
    set_message(&story, result);
    story.routes = result_set_list(result, "routes");

    if (db_rows_int(rows, 0, TRACE_PLACE) == PLACE_INTAKE) {
        Leg leg = leg_add(&story, NULL);
        conclude(&leg, "INIT", "it is committed, and not yet routed");
        explain_route_state(&leg);
        return true;
    }
    bool told = tell_route(&story, NULL, error);
    for (guint i = 0; told && i < site->catalog->routes->len; i++) {
        const StoredRoute *route = site->catalog->routes->pdata[i];
        told = route->dropped || tell_route(&story, route, error);
    }
    return told;
}
