/* Turns a query and its arguments into one dialect's text and the parameters to bind. */
#include <string.h>

#include "db/driver.h"

DbArg db_null(void)
{
    return (DbArg){.type = DB_ARG_NULL};
}

DbArg db_int(int64_t value)
{
    return (DbArg){.type = DB_ARG_INT, .integer = value};
}

DbArg db_text(const char *text)
{
    return db_text_bytes(text_bytes(text));
}

DbArg db_text_bytes(Bytes text)
{
    return (DbArg){.type = DB_ARG_TEXT, .bytes = text};
}

DbArg db_bytes(Bytes bytes)
{
    return (DbArg){.type = DB_ARG_BYTES, .bytes = bytes};
}

DbArg db_sql(const char *fragment)
{
    return (DbArg){.type = DB_ARG_SQL, .bytes = {.data = fragment == NULL ? "NULL" : fragment}};
}

typedef struct {
    DbDialect dialect;
    GString *out;
    const DbArg *args;
    size_t arg_count;
    unsigned *numbers;  /* for each argument, its placeholder's number, or 0 while it is unused */
    GArray *parameters; /* NULL to leave $n as it is */
} Expansion;

static void expand(Expansion *expansion, const char *sql);

static const char *expand_argument(Expansion *expansion, const char *at)
{
    char *end = NULL;
    size_t index = g_ascii_strtoull(at + 1, &end, 10) - 1;
    g_assert(index < expansion->arg_count);
    const DbArg *arg = &expansion->args[index];
    if (arg->type == DB_ARG_SQL) {
        expand(expansion, arg->bytes.data);
    } else if (expansion->dialect == DB_MYSQL) {
        g_array_append_vals(expansion->parameters, arg, 1);
        g_string_append_c(expansion->out, '?');
    } else {
        if (expansion->numbers[index] == 0)
            expansion->numbers[index] = g_array_append_vals(expansion->parameters, arg, 1)->len;
        g_string_append_printf(expansion->out, "%c%u", expansion->dialect == DB_POSTGRES ? '$' : '?',
                               expansion->numbers[index]);
    }
    return end;
}

/* The length of the quoted text, comment or run of ordinary characters that starts here. */
static size_t literal_length(const char *at)
{
    if (*at == '\'' || *at == '"') {
        const char *close = strchr(at + 1, *at);
        return close == NULL ? strlen(at) : (size_t)(close - at) + 1;
    }
    if (at[0] == '-' && at[1] == '-')
        return strcspn(at, "\n");
    return 1 + strcspn(at + 1, "${'\"-");
}

static void expand(Expansion *expansion, const char *sql)
{
    for (const char *at = sql; *at != '\0';) {
        size_t name_length = *at == '{' ? strcspn(at + 1, "}") : 0;
        bool braced = name_length > 0 && at[name_length + 1] == '}';
        const char *phrase = braced ? db_phrase(expansion->dialect, at + 1, name_length) : NULL;
        if (phrase != NULL) {
            expand(expansion, phrase);
            at += name_length + 2;
        } else if (*at == '$' && g_ascii_isdigit(at[1]) && expansion->parameters != NULL) {
            at = expand_argument(expansion, at);
        } else {
            size_t length = literal_length(at);
            g_string_append_len(expansion->out, at, (gssize)length);
            at += length;
        }
    }
}

char *db_expand(DbDialect dialect, const char *sql)
{
    Expansion expansion = {.dialect = dialect, .out = g_string_new(NULL)};
    expand(&expansion, sql);
    return g_string_free(expansion.out, false);
}

void db_statement_init(DbStatement *statement, DbDialect dialect, const DbQuery *query, const DbArg *args)
{
    const char *own[] = {[DB_POSTGRES] = query->postgres, [DB_MYSQL] = query->mysql, [DB_SQLITE] = query->sqlite};
    const char *sql = own[dialect] != NULL ? own[dialect] : query->sql;
    g_assert(sql != NULL);

    size_t arg_count = 0;
    while (args != NULL && args[arg_count].type != DB_ARG_END)
        arg_count++;
    g_autofree unsigned *numbers = g_new0(unsigned, arg_count);
    Expansion expansion = {
        .dialect = dialect,
        .out = g_string_sized_new(2 * strlen(sql)),
        .args = args,
        .arg_count = arg_count,
        .numbers = numbers,
        .parameters = g_array_new(false, false, sizeof(DbArg)),
    };
    expand(&expansion, sql);
    *statement = (DbStatement){
        .sql = g_string_free(expansion.out, false),
        .parameters = expansion.parameters,
        .may_scan = query->may_scan,
        .read_uncommitted = query->read_uncommitted,
        .recurs = query->recurs,
        .may_defer = query->may_defer,
        .only_reads = query->only_reads,
    };
}

void db_statement_clear(DbStatement *statement)
{
    g_free(statement->sql);
    g_array_unref(statement->parameters);
}
