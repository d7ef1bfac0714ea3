#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "cli/help.h"
#include "cli/print.h"
#include "core/error.h"
#include "daemon/logging.h"

static bool dispatch(char **arguments, GError **error)
{
    g_autoptr(Invocation) invocation = invocation_parse(COMMANDS, arguments, error);
    if (invocation == NULL)
        return false;
    if (invocation_has(invocation, "help")) {
        g_autofree char *help = help_text(invocation->command);
        fputs(help, stdout);
        return true;
    }
    if (invocation_has(invocation, "version")) {
        puts("outboxd " OUTBOXD_VERSION);
        return true;
    }
    return invocation->command->run(invocation, error);
}

int main(int argc, char **argv)
{
    signal(SIGPIPE, SIG_IGN); /* a closed pipe or socket is an error to report */
    if (argc < 2) {
        g_autofree char *help = help_text(NULL);
        fputs(help, stderr);
        return 2;
    }
    g_autoptr(GError) error = NULL;
    bool done = dispatch(argv + 1, &error);
    if ((fflush(stdout) != 0 || ferror(stdout)) && done)
        done = outbox_fail(&error, OUTBOX_ERROR_FAILED,
                           "the command was carried out, but its output was not written: %s", g_strerror(errno));
    if (done)
        return 0;
    if (!logging_take_error(error))
        print_error(error);
    bool is_usage = g_error_matches(error, OUTBOX_ERROR, OUTBOX_ERROR_USAGE) ||
                    g_error_matches(error, OUTBOX_ERROR, OUTBOX_ERROR_UNKNOWN_NAME);
    return is_usage ? 2 : 1;
}
