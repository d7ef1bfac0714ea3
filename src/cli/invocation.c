/* GOption and getopt are not used: their errors repeat values, which may be passwords. */
#include <string.h>

#include "cli/command.h"
#include "core/error.h"
#include "core/suggest.h"
#include "core/timestamp.h"

void invocation_free(Invocation *invocation)
{
    g_ptr_array_unref(invocation->arguments);
    g_hash_table_unref(invocation->options);
    g_free(invocation);
}

const char *invocation_argument(const Invocation *invocation, size_t index)
{
    return index < invocation->arguments->len ? invocation->arguments->pdata[index] : NULL;
}

const GPtrArray *invocation_values(const Invocation *invocation, const char *option)
{
    return g_hash_table_lookup(invocation->options, option);
}

const char *invocation_value(const Invocation *invocation, const char *option)
{
    const GPtrArray *values = invocation_values(invocation, option);
    return values != NULL ? values->pdata[0] : NULL;
}

bool invocation_has(const Invocation *invocation, const char *option)
{
    return invocation_values(invocation, option) != NULL;
}

static void add_value(Invocation *invocation, const char *option, const char *value)
{
    if (!invocation_has(invocation, option))
        g_hash_table_insert(invocation->options, (char *)option, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(invocation->options, option), (char *)value);
}

static const Option *find_option(const Command *command, const char *word, GError **error)
{
    const Option *tables[] = {COMMON_OPTIONS, command != NULL ? command->options : NULL};
    g_autofree char *flag = g_strndup(word, strcspn(word, "="));
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(0, g_free, true);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const Option *option = tables[i]; option != NULL && option->name != NULL; option++) {
            g_ptr_array_add(known, g_strconcat("--", option->name, NULL));
            if (strcmp(known->pdata[known->len - 1], flag) == 0)
                return option;
        }
    }
    if (flag[1] != '-' && flag[1] != '\0')
        flag[2] = '\0'; /* as in -psecret, the rest may be a value */
    g_autofree char *hint = suggest_hint(word[1] != '-' ? word : flag, (const char *const *)known->pdata);
    outbox_fail(error, OUTBOX_ERROR_USAGE, "unknown option %s%s\nhint: %s", suggest_shown(flag),
                command != NULL ? "" : " before the command", hint);
    return NULL;
}

/* Moves *argv to the option's last word. */
static bool take_option(Invocation *invocation, char ***argv, GError **error)
{
    const char *word = strcmp(**argv, "-h") == 0 ? "--help" : **argv;
    const Option *option = find_option(invocation->command, word, error);
    if (option == NULL)
        return false;
    const char *equals = strchr(word, '=');
    const char *value = equals != NULL ? equals + 1 : NULL;
    if (option->value == NULL && value != NULL)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "--%s takes no value", option->name);
    /* After an unset shell variable, the next option must not pass for the value. */
    if (option->value != NULL && value == NULL && (*argv)[1] != NULL && !g_str_has_prefix((*argv)[1], "--"))
        value = *++*argv;
    if (option->value != NULL && (value == NULL || value[0] == '\0'))
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "--%s needs a value\nhint: write --%s %s", option->name,
                           option->name, option->value);
    if (option->value != NULL && !option->repeats && invocation_has(invocation, option->name))
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "--%s is given twice", option->name);
    add_value(invocation, option->name, value);
    return true;
}

static const Command *find_command(const Command *const *commands, const char *name)
{
    while (*commands != NULL && strcmp((*commands)->name, name) != 0)
        commands++;
    return *commands;
}

static bool fail_command(const Command *const *commands, const char *first, const char *both, GError **error)
{
    g_autofree char *group = g_strconcat(first, " ", NULL);
    g_autoptr(GPtrArray) all = g_ptr_array_new_null_terminated(0, NULL, true);
    g_autoptr(GPtrArray) in_group = g_ptr_array_new_null_terminated(0, NULL, true);
    for (; *commands != NULL; commands++) {
        g_ptr_array_add(all, (char *)(*commands)->name);
        if (g_str_has_prefix((*commands)->name, group))
            g_ptr_array_add(in_group, (char *)(*commands)->name);
    }
    const char *typed = in_group->len > 0 ? both : first;
    g_autofree char *hint = suggest_hint(typed, (const char *const *)(in_group->len > 0 ? in_group : all)->pdata);
    return outbox_fail(error, OUTBOX_ERROR_USAGE, "unknown command \"%s\"\nhint: %s", suggest_shown(typed), hint);
}

/* Moves *argv to the command's last word. */
static bool take_command(Invocation *invocation, const Command *const *commands, char ***argv, GError **error)
{
    const char *first = **argv;
    const char *second = (*argv)[1] != NULL && (*argv)[1][0] != '-' ? (*argv)[1] : NULL;
    g_autofree char *both = g_strjoin(" ", first, second, NULL);
    if (strcmp(first, "help") == 0 || strcmp(first, "version") == 0)
        add_value(invocation, first, NULL);
    else if (second != NULL && (invocation->command = find_command(commands, both)) != NULL)
        ++*argv;
    else if ((invocation->command = find_command(commands, first)) == NULL)
        return fail_command(commands, first, both, error);
    return true;
}

static bool check_complete(const Invocation *invocation, GError **error)
{
    const Command *command = invocation->command;
    if (invocation_has(invocation, "help") || invocation_has(invocation, "version"))
        return true;
    if (command == NULL)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "no command was given\nhint: outboxd --help lists them");
    size_t count = invocation->arguments->len;
    if (count < command->min_arguments || count > command->max_arguments)
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "too %s arguments\nhint: usage: outboxd %s [OPTIONS] %s",
                           count < command->min_arguments ? "few" : "many", command->name,
                           command->arguments != NULL ? command->arguments : "");
    if (invocation_has(invocation, "config") && invocation_has(invocation, "db"))
        return outbox_fail(error, OUTBOX_ERROR_USAGE, "give either --config or --db, not both");
    return true;
}

Invocation *invocation_parse(const Command *const *commands, char **argv, GError **error)
{
    g_autoptr(Invocation) invocation = g_new0(Invocation, 1);
    invocation->arguments = g_ptr_array_new();
    invocation->options = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    bool options_ended = false;
    for (; *argv != NULL; argv++) {
        const char *word = *argv;
        bool taken = true;
        if (!options_ended && strcmp(word, "--") == 0)
            options_ended = true;
        else if (!options_ended && word[0] == '-' && word[1] != '\0' && !g_ascii_isdigit(word[1]))
            taken = take_option(invocation, &argv, error);
        else if (invocation->command == NULL)
            taken = take_command(invocation, commands, &argv, error);
        else
            g_ptr_array_add(invocation->arguments, *argv);
        if (!taken)
            return NULL;
    }
    return check_complete(invocation, error) ? g_steal_pointer(&invocation) : NULL;
}

bool invocation_time(const Invocation *invocation, const char *option, int64_t *time_us, GError **error)
{
    const char *text = invocation_value(invocation, option);
    return text == NULL || timestamp_parse_from(text, g_get_real_time(), time_us) ||
           outbox_fail(error, OUTBOX_ERROR_USAGE,
                       "--%s: not a time: \"%s\"\nhint: write it with its zone, as in " TIMESTAMP_EXAMPLES
                       ", or from now, as in +10m or -2h",
                       option, suggest_shown_time(text));
}

const char *invocation_config_path(const Invocation *invocation)
{
    if (invocation_has(invocation, "db"))
        return NULL;
    return invocation_has(invocation, "config") ? invocation_value(invocation, "config") : "outboxd.yaml";
}

Config *invocation_config(const Invocation *invocation, GError **error)
{
    const char *path = invocation_config_path(invocation);
    if (path != NULL)
        return config_load(path, error);
    return config_from_urls(invocation_value(invocation, "db"), invocation_value(invocation, "to"), error);
}
