/* The worker threads of one database. Each has one connection and serves one lane; routes add none. */
#pragma once

#include "daemon/mailbox.h"

/* Checks the URL; connections are made when they are first needed. */
Pool *pool_new(const char *url, Mailbox *mailbox, GError **error);
void pool_submit(Pool *pool, Lane lane, Job *job);

/* Fails whatever is running or waiting, posts it, and ends the threads. */
void pool_stop(Pool *pool);
void pool_free(Pool *pool);
