#include "cli/help.h"

#define TERM_COLUMNS 24

static char *option_term(const Option *option)
{
    return g_strconcat("--", option->name, option->value != NULL ? " " : NULL, option->value, NULL);
}

static char *usage_line(const Command *command)
{
    return g_strjoin(" ", "outboxd", command->name, "[OPTIONS]", command->arguments, NULL);
}

static void append_options(GString *text, const Option *options)
{
    for (; options->name != NULL; options++) {
        g_autofree char *term = option_term(options);
        g_string_append_printf(text, "  %-*s %s\n", TERM_COLUMNS, term, options->help);
    }
}

static void append_examples(GString *text, const Command *command, const char *indent)
{
    for (const char *const *example = command->examples; *example != NULL; example++)
        g_string_append_printf(text, "%s%s\n", indent, *example);
}

static char *overview(void)
{
    GString *text = g_string_new("outboxd delivers the messages that applications commit with their data.\n\n"
                                 "Usage: outboxd COMMAND [OPTIONS]\n\nCommands:\n");
    for (const Command *const *command = COMMANDS; *command != NULL; command++)
        g_string_append_printf(text, "  %-*s %s\n", TERM_COLUMNS, (*command)->name, (*command)->summary);
    g_string_append(text, "\nOptions of every command:\n");
    append_options(text, COMMON_OPTIONS);
    g_string_append(text,
                    "\nExample:\n"
                    "  outboxd init --db sqlite:shop.db\n"
                    "  outboxd send --db sqlite:shop.db order.created '{\"id\":42}'\n"
                    "  outboxd run --db sqlite:shop.db --to http://127.0.0.1:8080/hook\n\n"
                    "outboxd COMMAND --help tells more. Exit status: 0 fine, 1 failed, 2 wrong usage or config.\n");
    return g_string_free(text, false);
}

char *help_text(const Command *command)
{
    if (command == NULL)
        return overview();
    g_autofree char *usage = usage_line(command);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s\n\nUsage: %s\n\n%s\n\nOptions:\n", command->summary, usage, command->description);
    append_options(text, command->options);
    append_options(text, COMMON_OPTIONS);
    g_string_append(text, "\nExamples:\n");
    append_examples(text, command, "  ");
    return g_string_free(text, false);
}

static void append_option_table(GString *page, const Option *options)
{
    if (options->name != NULL)
        g_string_append(page, "\n| Option | Meaning |\n|---|---|\n");
    for (; options->name != NULL; options++) {
        g_autofree char *term = option_term(options);
        g_string_append_printf(page, "| `%s` | %s |\n", term, options->help);
    }
}

char *help_reference(void)
{
    GString *page = g_string_new("Every command takes these options.\n");
    append_option_table(page, COMMON_OPTIONS);
    for (const Command *const *each = COMMANDS; *each != NULL; each++) {
        const Command *command = *each;
        g_autofree char *usage = usage_line(command);
        g_string_append_printf(page, "\n### %s\n\n%s\n\n`%s`\n\n%s\n", command->name, command->summary, usage,
                               command->description);
        append_option_table(page, command->options);
        g_string_append(page, "\n```sh\n");
        append_examples(page, command, "");
        g_string_append(page, "```\n");
    }
    return g_string_free(page, false);
}
