/* The open transactions that may have written to the intake, where intake_ids cannot see their rows: on PostgreSQL. */
#pragma once

#include "db/db.h"

typedef struct {
    char name[32]; /* preparing may change it */
    bool is_prepared;
    int64_t xid; /* 0 if the server's snapshots do not list it yet */
} Writer;

/* An array of Writer. */
GArray *writers_list(Db *db, GError **error);
bool writers_contain(const GArray *writers, const Writer *writer);

/* 1 if any of these xids has ended, else 0, or -1. After 0, no earlier statement has seen a row of theirs. */
int writers_any_ended(Db *db, const GArray *xids, GError **error);
