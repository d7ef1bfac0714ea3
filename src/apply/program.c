#include "apply/program.h"

#include <string.h>

#include "apply/payload.h"
#include "apply/token.h"
#include "apply/value.h"
#include "config/config.h"
#include "core/error.h"

G_STATIC_ASSERT(STATEMENT_ANY_ROWS == DB_ANY_ROWS); /* NOLINT(misc-redundant-expression) */

#define HIDDEN "..."
#define QUOTED_START_BYTES 24

/* $1 lists names, with commas between them. */
static const DbQuery WITHOUT_ROLLBACK = {
    .mysql = "SELECT t.table_name, t.engine FROM information_schema.tables t"
             " JOIN information_schema.engines e ON e.engine = t.engine"
             " WHERE (t.table_schema = DATABASE() OR FIND_IN_SET(CAST(LOWER(t.table_schema) AS BINARY), LOWER($1)))"
             " AND FIND_IN_SET(CAST(LOWER(t.table_name) AS BINARY), LOWER($1))"
             " AND t.table_type = 'BASE TABLE' AND e.transactions <> 'YES'"};

struct Program {
    DbDialect dialect;
    DbUserSql *statements;
    size_t statement_count;
    GArray *placeholders; /* of all statements */
};

static const Placeholder *placeholder_at(const Program *program, size_t index)
{
    return &g_array_index(program->placeholders, Placeholder, index);
}

static bool add_statement(Program *program, const StatementConfig *config, GError **error)
{
    size_t first = program->placeholders->len;
    if (!scan_statement(program->dialect, config->run, config->expect_rows,
                        &program->statements[program->statement_count++], program->placeholders, error))
        return false;
    for (size_t i = first; i < program->placeholders->len; i++) {
        if (!value_check_name(placeholder_at(program, i), error))
            return false;
    }
    return true;
}

Program *program_new(DbDialect dialect, const GPtrArray *statements, GError **error)
{
    g_autoptr(Program) program = g_new(Program, 1);
    *program = (Program){dialect, g_new0(DbUserSql, statements->len), .placeholders = placeholders_new()};
    for (guint i = 0; i < statements->len; i++) {
        if (!add_statement(program, statements->pdata[i], error)) {
            g_prefix_error(error, "statement %u: ", i + 1);
            return NULL;
        }
    }
    return g_steal_pointer(&program);
}

void program_free(Program *program)
{
    for (size_t i = 0; i < program->statement_count; i++)
        g_free(program->statements[i].sql);
    g_free(program->statements);
    g_array_unref(program->placeholders);
    g_free(program);
}

bool program_check(const Program *program, Db *db, GError **error)
{
    for (size_t i = 0; i < program->statement_count; i++) {
        if (!db_check_statement(db, &program->statements[i], error)) {
            g_prefix_error(error, "statement %zu: ", i + 1);
            return false;
        }
    }
    return true;
}

bool program_check_tables(const Program *program, Db *db, GError **error)
{
    if (program->dialect != DB_MYSQL)
        return true;
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < program->statement_count; i++) {
        for (const char *at = program->statements[i].sql; *at != '\0';) {
            const char *start = at;
            TokenKind kind = token_next(program->dialect, &at);
            int quote = kind == TOKEN_QUOTED && *start == '`';
            if (kind == TOKEN_WORD || quote)
                g_string_append_printf(names, "%.*s,", (int)(at - start) - 2 * quote, start + quote);
        }
    }
    g_autoptr(DbRows) rows = db_run(db, &WITHOUT_ROLLBACK, DB_ARGS(db_text(names->str)), error);
    if (rows == NULL || db_rows_count(rows) == 0)
        return rows != NULL;
    return outbox_fail(error, OUTBOX_ERROR_USAGE, "table %s is %s, which cannot roll back\nhint: convert it to InnoDB",
                       db_rows_text(rows, 0, 0), db_rows_text(rows, 0, 1));
}

/* The payload need only be JSON if a field of it is named. */
static bool bind_message(const Program *program, const Message *message, GStringChunk *storage, DbArg *args,
                         GError **error)
{
    Bytes root = {0};
    for (size_t i = 0; i < program->placeholders->len; i++) {
        const Placeholder *placeholder = placeholder_at(program, i);
        if (value_is_metadata(placeholder))
            args[i] = value_of_metadata(program->dialect, placeholder, message, storage);
        else if ((root.data == NULL && !payload_open(message->payload, &root, error)) ||
                 !value_of_field(program->dialect, placeholder, root, storage, &args[i], error))
            return false;
    }
    return true;
}

bool program_accepts(const Program *program, const Message *message, GError **error)
{
    g_autofree DbArg *args = g_new(DbArg, program->placeholders->len + 1);
    g_autoptr(GStringChunk) storage = g_string_chunk_new(256);
    return bind_message(program, message, storage, args, error);
}

/* A short value counts only as a whole word. Of a long one, the server may have quoted just the start. */
static void hide_value(GString *text, Bytes value)
{
    bool is_long = value.length > QUOTED_START_BYTES;
    g_autofree char *start = g_strndup(value.data, MIN(value.length, QUOTED_START_BYTES));
    for (size_t from = 0; start != NULL && *start != '\0';) {
        const char *found = strstr(text->str + from, start);
        if (found == NULL)
            return;
        size_t at = (size_t)(found - text->str);
        from = at + 1;
        if (is_long || (!token_is_word_byte(found[strlen(start)]) && (at == 0 || !token_is_word_byte(found[-1])))) {
            g_string_insert(g_string_erase(text, (gssize)at, is_long ? -1 : (gssize)strlen(start)), (gssize)at, HIDDEN);
            from = at + strlen(HIDDEN);
        }
    }
}

/* The drivers cut off the values that they know a server to quote; a trigger or a function can quote anything. */
static void hide_values(GError *failure, const DbArg *args, size_t count)
{
    size_t own = g_str_has_prefix(failure->message, "statement ") ? strcspn(failure->message, ":") : 0;
    g_autoptr(GString) text = g_string_new(failure->message + own);
    for (size_t i = 0; i < count; i++)
        hide_value(text, args[i].bytes);
    g_string_prepend_len(text, failure->message, (gssize)own);
    g_free(failure->message);
    failure->message = g_strdup(text->str);
}

bool program_run(const Program *program, Db *db, const Message *const *messages, size_t count, GError **error)
{
    size_t width = program->placeholders->len;
    g_autofree DbArg *args = g_new0(DbArg, count * width + 1);
    g_autoptr(GStringChunk) storage = g_string_chunk_new(16 * KIB);
    for (size_t i = 0; i < count; i++) {
        if (!bind_message(program, messages[i], storage, args + i * width, error))
            return false;
    }
    GError *failure = NULL;
    if (db_run_script(db, &(DbScript){program->statements, program->statement_count, count, args}, &failure))
        return true;
    if (failure->code != DB_ERROR_ROW_COUNT)
        hide_values(failure, args, count * width);
    g_propagate_error(error, failure);
    return false;
}
