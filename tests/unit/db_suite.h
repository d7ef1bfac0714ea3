/* For suites that run on the empty database that OUTBOXD_TEST_URL names, or else on a temporary SQLite file. */
#pragma once

#include <glib/gstdio.h>
#include <string.h>

#include "db/db.h"

#define ADD(name) g_test_add_func("/db/" #name, test_##name)

static char *own_url;
static const char *url;

static inline Db *open_db(void)
{
    g_autoptr(GError) error = NULL;
    Db *db = db_new(url, DB_OPEN_CREATE, &error);
    g_assert_no_error(error);
    return db;
}

static inline DbDialect dialect(const Db *db)
{
    return db_traits(db)->dialect;
}

static inline DbRows *rows_of(Db *db, const DbQuery *query, const DbArg *args)
{
    g_autoptr(GError) error = NULL;
    DbRows *rows = db_run(db, query, args, &error);
    g_assert_no_error(error);
    return rows;
}

static inline int64_t number(Db *db, const char *sql, const DbArg *args)
{
    g_autoptr(DbRows) rows = rows_of(db, &(DbQuery){sql}, args);
    g_assert_cmpuint(db_rows_count(rows), ==, 1);
    return db_rows_int(rows, 0, 0);
}

static inline int64_t change(Db *db, const char *sql, const DbArg *args)
{
    g_autoptr(GError) error = NULL;
    int64_t changed = db_change(db, &(DbQuery){sql}, args, &error);
    g_assert_no_error(error);
    return changed;
}

static inline void suite_init(int *argc, char ***argv)
{
    g_test_init(argc, argv, NULL);
    g_autofree char *name = g_uuid_string_random();
    own_url = g_strdup_printf("sqlite:%s/outboxd-%s.db", g_get_tmp_dir(), name);
    url = g_getenv("OUTBOXD_TEST_URL") != NULL ? g_getenv("OUTBOXD_TEST_URL") : own_url;
}

static inline int suite_run(void)
{
    int status = g_test_run();
    g_remove(own_url + strlen("sqlite:"));
    return status;
}
