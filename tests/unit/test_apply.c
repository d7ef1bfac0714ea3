/* Finding :names in users' SQL, and what each is bound to. */
#include <string.h>

#include "apply/payload.h"
#include "apply/value.h"

/* The statement as it is sent and then its names, or the refusal. */
static char *scanned(DbDialect dialect, const char *text, int64_t expect_rows)
{
    g_autoptr(GArray) placeholders = placeholders_new();
    g_autoptr(GError) error = NULL;
    DbUserSql statement;
    if (!scan_statement(dialect, text, expect_rows, &statement, placeholders, &error))
        return g_strdup(error->message);
    GString *result = g_string_new(statement.sql);
    g_free(statement.sql);
    for (guint i = 0; i < placeholders->len; i++)
        g_string_append_printf(result, "|%s", g_array_index(placeholders, Placeholder, i).name);
    return g_string_free(result, false);
}

static void test_names_are_found_in_code_only(void)
{
    static const struct {
        DbDialect dialect;
        const char *text, *expected;
    } CASES[] = {
        {DB_POSTGRES, "SELECT :a::int,:a.b[0].\"c d\";", "SELECT  $1 ::int, $2 |a|a.b[0].\"c d\""},
        {DB_POSTGRES, "SELECT x ? 'k', x ?| :k -- :no", "SELECT x ? 'k', x ?|  $1 |k"},
        {DB_POSTGRES, "SELECT '\\',:a", "SELECT '\\', $1 |a"},
        {DB_POSTGRES, "SELECT a[1:n],a[m:n],a[:i],ARRAY[:x,:y]", "SELECT a[1:n],a[m:n],a[ $1 ],ARRAY[ $2 , $3 ]|i|x|y"},
        {DB_POSTGRES, "SELECT a$b$,:c,f(x:=1)", "SELECT a$b$, $1 ,f(x:=1)|c"},
        {DB_MYSQL, "SELECT 1--:a", "SELECT 1-- ? |a"},
        {DB_MYSQL, "SELECT @v:=:@id,$1 /* /* */,:b # :no", "SELECT @v:= ? ,$1 /* /* */, ? |@id|b"},
        {DB_SQLITE, "SELECT [:no],'\\',:金额", "SELECT [:no],'\\', ? |金额"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *result = scanned(CASES[i].dialect, CASES[i].text, DB_ANY_ROWS);
        g_assert_cmpstr(result, ==, CASES[i].expected);
    }
}

static void test_any_mix_of_quoted_text_is_left_alone(void)
{
    static const char *const TEXTS[][4] = {
        [DB_POSTGRES] = {"E'\\':x;'", "$q$ $$ :x ' $1$q$", "/* /* */ :x ' */", "\"a\"\":x\""},
        [DB_MYSQL] = {"'\\':x;?'", "\"\\\":x\"", "`:x``'`", "# :x ' ?\n"},
        [DB_SQLITE] = {"'{now}'':x\\'", "[:x ']", "-- :x ' ?\n", "`:x;`"},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 300; round++) {
        DbDialect dialect = (DbDialect)(round % 3);
        g_autoptr(GString) text = g_string_new("SELECT ");
        for (int count = g_rand_int_range(random, 1, 8); count > 0; count--)
            g_string_append_printf(text, "%s,", TEXTS[dialect][g_rand_int_range(random, 0, 4)]);
        g_autofree char *expected = g_strdup_printf("%s %s |last", text->str, dialect == DB_POSTGRES ? "$1" : "?");
        g_autofree char *result = scanned(dialect, g_string_append(text, ":last")->str, DB_ANY_ROWS);
        g_assert_cmpstr(result, ==, expected);
    }
}

static void test_what_could_break_a_batch_is_refused(void)
{
    static const struct {
        DbDialect dialect;
        const char *text, *expected;
    } CASES[] = {
        {DB_POSTGRES, "SELECT 1; COMMIT", "more than one"},
        {DB_POSTGRES, "/* SELECT */ commit", "must start with"},
        {DB_POSTGRES, "-- nothing", "must start with"},
        {DB_POSTGRES, "SELECT $1", "nothing binds"},
        {DB_POSTGRES, "SELECT $a$ x $b$", "not closed"},
        {DB_POSTGRES, "CALL p()", "matches no rows"},
        {DB_MYSQL, "TRUNCATE t", "must start with"},
        {DB_MYSQL, "CALL p()", "could commit"},
        {DB_MYSQL, "SELECT ?", "nothing binds"},
        {DB_MYSQL, "SELECT 1 /*! ; COMMIT */", "would run"},
        {DB_MYSQL, "INSERT t SET a = 1 on duplicate key update a = 2", "twice"},
        {DB_SQLITE, "SELECT @a", "nothing binds"},
        {DB_SQLITE, "SELECT 'a", "not closed"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *result = scanned(CASES[i].dialect, CASES[i].text, 1);
        if (strstr(result, CASES[i].expected) == NULL)
            g_test_fail_printf("%s: %s", CASES[i].text, result);
    }
}

/* What the statement's first placeholder gets, or the error. */
static char *bound(DbDialect dialect, const char *text, const char *json)
{
    g_autoptr(GArray) placeholders = placeholders_new();
    g_autoptr(GStringChunk) storage = g_string_chunk_new(64);
    g_autoptr(GError) error = NULL;
    DbUserSql statement;
    g_assert_true(scan_statement(dialect, text, DB_ANY_ROWS, &statement, placeholders, NULL));
    g_free(statement.sql);
    Bytes root;
    DbArg arg;
    if (!payload_open((Bytes){json, strlen(json)}, &root, &error) ||
        !value_of_field(dialect, &g_array_index(placeholders, Placeholder, 0), root, storage, &arg, &error))
        return g_strndup(error->message, strcspn(error->message, ":"));
    if (arg.type == DB_ARG_INT)
        return g_strdup_printf("int %" G_GINT64_FORMAT, arg.integer);
    return g_strconcat(arg.type == DB_ARG_NULL   ? "null"
                       : arg.type == DB_ARG_TEXT ? "text "
                                                 : "decimal ",
                       arg.bytes.data, NULL);
}

static void test_fields_keep_their_values(void)
{
    static const struct {
        DbDialect dialect;
        const char *text, *json, *expected;
    } CASES[] = {
        {DB_POSTGRES, "SELECT :a", "\xef\xbb\xbf {\"a\": 1.10}\r\n", "text 1.10"},
        {DB_POSTGRES, "SELECT :a", "{\"a\":1.25e1}", "text 12.5"},
        {DB_POSTGRES, "SELECT :a", "{\"a\":-5E-3}", "text -0.005"},
        {DB_POSTGRES, "SELECT :a", "{\"a\":0.012e+5}", "text 1200"},
        {DB_POSTGRES, "SELECT :a", "{\"a\":1e999999999999999999999}", "text 1e999999999999999999999"},
        {DB_POSTGRES, "SELECT :a", "{\"\\u0061\":\"\\ud83d\\ude00\\n\\/\\\"\"}", "text 😀\n/\""},
        {DB_POSTGRES, "SELECT :a[1].b", "{\"a\":[ 0 , {\"b\":[1, 2]} ]}", "text [1, 2]"},
        {DB_POSTGRES, "SELECT :a", "{\"a\":null}", "null"},
        {DB_POSTGRES, "SELECT :a.b", "{\"a\":null}", "missing field"},
        {DB_POSTGRES, "SELECT :a[1]", "{\"a\":[0]}", "missing field"},
        {DB_POSTGRES, "SELECT :a", "{\"a\":\"x\\u0000y\"}", "bad field"},
        {DB_POSTGRES, "SELECT :a", "{\"a\":1,\"z\":[{\"k\":1,\"\\u006b\":2}]}", "bad payload"},
        {DB_POSTGRES, "SELECT :a", " ", "bad payload"},
        {DB_MYSQL, "SELECT :a", "{\"a\":9223372036854775807}", "int 9223372036854775807"},
        {DB_MYSQL, "SELECT :a", "{\"a\":9223372036854775808}", "decimal 9223372036854775808"},
        {DB_MYSQL, "SELECT :a", "{\"a\":\"1.10\"}", "text 1.10"},
        {DB_MYSQL, "SELECT x - /**/ :a", "{\"a\":\"1.10\"}", "decimal 1.10"},
        {DB_MYSQL, "SELECT :a * 2", "{\"a\":1e70}", "bad field"},
        {DB_MYSQL, "SELECT :a", "{\"a\":true}", "int 1"},
        {DB_MYSQL, "SELECT x + ((:a))", "{\"a\":\"1.10\"}", "decimal 1.10"},
        {DB_MYSQL, "SELECT IFNULL(NULLIF(:a, 0), 0) * x", "{\"a\":\"1.10\"}", "decimal 1.10"},
        {DB_MYSQL, "SELECT x - CASE WHEN y THEN (:a) ELSE 0 END", "{\"a\":\"1.10\"}", "decimal 1.10"},
        {DB_MYSQL, "SELECT round(:a, 2)", "{\"a\":\"1.10\"}", "decimal 1.10"},
        {DB_MYSQL, "SELECT x + (SELECT y FROM t WHERE code = :a)", "{\"a\":\"1.10\"}", "text 1.10"},
        {DB_MYSQL, "SELECT x + (code IN (:a, 'b'))", "{\"a\":\"1.10\"}", "text 1.10"},
        {DB_MYSQL, "INSERT INTO t VALUES (:a, 1 + (2))", "{\"a\":\"1.10\"}", "text 1.10"},
        {DB_MYSQL, "SELECT x + :a", "{\"a\":\"+1.10\"}", "bad field"},
        {DB_MYSQL, "SELECT :a + INTERVAL 1 DAY", "{\"a\":\"2030-01-01\"}", "text 2030-01-01"},
        {DB_SQLITE, "SELECT x + :a", "{\"a\":0.1}", "bad field"},
        {DB_SQLITE, "SELECT x + COALESCE(:a, 0)", "{\"a\":\"ten\"}", "bad field"},
        {DB_SQLITE, "SELECT x + CAST(:a AS REAL)", "{\"a\":0.1}", "text 0.1"},
        {DB_SQLITE, "SELECT x >= :a", "{\"a\":9007199254740992.5}", "bad field"},
        {DB_SQLITE, "SELECT :a", "{\"a\":1.10}", "text 1.10"},
        {DB_SQLITE, "SELECT :a >= 0", "{\"a\":-1.5}", "decimal -1.5"},
        {DB_SQLITE, "SELECT x + :a", "{\"a\":\"ten\"}", "bad field"},
        {DB_SQLITE, "SELECT :a ->> 'b'", "{\"a\":{}}", "text {}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autofree char *result = bound(CASES[i].dialect, CASES[i].text, CASES[i].json);
        g_assert_cmpstr(result, ==, CASES[i].expected);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/apply/names_are_found_in_code_only", test_names_are_found_in_code_only);
    g_test_add_func("/apply/any_mix_of_quoted_text_is_left_alone", test_any_mix_of_quoted_text_is_left_alone);
    g_test_add_func("/apply/what_could_break_a_batch_is_refused", test_what_could_break_a_batch_is_refused);
    g_test_add_func("/apply/fields_keep_their_values", test_fields_keep_their_values);
    return g_test_run();
}
