/*
 * Which connections may stay open. Only those that have shown the token count against the limit. The others use the
 * room that is left, and the oldest of them makes way for a new one, so they can keep nobody out.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define SPARE_SEATS 64 /* past the limit, for probes and for being told of it */

typedef struct {
    GList link;
    int socket;
    enum {
        SEAT_STRANGER,
        SEAT_TRUSTED,
        SEAT_LOST,
    } standing;
} Seat;

typedef struct {
    GQueue strangers; /* oldest first */
    size_t trusted;
} Seats;

/* Seats a new connection as a stranger. The socket of one that has to make way is shut down. */
void seats_enter(Seats *seats, Seat *seat, int socket, size_t limit);

/* For a connection that has shown the token. False if there is no room for it. */
bool seats_trust(Seats *seats, Seat *seat, size_t limit);

void seats_leave(Seats *seats, Seat *seat);
