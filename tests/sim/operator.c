#include "operator.h"

#include "model.h"
#include "ops/archive.h"
#include "ops/dead.h"
#include "ops/erase.h"
#include "ops/route.h"
#include "worker.h"

#define MAX_RUNNING 2

typedef enum {
    COMMAND_PAUSE,
    COMMAND_RESUME,
    COMMAND_REPLAY,
    COMMAND_DISCARD,
    COMMAND_REWIND,
    COMMAND_APPLY,
    COMMAND_DROP,
    COMMAND_ERASE,
    COMMAND_ARCHIVE,
} Kind;

typedef struct {
    Kind kind;
    Task task;
    char database[4], route[4], key[12];
    char rewind_to[MESSAGE_ID_LENGTH + 1];
} Command;

static int running;

/* In place of the real one, which would open connections and start threads. */
Result *databases_each(const Config *config, const char *name, G_GNUC_UNUSED DbOpenMode mode, DatabaseWork work,
                       const void *data, G_GNUC_UNUSED GError **error)
{
    Result *result = json_object_new_object();
    Result *entry = result_add_object(result_set_list(result, "databases"));
    result_set_text(entry, "name", name);
    g_autoptr(GError) failure = NULL;
    bool done = work(worker_running_db(), config_database(config, name), entry, data, &failure);
    result_set_text(entry, "error", done ? NULL : failure->message);
    return result;
}

static Result *execute(const Command *command, GError **error)
{
    const Task *task = &command->task;
    DeadSelection selection = {.until_us = NEVER, .all = true};
    selection.route = chance(0.3) ? command->route : NULL;
    selection.key = chance(0.3) ? command->key : NULL;
    switch (command->kind) {
    case COMMAND_PAUSE:
    case COMMAND_RESUME:
        return route_pause(task, command->route, command->kind == COMMAND_PAUSE, error);
    case COMMAND_REPLAY:
        return dead_replay(task, &selection, world.scenario.load == LOAD_LIGHT ? ONE_OF(30, 1000) : 10000, error);
    case COMMAND_DISCARD:
        return dead_discard(task, &selection, error);
    case COMMAND_REWIND:
        return route_rewind(task, command->route, command->rewind_to, error);
    case COMMAND_APPLY:
        return route_apply(task, command->route, error);
    case COMMAND_DROP:
        return route_drop(task, command->route, error);
    case COMMAND_ERASE:
        return erase_key(task, command->key, error);
    default:
        return archive_now(task, &task->config->retention, error);
    }
}

static void run(void *data, G_GNUC_UNUSED Db *db)
{
    const Command *command = data;
    g_autoptr(GError) error = NULL;
    g_autoptr(Result) result = execute(command, &error);
    trace("command %u ends: %s", command->kind, result != NULL ? json_object_to_json_string(result) : error->message);
}

static void done(Worker *worker, void *command, G_GNUC_UNUSED void *data)
{
    running--;
    worker_free(worker);
    g_free(command);
}

static void start(Kind kind, Database *database, int route)
{
    Command *command = g_new(Command, 1);
    *command = (Command){kind, {world.scenario.configs[between(0, GENERATIONS - 1)], command->database}};
    g_snprintf(command->database, sizeof command->database, "d%d", database->index);
    g_snprintf(command->route, sizeof command->route, "r%d", route);
    g_snprintf(command->key, sizeof command->key, "k%ld", between(0, world.scenario.keys - 1));
    const Produced *target = produced(between(0, produced_count()));
    bool named = target != NULL && target->public_id[0] != '\0';
    g_strlcpy(command->rewind_to, named ? target->public_id : "earliest", sizeof command->rewind_to);
    trace("command %u starts, with %s, %s and %s", kind, command->database, command->route, command->key);
    running++;
    worker_start(worker_new(database, NULL, 10 * SECOND, done, NULL), run, command);
}

void operator_meddle(void)
{
    const Scenario *scenario = &world.scenario;
    Database *database = world.databases[between(0, scenario->databases - 1)];
    const GPtrArray *routes = database->model->routes;
    if (running >= MAX_RUNNING || routes->len == 1)
        return;
    const ModelRoute *route = routes->pdata[between(1, routes->len - 1)];
    Kind kind = (Kind)between(0, scenario->calm ? COMMAND_RESUME : COMMAND_ARCHIVE);
    if (!scenario->express[route->index])
        start(route->paused && chance(0.5) ? COMMAND_RESUME : kind, database, route->index);
}

bool operator_tidy_up(void)
{
    for (int i = 0; i < world.scenario.databases && running == 0; i++) {
        for (int index = 0; index < MAX_ROUTES; index++) {
            const ModelRoute *route = model_route(world.databases[i]->model, index);
            if (route != NULL && route->paused && !route->dropped)
                start(COMMAND_RESUME, world.databases[i], index);
        }
    }
    return running == 0;
}
