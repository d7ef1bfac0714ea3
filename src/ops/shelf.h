/*
 * Keeps the connections of operations for the next ones, in a process that runs many. On a thread that has adopted a
 * shelf, databases_each uses it. All of this is for any thread.
 */
#pragma once

#include "db/db.h"

typedef struct Shelf Shelf;

Shelf *shelf_new(void);
void shelf_free(Shelf *shelf);

void shelf_adopt(Shelf *shelf);

/* Closes what has been kept for too long. */
void shelf_tidy(Shelf *shelf);

/* As db_interrupt, for every connection, now and later. */
void shelf_interrupt(Shelf *shelf);

/* As db_new and db_free, through this thread's shelf if it has one. */
Db *shelf_take(const char *url, DbOpenMode mode, GError **error);
void shelf_put_back(Db *db);
