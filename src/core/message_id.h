/*
 * A message's id is a version 7 UUID made of its row's created_at and id and of the installation's random number (G3).
 * It can be taken apart again, so a lookup needs no index of its own. The outbox_status view repeats the layout in SQL.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MESSAGE_ID_LENGTH 36

typedef struct {
    int64_t row_id;
    int64_t created_at_us;
} MessageOrigin;

void message_id_format(int64_t installation, MessageOrigin origin, char id[MESSAGE_ID_LENGTH + 1]);

/* False if the text cannot be a message's id. Another installation's id yields an origin that no row has. */
bool message_id_parse(int64_t installation, const char *id, MessageOrigin *origin);
