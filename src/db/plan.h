/* Asks the server how it would run a statement. */
#pragma once

#include "db/db.h"

/* One read of a table. */
typedef struct {
    char *table;  /* or its alias */
    char *index;  /* the one that narrows the read; NULL if every row is read */
    int64_t rows; /* as estimated by a planner that reads small tables whole by choice; -1 from any other */
} PlanRead;

typedef struct {
    GArray *reads; /* PlanRead */
    bool sorts;
} Plan;

void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/*
 * The plan of the first statement that `work` passes to db_run or db_change, with its own arguments and planner
 * settings. Nothing is run: to `work`, that statement and every later one fail. Outside a transaction.
 */
Plan *db_plan(Db *db, void (*work)(Db *db, GError **error), GError **error);
