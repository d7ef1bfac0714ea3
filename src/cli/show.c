#include "ops/show.h"

#include <stdio.h>
#include <string.h>

#include "cli/operate.h"
#include "core/error.h"
#include "core/text.h"

#define VALUE_MAX_BYTES 600

static void print_field(int indent, const char *label, const char *text)
{
    if (text == NULL)
        return;
    g_autofree char *clean = text_clean(text, strlen(text), VALUE_MAX_BYTES);
    printf("%*s%-*s %s\n", indent, "", 18 - indent, label, clean);
}

static void print_route(const Result *route)
{
    const char *name = result_get_text(route, "route");
    g_autofree char *label = name != NULL ? text_clean(name, strlen(name), VALUE_MAX_BYTES) : g_strdup("(no route)");
    g_autofree char *verdict =
        g_strjoin(": ", result_get_text(route, "status"), result_get_text(route, "reason"), NULL);
    print_field(2, label, verdict);
    if (json_object_get_int64(json_object_object_get(route, "attempts")) > 0)
        print_field(4, "attempts", result_get_text(route, "attempts"));
    Result *item = NULL;
    for (size_t i = 0; (item = operate_item(route, "errors", i)) != NULL; i++) {
        g_autofree char *line = g_strjoin("  ", result_get_text(item, "at"), result_get_text(item, "error"), NULL);
        print_field(4, "failed", line);
    }
    if (operate_item(route, "errors", 0) == NULL)
        print_field(4, "error", result_get_text(route, "last_error"));
    print_field(4, "next attempt", result_get_text(route, "next_attempt_at"));
    print_field(4, "ended", result_get_text(route, "ended_at"));
    for (size_t i = 0; (item = operate_item(route, "commands", i)) != NULL; i++)
        print_field(4, "you can run", json_object_get_string(item));
}

static void print_message(const Result *message)
{
    static const char *const FIELDS[][2] = {
        {"database", "database"},  {"topic", "topic"},
        {"key", "msg_key"},        {"idempotency key", "idempotency_key"},
        {"created", "created_at"}, {"deliver at", "deliver_at"},
        {"kept in", "kept_in"},
    };
    print_field(0, "message", result_get_text(message, "message_id"));
    for (size_t i = 0; i < G_N_ELEMENTS(FIELDS); i++)
        print_field(0, FIELDS[i][0], result_get_text(message, FIELDS[i][1]));
    if (json_object_get_boolean(json_object_object_get(message, "erased")))
        print_field(0, "content", "erased");
    puts(operate_item(message, "routes", 0) != NULL ? "routes" : "The routes that took it have been dropped.");
    const Result *route = NULL;
    for (size_t i = 0; (route = operate_item(message, "routes", i)) != NULL; i++)
        print_route(route);
}

static void present(const Invocation *invocation G_GNUC_UNUSED, Result *result)
{
    const Result *item = NULL;
    for (size_t i = 0; (item = operate_item(result, "messages", i)) != NULL; i++) {
        fputs(i > 0 ? "\n" : "", stdout);
        print_message(item);
    }
    for (size_t i = 0; (item = operate_item(result, "databases", i)) != NULL; i++) {
        if (json_object_get_boolean(json_object_object_get(item, "more")))
            printf("\nDatabase %s has earlier messages with this key: raise --limit.\n", result_get_text(item, "name"));
    }
}

static Result *action(const Invocation *invocation, const Task *task, GError **error)
{
    const char *id = invocation_argument(invocation, 0);
    int64_t limit = SHOW_DEFAULT_LIMIT;
    if (!operate_count(invocation, "limit", SHOW_MAX_LIMIT, &limit, error))
        return NULL;
    return id != NULL ? show_id(task, id, error) : show_key(task, invocation_value(invocation, "key"), limit, error);
}

static bool show(const Invocation *invocation, GError **error)
{
    if ((invocation_argument(invocation, 0) != NULL) == invocation_has(invocation, "key"))
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "give either a message id or --key KEY");
    return operate(invocation, action, NULL, present, error);
}

static const Option OPTIONS[] = {
    {"key", "KEY", "The latest messages with this msg_key, in place of an id."},
    {"limit", "N", "At most this many from each database; " G_STRINGIFY(SHOW_DEFAULT_LIMIT) " by default."},
    DATABASE_OPTION,
    JSON_OPTION,
    {0},
};

const Command SHOW_COMMAND = {
    .name = "show",
    .arguments = "[ID]",
    .max_arguments = 1,
    .summary = "Tell what happened to a message, and what to do about it.",
    .description = "For each route: its status, attempts and errors, what it waits for, and the commands that help.\n"
                   "Payloads are not shown. The exit status is 1 if there is no such message.",
    .options = OPTIONS,
    .examples = (const char *const[]){"outboxd show --key order-42", NULL},
    .run = show,
};
