/* Seqs, ids and counts on their way to and from statements. */
#pragma once

#include "db/db.h"

/* An array of int64_t. */
GArray *numbers_new(void);
void numbers_add(GArray *numbers, int64_t number);
int64_t numbers_at(const GArray *numbers, size_t index);
void numbers_sort(GArray *numbers);
bool numbers_contain(const GArray *sorted, int64_t number);
GArray *numbers_of_column(const DbRows *rows, size_t column);

/* "IN (...)" or "BETWEEN ...", for at least one distinct number, in ascending order. Free with g_free. */
char *numbers_condition(const GArray *sorted);

/* The first value of a query, which is never negative; 0 for NULL or no row, and -1 on failure. */
int64_t number_read(Db *db, const DbQuery *query, const DbArg *args, GError **error);
