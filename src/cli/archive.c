#include "ops/archive.h"

#include <errno.h>
#include <stdio.h>

#include "cli/operate.h"
#include "core/error.h"
#include "core/suggest.h"
#include "core/timestamp.h"

static Result *archive_action(const Invocation *invocation, const Task *task, GError **error)
{
    RetentionConfig retention = task->config->retention;
    const char *age = invocation_value(invocation, "older-than");
    if (age != NULL && !duration_parse(age, &retention.log_us)) {
        outbox_fail(error, OUTBOX_ERROR_USAGE, "--older-than: \"%s\" is not a duration\nhint: write " DURATION_EXAMPLES,
                    suggest_shown_time(age));
        return NULL;
    }
    return archive_now(task, &retention, error);
}

static bool archive(const Invocation *invocation, GError **error)
{
    static const Column COLUMNS[] = {
        {"DATABASE", "name"},
        {"ARCHIVED", "archived", CELL_COUNT},
        {"DELETED", "deleted", CELL_COUNT},
        {"DEAD DISCARDED", "discarded", CELL_COUNT},
        {"INBOX DELETED", "inbox_deleted", CELL_COUNT},
        {"HALF DELETED", "half_deleted", CELL_COUNT},
        {"DECISIONS DELETED", "decisions_deleted", CELL_COUNT},
        {0},
    };
    return operate(invocation, archive_action, (const Table[]){{"databases", COLUMNS}, {0}}, NULL, error);
}

static bool write_line(Result *message, void *data G_GNUC_UNUSED, GError **error)
{
    print_json_line(message);
    return !ferror(stdout) || outbox_fail(error, OUTBOX_ERROR_FAILED, "cannot write the export: %s", g_strerror(errno));
}

static Result *export_action(const Invocation *invocation, const Task *task, GError **error)
{
    int64_t since_us = 0;
    int64_t until_us = NEVER;
    if (invocation_time(invocation, "since", &since_us, error) &&
        invocation_time(invocation, "until", &until_us, error))
        archive_export(task, since_us, until_us, write_line, NULL, error);
    return NULL;
}

static bool export(const Invocation *invocation, GError **error)
{
    return operate(invocation, export_action, NULL, NULL, error);
}

static const Option ARCHIVE_OPTIONS[] = {
    {"older-than", "DURATION", "In place of retention.log; 0 archives all that has been passed."},
    DATABASE_OPTION,
    DRY_RUN_OPTION,
    JSON_OPTION,
    {0},
};

const Command ARCHIVE_COMMAND = {
    .name = "archive",
    .summary = "Archive old messages now, and apply the retention settings.",
    .description = "Relays do the same by themselves. It is safe beside them, and can be interrupted and repeated.",
    .options = ARCHIVE_OPTIONS,
    .examples = (const char *const[]){"outboxd archive", "outboxd archive --older-than 1h --dry-run", NULL},
    .run = archive,
};

static const Option EXPORT_OPTIONS[] = {
    {"since", "TIME", "Only messages logged at or after this time, such as -30d."},
    {"until", "TIME", "Only messages logged before this time."},
    DATABASE_OPTION,
    {"json", NULL, "Changes nothing: the output is always JSON Lines."},
    {0},
};

const Command ARCHIVE_EXPORT_COMMAND = {
    .name = "archive export",
    .summary = "Write the messages of a time range as JSON Lines.",
    .description =
        "It covers the archive and the log, one database after the other, oldest first, and deletes nothing.",
    .options = EXPORT_OPTIONS,
    .examples = (const char *const[]){"outboxd archive export --since -30d --until -1d > messages.jsonl", NULL},
    .run = export,
};
