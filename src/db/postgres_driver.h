/* What the files of the PostgreSQL driver share. A call that queues is false if the connection is lost. */
#pragma once

#include "db/postgres_connect.h"
#include "db/postgres_result.h"

/* A pooler that tracks prepared statements renames them, and understands only this form. */
#define DROP_NAMES "DEALLOCATE ALL"

typedef struct {
    PostgresTarget target;
    PGconn *connection;
    unsigned queued;    /* statements in the pipeline that is being built */
    unsigned deferred;  /* the first of them, whose callers have gone on */
    int64_t timeout_us; /* what the open transaction is set to, as is the next */
    bool may_scan;
    bool has_names;   /* of prepared statements, to be dropped before the transaction lets go of the server */
    GHashTable *kept; /* the names of prepared statements by their text; NULL unless the session is ours alone */
    bool kept_is_stale;
    int64_t session_timeout_us; /* what a kept session is set to */
} Postgres;

/* What to keep of the answers, from that of statement number `first`, which counts from 1. */
typedef struct {
    unsigned first;
    PGresult **result; /* the first itself, or else */
    int64_t *counts;   /* the row counts of `count` of them */
    size_t count;
} Wanted;

/* postgres.c. With `as_stored`, the server converts no text. */
PGresult *postgres_execute(Db *db, const DbStatement *statement, bool as_stored, GError **error);

/* postgres_pipeline.c */
bool postgres_queue(Postgres *postgres, const char *sql);
bool postgres_queue_parse(Postgres *postgres, const char *name, const char *sql);
bool postgres_queue_execute(Postgres *postgres, const char *name, const DbArg *args, size_t count);
bool postgres_queue_kept(Postgres *postgres, const DbStatement *statement);
bool postgres_queue_statement(Postgres *postgres, const DbStatement *statement);
bool postgres_read_answers(Db *db, Wanted wanted, GError **error);
bool postgres_exchange(Db *db, Wanted wanted, GError **error);
bool postgres_has_begun(const Postgres *postgres);

/* postgres_settings.c */
/* Whether it is kept, and has the settings that a statement needs. */
bool postgres_session_suits(const Db *db, bool may_scan);
bool postgres_queue_begin(const Db *db, bool may_scan);
/* Whatever must precede the statement: BEGIN, other settings, or nothing. */
bool postgres_queue_preamble(const Db *db, const DbStatement *statement);
bool postgres_keep_session_if_direct(Db *db, GError **error);

/* postgres_encoding.c */
bool postgres_may_convert_singly(const Db *db, const DbStatement *statement, const GError *failure);
PGresult *postgres_convert_singly(Db *db, const DbStatement *statement, GError **error);
