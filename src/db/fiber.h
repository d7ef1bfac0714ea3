/*
 * Lets one thread serve many connections with code that is written to block. A fiber has a stack of its own, and gives
 * way to the others whenever it waits for its socket. One wake-up of the thread then serves every connection that has
 * an answer, where threads would each need their own. A fiber must hold no lock while it waits, and wait in no other
 * way.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct FiberHost FiberHost;
typedef struct Fiber Fiber;

/* Starts the thread. */
FiberHost *fiber_host_new(const char *name, GError **error);

/* Once all of its fibers have been joined. */
void fiber_host_free(FiberHost *host);

/* Any thread, as is the next. */
Fiber *fiber_new(FiberHost *host, GThreadFunc run, void *data);

/* Ends its present or next fiber_wait. */
void fiber_wake(Fiber *fiber);

/* Waits for it to return, and frees it. Not on its host's thread. */
void fiber_join(Fiber *fiber);

bool fiber_is_running(void);

/* On a fiber. Returns the socket's poll events; 0 if it was woken or the monotonic time has come. The socket may be -1.
 */
int fiber_wait(int socket, int events, int64_t until_us);

/* Runs what may block in other ways, or compute for long: here, or on a thread of its own if this is a fiber. */
void fiber_run_aside(void (*run)(void *data), void *data);
