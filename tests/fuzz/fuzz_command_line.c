/* A command line, with a word on each line. It is read, and not run. */
#include "cli/command.h"
#include "fuzz.h"
#include "refusal.h"

static void fuzz(Bytes input)
{
    g_autofree char *text = fuzz_text(input);
    g_auto(GStrv) words = g_strsplit(text, "\n", -1);
    g_autoptr(GError) error = NULL;
    g_autoptr(Invocation) invocation = invocation_parse(COMMANDS, words, &error);
    int64_t time_us = 0;
    if (invocation == NULL || !invocation_time(invocation, "deliver-at", &time_us, &error))
        fuzz_check_refusal(error);
    else if (!invocation_has(invocation, "help") && !invocation_has(invocation, "version"))
        g_assert(invocation->arguments->len == CLAMP(invocation->arguments->len, invocation->command->min_arguments,
                                                     invocation->command->max_arguments));
}
