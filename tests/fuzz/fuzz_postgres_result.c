/* A value from PostgreSQL in binary format, as each type: a number is the one that its bytes spell out. */
#include "db/postgres_result.h"
#include "db/rows.h"
#include "fuzz.h"

/* The value, and a NULL below it. */
static DbRows *decode(Oid type, Bytes value)
{
    PGresult *result = PQmakeEmptyPGresult(NULL, PGRES_TUPLES_OK);
    g_assert(PQsetResultAttrs(result, 1, &(PGresAttDesc){.name = "a", .format = 1, .typid = type}));
    g_assert(PQsetvalue(result, 0, 0, (char *)value.data, (int)value.length) && PQsetvalue(result, 1, 0, NULL, -1));
    DbRows *rows = db_rows_new();
    postgres_take_rows(rows, result);
    g_assert(db_rows_count(rows) == 2 && !db_rows_is_null(rows, 0, 0) && db_rows_is_null(rows, 1, 0));
    return rows;
}

static int word_at(Bytes value, size_t index)
{
    return (int16_t)((uint8_t)value.data[2 * index] << 8 | (uint8_t)value.data[2 * index + 1]);
}

/* By way of decimal text. False unless it is a well-formed, finite number whose whole part fits. */
static bool spell_numeric(Bytes value, int64_t *number)
{
    if (value.length < 8 || (int)value.length != 8 + 2 * word_at(value, 0) || (word_at(value, 2) & ~0x4000) != 0)
        return false;
    g_autoptr(GString) text = g_string_new(word_at(value, 2) == 0 ? "0" : "-0");
    for (int i = 0; i <= word_at(value, 1); i++) {
        int digit = i < word_at(value, 0) ? word_at(value, 4 + (size_t)i) : 0;
        if (digit < 0 || digit > 9999 || i > 10)
            return false;
        g_string_append_printf(text, "%04d", digit);
    }
    return g_ascii_string_to_signed(text->str, 10, INT64_MIN, INT64_MAX, number, NULL);
}

static void check_numeric(Bytes value)
{
    g_autoptr(DbRows) rows = decode(OID_NUMERIC, value);
    int64_t expected = 0;
    if (spell_numeric(value, &expected))
        g_assert(db_rows_int(rows, 0, 0) == expected);
    /* libpq pads a value, which hides a read past its end from ASan. One that is cut short has no digits to read. */
    if (value.length < 10)
        g_assert(db_rows_int(rows, 0, 0) == 0);
}

static void check_integer(Oid type, size_t width, Bytes value)
{
    g_autoptr(DbRows) rows = decode(type, value);
    if (value.length != width)
        return;
    int64_t expected = value.data[0] & 0x7f;
    expected -= value.data[0] & 0x80;
    for (size_t i = 1; i < width; i++)
        expected = expected * 256 + (uint8_t)value.data[i];
    g_assert(db_rows_int(rows, 0, 0) == expected);
}

static void fuzz(Bytes input)
{
    check_numeric(input);
    check_integer(OID_BOOL, 1, input);
    check_integer(OID_INT2, 2, input);
    check_integer(OID_INT4, 4, input);
    check_integer(OID_INT8, 8, input);

    g_autoptr(DbRows) rows = decode(OID_BYTEA, input);
    Bytes bytes = db_rows_bytes(rows, 0, 0);
    g_assert(bytes.length == input.length && memcmp(bytes.data, input.data, input.length) == 0);
    g_assert(bytes.data[bytes.length] == '\0');
}
