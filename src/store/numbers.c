#include "store/numbers.h"

#include <inttypes.h>

GArray *numbers_new(void)
{
    return g_array_new(false, false, sizeof(int64_t));
}

void numbers_add(GArray *numbers, int64_t number)
{
    g_array_append_val(numbers, number);
}

int64_t numbers_at(const GArray *numbers, size_t index)
{
    return g_array_index(numbers, int64_t, index);
}

static int compare_numbers(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void numbers_sort(GArray *numbers)
{
    g_array_sort(numbers, compare_numbers);
}

bool numbers_contain(const GArray *sorted, int64_t number)
{
    return sorted->len > 0 && bsearch(&number, sorted->data, sorted->len, sizeof number, compare_numbers) != NULL;
}

GArray *numbers_of_column(const DbRows *rows, size_t column)
{
    GArray *numbers = numbers_new();
    for (size_t row = 0; row < db_rows_count(rows); row++)
        numbers_add(numbers, db_rows_int(rows, row, column));
    return numbers;
}

char *numbers_condition(const GArray *sorted)
{
    int64_t first = numbers_at(sorted, 0);
    int64_t last = numbers_at(sorted, sorted->len - 1);
    if ((uint64_t)last - (uint64_t)first == sorted->len - 1)
        return g_strdup_printf("BETWEEN %" PRId64 " AND %" PRId64, first, last);
    GString *list = g_string_new("IN ");
    for (guint i = 0; i < sorted->len; i++)
        g_string_append_printf(list, "%c%" PRId64, i == 0 ? '(' : ',', numbers_at(sorted, i));
    return g_string_free(g_string_append_c(list, ')'), false);
}

int64_t number_read(Db *db, const DbQuery *query, const DbArg *args, GError **error)
{
    g_autoptr(DbRows) rows = db_run(db, query, args, error);
    if (rows == NULL)
        return -1;
    return db_rows_count(rows) > 0 ? db_rows_int(rows, 0, 0) : 0;
}
