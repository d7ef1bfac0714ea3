#include "db/postgres_result.h"

#include <string.h>

#include "core/error.h"
#include "db/driver.h"
#include "db/rows.h"

#define DEADLOCK_STATE "40P01"

static DbError classify(const char *state)
{
    static const struct {
        const char *prefix;
        DbError code;
    } STATES[] = {
        {"23505", DB_ERROR_UNIQUE},          {"42P01", DB_ERROR_NO_TABLE},    {"40001", DB_ERROR_CONFLICT},
        {DEADLOCK_STATE, DB_ERROR_CONFLICT}, {"55P03", DB_ERROR_CONFLICT},    {"08", DB_ERROR_UNAVAILABLE},
        {"25006", DB_ERROR_UNAVAILABLE},     {"25P03", DB_ERROR_UNAVAILABLE}, {"53", DB_ERROR_UNAVAILABLE},
        {"57", DB_ERROR_UNAVAILABLE},        {"40003", DB_ERROR_UNAVAILABLE}, {"42501", DB_ERROR_REFUSED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(STATES); i++) {
        if (g_str_has_prefix(state, STATES[i].prefix))
            return STATES[i].code;
    }
    return DB_ERROR_FAILED;
}

bool postgres_fail_with_connection(const PGconn *connection, GError **error)
{
    const char *text = PQerrorMessage(connection);
    g_autofree char *message =
        g_strdup_printf("lost the connection to PostgreSQL: %.*s", (int)strcspn(text, "\n"), text);
    return db_fail(error, DB_ERROR_UNAVAILABLE, message, NULL);
}

bool postgres_fail_with_result(const PGconn *connection, const PGresult *result, bool may_be_stale, GError **error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *text = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (state == NULL || text == NULL)
        return postgres_fail_with_connection(connection, error);
    const char *stale = g_str_equal(state, "22P02") && may_be_stale ? strstr(text, DB_STALE_MARK) : NULL;
    if (stale != NULL) {
        stale += strlen(DB_STALE_MARK);
        return outbox_fail(error, OUTBOX_ERROR_STALE, "%.*s", (int)strspn(stale, G_CSET_a_2_z " _"), stale);
    }
    /* Data exceptions quote the value. */
    size_t length = g_str_has_prefix(state, "22") ? strcspn(text, ":\"") : strlen(text);
    if (length < strlen(text) && g_str_equal(state, "22003")) {
        text = "a number is out of range";
        length = strlen(text);
    }
    g_autofree char *message = g_strdup_printf("%.*s (SQLSTATE %s)", (int)length, text, state);
    bool broken = PQstatus(connection) == CONNECTION_BAD;
    DbError kind = broken ? DB_ERROR_UNAVAILABLE : classify(state);
    return db_fail(error, kind, message, kind == DB_ERROR_REFUSED ? DB_RIGHTS_HINT : NULL);
}

int64_t postgres_row_count(PGresult *result)
{
    return g_ascii_strtoll(PQcmdTuples(result), NULL, 10);
}

static int64_t read_big_endian(const char *data, size_t length)
{
    uint64_t value = (data[0] & 0x80) != 0 ? UINT64_MAX : 0;
    for (size_t i = 0; i < length; i++)
        value = value << 8 | (uint8_t)data[i];
    return (int64_t)value;
}

/* The whole part of a NUMERIC: 16-bit words for the digit count, weight, sign and scale, then digits in base 10000. */
static int64_t read_numeric(const char *data, size_t length)
{
    if (length < 8)
        return 0;
    int64_t digits = MIN(read_big_endian(data, 2), (int64_t)(length - 8) / 2);
    int64_t weight = read_big_endian(data + 2, 2);
    uint64_t value = 0;
    for (int64_t i = 0; i <= weight; i++)
        value = value * 10000 + (i < digits ? (uint64_t)read_big_endian(data + 8 + 2 * i, 2) : 0);
    return (int64_t)(read_big_endian(data + 4, 2) == 0 ? value : -value);
}

void postgres_take_rows(DbRows *rows, PGresult *result)
{
    int columns = PQnfields(result);
    rows->source = result;
    rows->free_source = (GDestroyNotify)PQclear;
    rows->columns = (size_t)columns;
    rows->changed = postgres_row_count(result);
    for (int row = 0, count = PQntuples(result); row < count; row++) {
        for (int column = 0; column < columns; column++) {
            const char *data = PQgetvalue(result, row, column);
            size_t length = (size_t)PQgetlength(result, row, column);
            Oid type = PQftype(result, column);
            if (length == 0 && PQgetisnull(result, row, column))
                db_rows_add_borrowed(rows, NULL, 0);
            else if (type == OID_INT8 || type == OID_INT4 || type == OID_INT2 || type == OID_BOOL)
                db_rows_add_int(rows, read_big_endian(data, length));
            else if (type == OID_NUMERIC)
                db_rows_add_int(rows, read_numeric(data, length));
            else
                db_rows_add_borrowed(rows, data, length);
        }
    }
}

bool postgres_is_deadlock(const PGresult *result)
{
    return g_strcmp0(PQresultErrorField(result, PG_DIAG_SQLSTATE), DEADLOCK_STATE) == 0;
}
