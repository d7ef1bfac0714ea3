/* Makes a loop's TCP connections, without blocking. */
#pragma once

#include "http/internal.h"

/* With a non-blocking socket, or with -1 and a reason. The dial is gone by then. */
typedef void (*DialDone)(int fd, const char *reason, void *data);

Dialer *dialer_new(HttpLoop *loop);
void dialer_free(Dialer *dialer);
void dialer_attend(Dialer *dialer);

/* It has no deadline of its own, and never ends before this returns. */
Dial *dial_start(Dialer *dialer, const HttpTarget *target, DialDone done, void *data);
void dial_cancel(Dial *dial);

/* So many dials are under way that one which can wait should. */
bool dialer_is_crowded(const Dialer *dialer);
