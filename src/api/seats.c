#include "api/seats.h"

#include <sys/socket.h>

void seats_enter(Seats *seats, Seat *seat, int socket, size_t limit)
{
    size_t room = SPARE_SEATS + limit - MIN(seats->trusted, limit);
    while (seats->strangers.length >= room) {
        Seat *oldest = g_queue_peek_head(&seats->strangers);
        seats_leave(seats, oldest);
        shutdown(oldest->socket, SHUT_RDWR);
    }
    *seat = (Seat){{seat}, socket, SEAT_STRANGER};
    g_queue_push_tail_link(&seats->strangers, &seat->link);
}

bool seats_trust(Seats *seats, Seat *seat, size_t limit)
{
    if (seat->standing == SEAT_STRANGER && seats->trusted < limit) {
        seats_leave(seats, seat);
        seat->standing = SEAT_TRUSTED;
        seats->trusted++;
    }
    return seat->standing == SEAT_TRUSTED;
}

void seats_leave(Seats *seats, Seat *seat)
{
    if (seat->standing == SEAT_STRANGER)
        g_queue_unlink(&seats->strangers, &seat->link);
    else if (seat->standing == SEAT_TRUSTED)
        seats->trusted--;
    seat->standing = SEAT_LOST;
}
