/* Reads JSON Lines as people save them: a BOM, CRLF and blank lines make no difference. */
#pragma once

#include <stdio.h>

#include "core/message.h"

/* `line` is as it was written, without its ending. `json` is the value in it, checked, with a NUL somewhere after it.
 */
typedef bool (*TakeLine)(Bytes line, Bytes json, void *data, GError **error);

/* Stops at the first line that is not JSON or is not taken, and puts its number in the error. */
bool json_lines_read(FILE *input, TakeLine take, void *data, GError **error);
