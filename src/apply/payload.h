/* Reads fields out of a JSON payload where they lie, so that a number is never anything but its digits. */
#pragma once

#include "core/message.h"

/* Gives the one JSON value in the text, which a NUL follows. An object that has a name twice is refused. */
bool payload_open(Bytes text, Bytes *root, GError **error);

/* The value at a Placeholder's path, as it is written; its data is NULL if there is none. */
Bytes payload_find(Bytes root, char *const *path);

/* What a JSON string stands for, kept in `storage` and followed by a NUL. It may hold NULs too. */
Bytes payload_unquote(Bytes string, GStringChunk *storage);
