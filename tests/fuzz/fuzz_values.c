/* A JSON value, bound to a statement in each dialect and for each use: a number stays the number that it was. */
#include "apply/error.h"
#include "apply/payload.h"
#include "apply/value.h"
#include "fuzz.h"

static void check_value(DbDialect dialect, Use use, Bytes value)
{
    g_autoptr(GStringChunk) storage = g_string_chunk_new(256);
    g_autoptr(GError) error = NULL;
    DbArg arg;
    if (!value_of_field(dialect, &(Placeholder){"a", (char *[]){NULL}, use}, value, storage, &arg, &error)) {
        g_assert(g_error_matches(error, APPLY_ERROR, APPLY_ERROR_FIELD));
        return;
    }
    g_assert(arg.bytes.data == NULL || strlen(arg.bytes.data) == arg.bytes.length);
    if (arg.type == DB_ARG_DECIMAL)
        g_assert(arg.bytes.data != NULL && strspn(arg.bytes.data, "-." G_CSET_DIGITS) == arg.bytes.length);
    if (*value.data == '-' || g_ascii_isdigit(*value.data))
        g_assert((arg.type == DB_ARG_INT ? (double)arg.integer : g_ascii_strtod(arg.bytes.data, NULL)) ==
                 g_ascii_strtod(value.data, NULL));
}

static void fuzz(Bytes input)
{
    g_autofree char *text = fuzz_text(input);
    Bytes value;
    if (!payload_open((Bytes){text, input.length}, &value, NULL))
        return;
    for (DbDialect dialect = DB_POSTGRES; dialect <= DB_SQLITE; dialect++) {
        for (Use use = USE_OTHER; use <= USE_COMPUTED; use++)
            check_value(dialect, use, value);
    }
}
