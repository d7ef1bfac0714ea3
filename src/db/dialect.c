/* The phrases that let a query be written once. */
#include <string.h>

#include "db/driver.h"

/* A message id has 48 bits for milliseconds. */
#define LATEST_US "281474976710655999"

#define POSTGRES_MICROSECONDS(time) "CAST(extract(epoch FROM " time ") * 1000000 AS BIGINT)"
/* greatest() skips a NULL. */
#define POSTGRES_CLAMPED(column)                                              \
    POSTGRES_MICROSECONDS("least(greatest(" column ", TIMESTAMPTZ 'epoch'), " \
                          "TIMESTAMPTZ '10889-08-02 05:31:50.655999+00')")

/* SQLite rounds to milliseconds, so the fraction is cut out and read apart. NULL if the text is no date. */
#define SQLITE_MICROSECONDS(text)                                                                          \
    "CASE WHEN " text " NOT GLOB '[0-9][0-9][0-9][0-9]-*' THEN NULL WHEN substr(" text ", 20, 1) = '.' "   \
    "THEN strftime('%s', substr(" text ", 1, 19) || ltrim(substr(" text ", 21), '0123456789')) * 1000000 " \
    "+ CAST(substr(" text ", 20, 7) * 1000000 + 0.5 AS INTEGER) ELSE strftime('%s', " text ") * 1000000 END"
/* SQLite knows an offset only as +08:00, not as +08 or +0800. */
#define SQLITE_FULL_OFFSET(text)                                          \
    "CASE WHEN " text " GLOB '*:*[+-][0-9][0-9]' THEN " text " || ':00' " \
    "WHEN " text " GLOB '*:*[+-][0-9][0-9][0-9][0-9]' "                   \
    "THEN substr(" text ", 1, length(" text ") - 2) || ':' || substr(" text ", -2) ELSE " text " END"

typedef struct {
    const char *name;
    const char *postgres, *mysql, *sqlite;
} Phrase;

static const Phrase PHRASES[] = {
    {
        "now",
        /* As a subquery it is read once, and so can bound an index scan. */
        "(SELECT " POSTGRES_MICROSECONDS("clock_timestamp()") ")",
        "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))",
        "(CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS INTEGER) * 1000)",
    },
    {"for_update", " FOR UPDATE", " FOR UPDATE", ""},
    {"for_update_if_free", " FOR UPDATE SKIP LOCKED", " FOR UPDATE SKIP LOCKED", ""},
    /* Keeps the left table outermost, except on PostgreSQL. */
    {"join", "JOIN", "STRAIGHT_JOIN", "CROSS JOIN"},
    /* A btree entry is bounded, and a key that is too long must not break the insert into the log. */
    {"key", "left(msg_key, 513)", "msg_key", "msg_key"},
    /* As bytes, and through the index: MySQL ignores trailing spaces, and SQLite may hold a key as a blob. */
    {
        "key_is_$1",
        "({key} = left($1, 513) AND msg_key = $1)",
        "(msg_key = $1 AND octet_length(msg_key) = octet_length($1))",
        "(msg_key IN ($1, CAST($1 AS BLOB)))",
    },
    /* A list of numbers with commas between them, so that the statement's text does not change with the numbers. */
    {
        "attempt_in_$2",
        "attempt = ANY (CAST((SELECT CAST(string_to_array($2, ',') AS BIGINT[])) AS BIGINT[]))",
        "FIND_IN_SET(attempt, $2)",
        "instr(',' || $2 || ',', ',' || attempt || ',')",
    },
    /* Of outbox_dead, as its indexes have them. */
    {"dead_cause", "cause", "cause", "substr(last_error, 1, instr(last_error || ':', ':') - 1)"},
    {"dead_topic", "short_topic", "short_topic", "topic"},
    {"instr", "strpos", "INSTR", "instr"},
    {"greatest", "greatest", "GREATEST", "max"},
    {
        "intake_created_at",
        /* Floating point is many times cheaper than NUMERIC, and exact to the microsecond until 2106. */
        "(CASE WHEN created_at BETWEEN TIMESTAMPTZ 'epoch' AND TIMESTAMPTZ '2100-01-01 00:00+00' "
        "THEN CAST(date_part('epoch', created_at) * 1000000 AS BIGINT) ELSE " POSTGRES_CLAMPED("created_at") " END)",
        /* Date arithmetic on a zero or impossible date would be an error, so it only sees the first of a month. */
        "(CASE WHEN YEAR(created_at) >= 1970 AND MONTH(created_at) > 0 AND DAYOFMONTH(created_at) > 0 THEN "
        "((DATEDIFF(MAKEDATE(YEAR(created_at), 1) + INTERVAL (MONTH(created_at) - 1) MONTH, '1970-01-01') "
        "+ DAYOFMONTH(created_at) - 1) * 86400 + HOUR(created_at) * 3600 + MINUTE(created_at) * 60 "
        "+ SECOND(created_at)) * 1000000 + MICROSECOND(created_at) ELSE 0 END)",
        "max(0, coalesce(" SQLITE_MICROSECONDS("created_at") ", 0))",
    },
    {
        "intake_deliver_at",
        "(CASE WHEN deliver_at IS NULL THEN 0 ELSE " POSTGRES_CLAMPED("deliver_at") " END)",
        "LEAST(GREATEST(COALESCE(deliver_at_us, 0), 0), " LATEST_US ")",
        /* A number past the year 9999 is most likely in milliseconds: better refused than never delivered. */
        "(CASE WHEN deliver_at IS NULL THEN 0 WHEN typeof(deliver_at) IN ('integer', 'real') "
        "THEN CASE WHEN deliver_at >= 253402300800 THEN -1 ELSE CAST(round(max(deliver_at, 0) * 1000000) AS INTEGER) "
        "END "
        "ELSE (SELECT coalesce(max(0, " SQLITE_MICROSECONDS("iso") "), -1) "
                                                                   "FROM (SELECT " SQLITE_FULL_OFFSET(
                                                                       "deliver_at") " AS iso)) END)",
    },
};

const char *db_phrase(DbDialect dialect, const char *name, size_t length)
{
    for (const Phrase *phrase = PHRASES; phrase < PHRASES + G_N_ELEMENTS(PHRASES); phrase++) {
        if (strncmp(phrase->name, name, length) == 0 && phrase->name[length] == '\0')
            return dialect == DB_POSTGRES ? phrase->postgres : dialect == DB_MYSQL ? phrase->mysql : phrase->sqlite;
    }
    return NULL;
}
