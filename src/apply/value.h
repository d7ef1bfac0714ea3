/* What a placeholder is bound to. The argument borrows from the message or lies in `storage`. */
#pragma once

#include "apply/scan.h"

/* Refuses, as OUTBOX_ERROR_USAGE, an @name that messages do not have. */
bool value_check_name(const Placeholder *placeholder, GError **error);

bool value_is_metadata(const Placeholder *placeholder);
DbArg value_of_metadata(DbDialect dialect, const Placeholder *placeholder, const Message *message,
                        GStringChunk *storage);

/* `root` is from payload_open. */
bool value_of_field(DbDialect dialect, const Placeholder *placeholder, Bytes root, GStringChunk *storage, DbArg *arg,
                    GError **error);
