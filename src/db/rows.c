#include "db/rows.h"

typedef struct {
    Bytes bytes;
    int64_t integer;
} Cell;

DbRows *db_rows_new(void)
{
    DbRows *rows = g_new0(DbRows, 1);
    rows->cells = g_array_new(false, false, sizeof(Cell));
    rows->copies = g_string_chunk_new(16 * KIB);
    return rows;
}

void db_rows_free(DbRows *rows)
{
    if (rows == NULL)
        return;
    if (rows->source != NULL)
        rows->free_source(rows->source);
    g_array_unref(rows->cells);
    g_string_chunk_free(rows->copies);
    g_free(rows);
}

void db_rows_add_int(DbRows *rows, int64_t value)
{
    Cell cell = {.bytes = {"", 0}, .integer = value};
    g_array_append_val(rows->cells, cell);
}

void db_rows_add_borrowed(DbRows *rows, const char *data, size_t length)
{
    Cell cell = {.bytes = {data, data == NULL ? 0 : length}};
    g_array_append_val(rows->cells, cell);
}

void db_rows_add_copy(DbRows *rows, const char *data, size_t length)
{
    const char *copy = data == NULL ? NULL : g_string_chunk_insert_len(rows->copies, data, (gssize)length);
    db_rows_add_borrowed(rows, copy, length);
}

size_t db_rows_count(const DbRows *rows)
{
    return rows->columns == 0 ? 0 : rows->cells->len / rows->columns;
}

static const Cell *cell_at(const DbRows *rows, size_t row, size_t column)
{
    size_t index = row * rows->columns + column;
    g_assert(column < rows->columns && index < rows->cells->len);
    return &g_array_index(rows->cells, Cell, index);
}

size_t db_rows_widest_bytes(const DbRows *rows)
{
    size_t widest = 0;
    for (size_t row = 0, count = db_rows_count(rows); row < count; row++) {
        size_t width = 0;
        for (size_t column = 0; column < rows->columns; column++)
            width += cell_at(rows, row, column)->bytes.length;
        widest = MAX(widest, width);
    }
    return widest;
}

bool db_rows_is_null(const DbRows *rows, size_t row, size_t column)
{
    return cell_at(rows, row, column)->bytes.data == NULL;
}

int64_t db_rows_int(const DbRows *rows, size_t row, size_t column)
{
    const Cell *cell = cell_at(rows, row, column);
    return cell->bytes.length == 0 ? cell->integer : g_ascii_strtoll(cell->bytes.data, NULL, 10);
}

Bytes db_rows_bytes(const DbRows *rows, size_t row, size_t column)
{
    return cell_at(rows, row, column)->bytes;
}

const char *db_rows_text(const DbRows *rows, size_t row, size_t column)
{
    return cell_at(rows, row, column)->bytes.data;
}
