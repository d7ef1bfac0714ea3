/* The binary form that array_recv reads. */
#include "db/array.h"

#include "db/postgres_result.h"

static void add_word(GString *array, uint32_t word)
{
    word = GUINT32_TO_BE(word);
    g_string_append_len(array, (const char *)&word, sizeof word);
}

GString *db_array_new(DbArgType type, size_t count)
{
    const uint32_t dimensions = 1;
    const uint32_t may_have_nulls = 1;
    const uint32_t element = type == DB_ARG_INT ? OID_INT8 : type == DB_ARG_TEXT ? OID_TEXT : OID_BYTEA;
    const uint32_t first_index = 1;
    const uint32_t header[] = {dimensions, may_have_nulls, element, (uint32_t)count, first_index};
    GString *array = g_string_sized_new(sizeof header + count * 16);
    for (size_t i = 0; i < G_N_ELEMENTS(header); i++)
        add_word(array, header[i]);
    return array;
}

void db_array_add(GString *array, DbArg value)
{
    uint64_t integer = GUINT64_TO_BE((uint64_t)value.integer);
    Bytes bytes = value.type == DB_ARG_INT ? (Bytes){(const char *)&integer, sizeof integer} : value.bytes;
    add_word(array, bytes.data != NULL ? (uint32_t)bytes.length : UINT32_MAX);
    if (bytes.data != NULL)
        g_string_append_len(array, bytes.data, (gssize)bytes.length);
}

DbArg db_array(const GString *array)
{
    return (DbArg){.type = DB_ARG_ARRAY, .bytes = {array->str, array->len}};
}

int64_t db_change_by_columns(Db *db, const DbQuery *query, const DbArg *values, size_t rows, size_t columns,
                             GError **error)
{
    g_autofree GString **arrays = g_new(GString *, columns);
    g_autofree DbArg *args = g_new0(DbArg, columns + 1);
    for (size_t column = 0; column < columns; column++) {
        DbArgType type = values[column].type;
        arrays[column] = db_array_new(type == DB_ARG_NULL ? DB_ARG_INT : type, rows);
        for (size_t row = 0; row < rows; row++)
            db_array_add(arrays[column], values[row * columns + column]);
        args[column] = db_array(arrays[column]);
    }
    int64_t changed = db_change(db, query, args, error);
    for (size_t column = 0; column < columns; column++)
        g_string_free(arrays[column], true);
    return changed;
}
