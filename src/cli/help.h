/* Text made from the table of commands. Free with g_free. */
#pragma once

#include "cli/command.h"

/* The help of one command or, for NULL, the list of them. */
char *help_text(const Command *command);

/* The same, for all commands, as Markdown. */
char *help_reference(void);
