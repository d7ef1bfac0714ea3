#include "txn/half_service.h"

#include <string.h>
#include <xxhash.h>

#include "core/error.h"
#include "core/suggest.h"
#include "service/latch.h"
#include "txn/half_check.h"
#include "txn/half_reconciler.h"

#define DESK_CONNECTIONS 4
#define DESK_QUEUE 1000
#define DESK_QUEUE_US (5 * SECOND)
#define DESK_LOCK_WAIT_US (2 * SECOND)
#define LAST_EFFORT_US (3 * SECOND)

/* Where cancels ask one business database. Each has its own threads, so that one which hangs delays no other. */
typedef struct {
    GThreadPool *threads;
    GAsyncQueue *idle;
    Db *connections[DESK_CONNECTIONS];
} Desk;

typedef struct HalfService {
    Config *config;
    Committer *committer;
    HalfReconciler *reconciler;
    Latch cancels;     /* held by each that has not been answered */
    GMutex lock;       /* for the rest */
    GHashTable *desks; /* by database, made on first use */
    bool closing;
} HalfService;

static void finish(HalfCall *call, const GError *error)
{
    HalfService *service = call->service;
    bool was_cancel = call->asked_at_us != 0 || call->change.event.action == HALF_CANCEL;
    call->done(call, error);
    if (was_cancel)
        latch_release(&service->cancels);
}

static void ask_at_desk(void *item, void *data)
{
    HalfCall *call = item;
    Desk *desk = data;
    g_autoptr(GError) error = NULL;
    Db *business = g_async_queue_pop(desk->idle);
    if (g_get_monotonic_time() - call->asked_at_us > DESK_QUEUE_US)
        outbox_fail(&error, OUTBOX_ERROR_BUSY, "the cancel waited too long for its turn at the check's database");
    else
        half_cancel_ask(&call->change, business, call->service->config->retention.decision_us, &error);
    g_async_queue_push(desk->idle, business);
    if (error != NULL || !committer_submit(call->service->committer, &call->write, &error))
        finish(call, error);
}

static void desk_free(Desk *desk)
{
    for (size_t i = 0; i < DESK_CONNECTIONS && desk->connections[i] != NULL; i++)
        db_interrupt(desk->connections[i]);
    g_thread_pool_free(desk->threads, false, true);
    for (size_t i = 0; i < DESK_CONNECTIONS; i++)
        db_free(desk->connections[i]);
    g_async_queue_unref(desk->idle);
    g_free(desk);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Desk, desk_free)

static Desk *desk_for(HalfService *service, const char *name, GError **error)
{
    Desk *found = g_hash_table_lookup(service->desks, name);
    if (found != NULL)
        return found;
    const DatabaseConfig *database = config_database(service->config, name);
    if (database == NULL) {
        outbox_fail(error, OUTBOX_ERROR_BUSY, "its check asks the database %s, which is not in this config", name);
        return NULL;
    }
    g_autoptr(Desk) desk = g_new0(Desk, 1);
    desk->threads = g_thread_pool_new(ask_at_desk, desk, DESK_CONNECTIONS, false, NULL);
    desk->idle = g_async_queue_new();
    for (size_t i = 0; i < DESK_CONNECTIONS; i++) {
        if ((desk->connections[i] = db_new(database->url, DB_OPEN_EXISTING, error)) == NULL)
            return NULL;
        db_limit_lock_wait(desk->connections[i], DESK_LOCK_WAIT_US);
        g_async_queue_push(desk->idle, desk->connections[i]);
    }
    g_hash_table_insert(service->desks, database->name, desk);
    return g_steal_pointer(&desk);
}

static bool queue_at_desk(HalfService *service, HalfCall *call, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    if (service->closing)
        return outbox_fail(error, OUTBOX_ERROR_BUSY, "this instance is stopping or reloading");
    Desk *desk = desk_for(service, half_checker_database(call->change.checker), error);
    if (desk == NULL)
        return false;
    if (g_thread_pool_unprocessed(desk->threads) >= DESK_QUEUE)
        return outbox_fail(error, OUTBOX_ERROR_BUSY, "too many cancels are waiting for the check's database");
    call->asked_at_us = g_get_monotonic_time();
    g_thread_pool_push(desk->threads, call, NULL);
    return true;
}

static bool apply(Db *db, Write **writes, size_t count, GError **error)
{
    g_autofree HalfChange **changes = g_new(HalfChange *, count);
    for (size_t i = 0; i < count; i++)
        changes[i] = &((HalfCall *)writes[i])->change;
    return half_apply(db, changes, count, error);
}

static void committed(Write *write, const GError *error)
{
    HalfCall *call = (HalfCall *)write;
    g_autoptr(GError) refusal = NULL;
    if (error == NULL && call->change.answer == HALF_ASK_DATABASE && queue_at_desk(call->service, call, &refusal))
        return;
    if (call->asked_at_us != 0)
        half_cancel_conclude(&call->change);
    finish(call, error != NULL ? error : refusal);
}

static const WriteKind HALF_WRITE = {apply, committed};

void half_submit(Services *services, HalfCall *call)
{
    const MessageRow *message = call->change.message;
    size_t bytes =
        message != NULL ? message->headers.length + message->payload.length + message->payload_bytes.length : 0;
    call->write = (Write){&HALF_WRITE, 1, bytes};
    call->asked_at_us = 0;
    g_autoptr(GError) error = NULL;
    HalfService *service = call->service = services_hold(services, &HALF_SERVICE);
    if (service != NULL && call->change.event.action == HALF_CANCEL)
        latch_hold(&service->cancels);
    if (service == NULL) {
        outbox_fail(&error, OUTBOX_ERROR_BUSY, "this instance is not serving half messages at the moment");
        call->done(call, error);
    } else if (!committer_submit(service->committer, &call->write, &error)) {
        finish(call, error);
    }
    services_let_go(services);
}

static const HalfCheckConfig *find_check(const HalfConfig *config, const char *name, GError **error)
{
    for (guint i = 0; i < config->checks->len; i++) {
        if (g_str_equal(((const HalfCheckConfig *)config->checks->pdata[i])->name, name))
            return config->checks->pdata[i];
    }
    g_autofree const char **names = g_new0(const char *, config->checks->len + 1);
    for (guint i = 0; i < config->checks->len; i++)
        names[i] = ((const HalfCheckConfig *)config->checks->pdata[i])->name;
    g_autofree char *hint = suggest_hint(name, names);
    outbox_fail(error, OUTBOX_ERROR_USAGE, "unknown check \"%s\"\nhint: %s", suggest_shown(name), hint);
    return NULL;
}

static bool pick_database(const HalfCheckConfig *check, const char **database, GError **error)
{
    const char *const *names = (const char *const *)check->databases;
    if (names == NULL)
        return *database == NULL || outbox_fail(error, OUTBOX_ERROR_USAGE,
                                                "check %s asks a service, so it takes no \"database\"", check->name);
    if (*database == NULL && names[1] != NULL)
        return outbox_fail(error, OUTBOX_ERROR_USAGE,
                           "\"database\" is missing\nhint: check %s has several; name that of the business transaction",
                           check->name);
    if (*database == NULL)
        *database = names[0];
    if (g_strv_contains(names, *database))
        return true;
    g_autofree char *hint = suggest_hint(*database, names);
    return outbox_fail(error, OUTBOX_ERROR_USAGE, "check %s has no database \"%s\"\nhint: %s", check->name,
                       suggest_shown(*database), hint);
}

/* Each part seeds the hash of the next, so bytes cannot move from one to another unnoticed. */
static int64_t fingerprint_of(const MessageRow *message, const char *checker)
{
    const Bytes parts[] = {{checker, strlen(checker)}, message->topic,   message->key,
                           message->idempotency_key,   message->headers, message->payload,
                           message->payload_bytes};
    uint64_t hash = (uint64_t)message->deliver_at_us;
    for (const Bytes *part = parts; part < parts + G_N_ELEMENTS(parts); part++)
        hash = XXH64(part->data, part->length, hash);
    return (int64_t)hash;
}

bool half_make_reserve(HalfChange *change, const HalfConfig *config, const MessageRow *message, const char *check,
                       const char *database, GError **error)
{
    const HalfCheckConfig *found = find_check(config, check, error);
    if (found == NULL || !pick_database(found, &database, error))
        return false;
    char *end = g_stpcpy(change->checker, found->name);
    if (database != NULL)
        g_stpcpy(g_stpcpy(end, "/"), database);
    change->message = message;
    change->event = (HalfEvent){HALF_RESERVE, .fingerprint = fingerprint_of(message, change->checker),
                                .has_decision_row = database != NULL, .policy = config->policy};
    return true;
}

static void close_service(void *state)
{
    HalfService *service = state;
    g_clear_pointer(&service->reconciler, half_reconciler_free);
    /* A cancel goes from the committer to a desk and back, so neither can simply be the first to end. */
    latch_await(&service->cancels, g_get_monotonic_time() + LAST_EFFORT_US);
    g_mutex_lock(&service->lock);
    service->closing = true;
    g_mutex_unlock(&service->lock);
    g_hash_table_unref(service->desks);
    g_clear_pointer(&service->committer, committer_free);
    latch_clear(&service->cancels);
    g_mutex_clear(&service->lock);
    g_free(service);
}

static void *open_service(G_GNUC_UNUSED Services *services, Config *config, G_GNUC_UNUSED void *previous,
                          GError **error)
{
    HalfService *service = g_new0(HalfService, 1);
    service->config = config;
    service->desks = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)desk_free);
    if ((service->reconciler = half_reconciler_new(config, error)) != NULL &&
        (service->committer = committer_new(config_database(config, config->half->database)->url, error)) != NULL)
        return service;
    close_service(service);
    return NULL;
}

static void start_service(void *state)
{
    half_reconciler_start(((HalfService *)state)->reconciler);
}

static bool is_wanted(const Config *config)
{
    return config->half != NULL;
}

const ServiceType HALF_SERVICE = {is_wanted, open_service, start_service, close_service};
