#include "cli/operate.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

#include "core/error.h"
#include "core/suggest.h"

#define PROGRESS_US SECOND

static atomic_bool stop_wanted;

static void want_stop(int signal_number G_GNUC_UNUSED)
{
    stop_wanted = true;
}

/* Each database has a thread of its own. */
static bool show_progress(void *data G_GNUC_UNUSED, const char *database, const char *done, int64_t count)
{
    static _Thread_local int64_t shown_at_us;
    int64_t now_us = g_get_monotonic_time();
    if (shown_at_us == 0) {
        shown_at_us = now_us;
        /* Only once there are batches to stop between. A second signal ends the process, which is safe too. */
        struct sigaction stop = {.sa_handler = want_stop, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
        sigaction(SIGINT, &stop, NULL);
        sigaction(SIGTERM, &stop, NULL);
    } else if (now_us - shown_at_us >= PROGRESS_US) {
        shown_at_us = now_us;
        fprintf(stderr, "database %s: %" PRId64 " %s so far\n", database, count, done);
    }
    return !stop_wanted;
}

bool operate(const Invocation *invocation, Action action, const Table *tables, Presenter present, GError **error)
{
    g_autoptr(Config) config = invocation_config(invocation, error);
    if (config == NULL)
        return false;
    Task task = {config, invocation_value(invocation, "database"), invocation_has(invocation, "dry-run"),
                 show_progress};
    g_autoptr(Result) result = action(invocation, &task, error);
    if (result == NULL)
        return *error == NULL;
    print_report(invocation, result, tables != NULL ? tables : &(const Table){0});
    if (present != NULL && !invocation_has(invocation, "json"))
        present(invocation, result);
    if (task.dry_run && !invocation_has(invocation, "json"))
        puts("This was a dry run: nothing was changed.");
    return databases_succeeded(result, error);
}

bool operate_count(const Invocation *invocation, const char *option, int64_t max, int64_t *value, GError **error)
{
    const char *text = invocation_value(invocation, option);
    return text == NULL || g_ascii_string_to_signed(text, 10, 1, max, value, NULL) ||
           outbox_fail(error, OUTBOX_ERROR_USAGE, "--%s: \"%s\" is not a whole number from 1 to %" PRId64, option,
                       suggest_shown(text), max);
}

Result *operate_item(const Result *object, const char *list, size_t index)
{
    return json_object_array_get_idx(json_object_object_get(object, list), index);
}
