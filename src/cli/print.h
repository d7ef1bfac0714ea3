/* Shows an operation's result on standard output, as JSON or as tables. No text in it can steer a terminal. */
#pragma once

#include "cli/command.h"
#include "ops/result.h"

typedef enum {
    CELL_TEXT,    /* also a list, joined with commas */
    CELL_COUNT,   /* with ~ before it if its key is in the row's "estimated" */
    CELL_SECONDS, /* as a duration */
} CellFormat;

typedef struct {
    const char *heading;
    const char *key;
    CellFormat format;
} Column;

/* One line for each object in a list. A null shows as "-", and a table with no rows is left out. */
typedef struct {
    const char *list;      /* its key in the result */
    const Column *columns; /* ends with {0} */
    const char *inner;     /* if set, the lines are the objects in this list of each; the first column is the outer's */
} Table;

void print_json(Result *result);
void print_json_line(Result *result);

/* JSON with --json, else the tables, which end with {0}. */
void print_report(const Invocation *invocation, Result *result, const Table *tables);

/* On standard error. */
void print_error(const GError *error);
