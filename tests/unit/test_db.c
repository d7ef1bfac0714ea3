/* What every driver must do. */
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "db_suite.h"

static void assert_fails(Db *db, const DbQuery *query, const DbArg *args, DbError code)
{
    g_autoptr(GError) error = NULL;
    g_assert_null(db_run(db, query, args, &error));
    g_assert_error(error, DB_ERROR, (int)code);
    g_assert_null(strstr(error->message, "private"));
}

/* With the rows 1 and 2 in a new table. */
static Db *open_with_items(void)
{
    const char *columns[] = {
        [DB_POSTGRES] = "label TEXT UNIQUE, body TEXT, data BYTEA)",
        [DB_MYSQL] = "label VARCHAR(50) UNIQUE, body LONGTEXT, data LONGBLOB) CHARACTER SET utf8mb4",
        [DB_SQLITE] = "label TEXT UNIQUE, body TEXT, data BLOB)",
    };
    Db *db = open_db();
    g_autofree char *create = g_strconcat("CREATE TABLE item (id BIGINT PRIMARY KEY, ", columns[dialect(db)], NULL);
    g_assert_true(db_run_verbatim(db, "DROP TABLE IF EXISTS item", NULL));
    g_assert_true(db_run_verbatim(db, create, NULL));
    g_assert_cmpint(change(db, "INSERT INTO item (id, label) VALUES (1, 'private'), (2, 'two')", NULL), ==, 2);
    return db;
}

static const DbQuery SLOW = {
    .postgres = "SELECT pg_sleep($1)",
    .mysql = "SELECT SLEEP($1)",
    .sqlite = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n",
};
static const DbQuery TOUCH = {"UPDATE item SET body = 'touched' WHERE id = $1"};

static void test_arguments_go_in_any_order(void)
{
    g_autoptr(Db) db = open_db();
    const DbArg *args = DB_ARGS(db_int(1), db_text("unused"), db_int(10), db_sql("{greatest}($1, $3) * 100"));
    g_assert_cmpint(number(db, "SELECT $3 - $1 + $3 + $4 -- it's $9", args), ==, 1019);
    g_autoptr(DbRows) rows = rows_of(db, &(DbQuery){"SELECT '$1 {now} ?', $1"}, DB_ARGS(db_text("'; $2 {now}")));
    g_assert_cmpstr(db_rows_text(rows, 0, 0), ==, "$1 {now} ?");
    g_assert_cmpstr(db_rows_text(rows, 0, 1), ==, "'; $2 {now}");
}

static void test_numbers_keep_their_value(void)
{
    g_autoptr(Db) db = open_db();
    const int64_t values[] = {0, -1, 9999, 10000, -100000000, 1 + (INT64_C(1) << 53), INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        g_assert_cmpint(number(db, "SELECT $1", DB_ARGS(db_int(values[i]))), ==, values[i]);
        g_assert_cmpint(number(db, "SELECT SUM(n) FROM (SELECT $1 AS n) t", DB_ARGS(db_int(values[i]))), ==, values[i]);
    }
    g_assert_cmpint(number(db, "SELECT -7", NULL), ==, -7);
    g_assert_cmpint(number(db, "SELECT 2 > 1", NULL), ==, 1);
    g_assert_cmpint(number(db, "SELECT NULL", NULL), ==, 0);
}

static void test_bytes_survive_at_every_size(void)
{
    g_autoptr(Db) db = open_with_items();
    const size_t sizes[] = {0, 1, 256, 511, 512, 513, 70000, 16 * MIB};
    g_autofree char *data = g_malloc(16 * MIB);
    for (size_t i = 0; i < 16 * MIB; i++)
        data[i] = (char)(i + i / 251);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        change(db, "UPDATE item SET data = $1, body = $2",
               DB_ARGS(db_bytes((Bytes){data, sizes[i]}), db_text("订单😀")));
        const char *reads[] = {"SELECT data, body FROM item WHERE id = $1", "SELECT data, body FROM item WHERE id = 1"};
        for (size_t read = 0; read < G_N_ELEMENTS(reads); read++) {
            g_autoptr(DbRows) rows = rows_of(db, &(DbQuery){reads[read]}, DB_ARGS(db_int(1)));
            Bytes stored = db_rows_bytes(rows, 0, 0);
            g_assert_cmpmem(stored.data, stored.length, data, sizes[i]);
            g_assert_cmpint(stored.data[stored.length], ==, '\0');
            g_assert_cmpstr(db_rows_text(rows, 0, 1), ==, "订单😀");
        }
    }
}

static void test_null_is_not_empty_and_rows_outlive_the_connection(void)
{
    Db *db = open_with_items();
    change(db, "UPDATE item SET label = $1, body = $2, data = $3", DB_ARGS(db_text(NULL), db_text(""), db_null()));
    g_autoptr(DbRows) rows = rows_of(db, &(DbQuery){"SELECT label, body, data FROM item"}, NULL);
    db_free(db);
    g_assert_cmpuint(db_rows_count(rows), ==, 2);
    g_assert_true(db_rows_is_null(rows, 1, 0));
    g_assert_cmpstr(db_rows_text(rows, 1, 1), ==, "");
    g_assert_null(db_rows_text(rows, 1, 2));
}

static void test_change_counts_matched_rows(void)
{
    g_autoptr(Db) db = open_with_items();
    g_assert_cmpint(change(db, "UPDATE item SET label = label WHERE id > $1", DB_ARGS(db_int(0))), ==, 2);
    g_assert_cmpint(change(db, "DELETE FROM item WHERE id = 3", NULL), ==, 0);
}

static void test_errors_are_classified_and_hold_no_values(void)
{
    g_autoptr(Db) db = open_with_items();
    const DbArg *secret = DB_ARGS(db_text("private"));
    assert_fails(db, &(DbQuery){"INSERT INTO item (id, label) VALUES (3, $1)"}, secret, DB_ERROR_UNIQUE);
    assert_fails(db, &(DbQuery){"INSERT INTO item (id) VALUES (1)"}, NULL, DB_ERROR_UNIQUE);
    assert_fails(db, &(DbQuery){"SELECT $1 FROM absent"}, secret, DB_ERROR_NO_TABLE);
    assert_fails(db, &(DbQuery){"SELEKT"}, NULL, DB_ERROR_FAILED);
    const DbQuery mistyped = {"INSERT INTO item (id) VALUES ($1)", .postgres = "SELECT CAST($1 AS BIGINT)"};
    if (dialect(db) != DB_SQLITE)
        assert_fails(db, &mistyped, secret, DB_ERROR_FAILED);
    g_assert_cmpint(number(db, "SELECT COUNT(*) FROM item", NULL), ==, 2);
    g_assert_cmpint(db_connection_count(db), ==, 1);
}

static void test_more_statements_than_the_cache_holds(void)
{
    g_autoptr(Db) db = open_db();
    for (int i = 0; i < 200; i++) {
        g_autofree char *term = g_strdup_printf("%d", i % 2 == 0 ? i % 70 : 0);
        g_assert_cmpint(number(db, "SELECT $1 + $2", DB_ARGS(db_int(i), db_sql(term))), ==, i + (i % 2 ? 0 : i % 70));
    }
}

static bool delete_and_answer(Db *db, void *answer, GError **error)
{
    change(db, "DELETE FROM item", NULL);
    return *(bool *)answer || outbox_fail(error, OUTBOX_ERROR_STALE, "changed its mind");
}

static bool delete_and_ignore_an_error(Db *db, void *data G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    change(db, "DELETE FROM item WHERE id = 2", NULL);
    assert_fails(db, &(DbQuery){"INSERT INTO item (id) VALUES (1)"}, NULL, DB_ERROR_UNIQUE);
    assert_fails(db, &(DbQuery){"DELETE FROM item"}, NULL, DB_ERROR_UNIQUE);
    return true;
}

static void test_transaction_is_all_or_nothing(void)
{
    g_autoptr(Db) db = open_with_items();
    g_autoptr(Db) other = open_db();
    g_autoptr(GError) error = NULL;
    g_assert_false(db_transact(db, delete_and_answer, &(bool){false}, &error));
    g_assert_error(error, OUTBOX_ERROR, OUTBOX_ERROR_STALE);
    g_clear_error(&error);
    g_assert_false(db_transact(db, delete_and_ignore_an_error, NULL, &error));
    g_assert_error(error, DB_ERROR, DB_ERROR_UNIQUE);
    change(db, "INSERT INTO item (id) VALUES (3)", NULL);
    g_assert_cmpint(number(other, "SELECT COUNT(*) FROM item", NULL), ==, 3);
    g_assert_true(db_transact(db, delete_and_answer, &(bool){true}, NULL));
    g_assert_cmpint(number(other, "SELECT COUNT(*) FROM item", NULL), ==, 0);
}

static bool watch_clock(Db *db, void *data G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    number(db, "SELECT {now}", NULL);
    g_usleep(5 * MILLISECOND);
    int64_t before_us = g_get_real_time();
    int64_t now_us = number(db, "SELECT {now}", NULL);
    g_assert_cmpint(now_us, >, before_us - MILLISECOND);
    g_assert_cmpint(now_us, <=, g_get_real_time());
    return true;
}

static void test_now_moves_inside_a_transaction(void)
{
    g_autoptr(Db) db = open_db();
    g_assert_true(db_transact(db, watch_clock, NULL, NULL));
}

/* MySQL notices up to 2 s late that a wait is over. In db_transact, the idle limit would end the holder first. */
static void test_lock_wait_ends_as_a_conflict(void)
{
    g_autoptr(Db) db = open_with_items();
    g_autoptr(Db) other = open_db();
    number(other, "SELECT 1", NULL);
    db_set_timeout(other, 7 * SECOND);
    g_assert_true(db_run_verbatim(db, "BEGIN", NULL));
    g_assert_cmpint(db_change(db, &TOUCH, DB_ARGS(db_int(1)), NULL), ==, 1);
    assert_fails(other, &TOUCH, DB_ARGS(db_int(1)), DB_ERROR_CONFLICT);
    g_assert_true(db_run_verbatim(db, "ROLLBACK", NULL));
    g_assert_cmpint(db_change(other, &TOUCH, DB_ARGS(db_int(1)), NULL), ==, 1);
    g_assert_cmpint(db_connection_count(other), ==, 1);
}

static void test_missed_deadline_drops_the_connection(void)
{
    g_autoptr(Db) db = open_db();
    number(db, "SELECT 1", NULL);
    db_set_timeout(db, 100 * MILLISECOND);
    assert_fails(db, &SLOW, DB_ARGS(db_int(5)), DB_ERROR_UNAVAILABLE);
    db_set_timeout(db, 10 * SECOND);
    g_assert_cmpint(number(db, "SELECT 7", NULL), ==, 7);
    g_assert_cmpint(db_connection_count(db), ==, 2);
}

static void test_growing_timeout_lets_a_slow_statement_through(void)
{
    g_autoptr(Db) db = open_db();
    number(db, "SELECT 1", NULL);
    db_set_growing_timeout(db, 600 * MILLISECOND);
    g_autoptr(DbRows) rows = NULL;
    for (int attempt = 0; attempt < 5 && rows == NULL; attempt++)
        rows = db_run(db, &SLOW, DB_ARGS(db_int(1)), NULL);
    g_assert_nonnull(rows);
}

static void test_deadline_holds_in_the_middle_of_a_result(void)
{
    static const DbQuery TRICKLE = {
        .postgres = "SELECT repeat('x', 100000), pg_sleep(5 * (id - 1)) FROM item WHERE id > $1 ORDER BY id",
        .mysql = "SELECT REPEAT('x', 100000), SLEEP(5 * (id - 1)) FROM item WHERE id > $1 ORDER BY id",
    };
    g_autoptr(Db) db = open_with_items();
    const DbArg bounds[] = {db_int(0), db_sql("0")};
    for (size_t i = 0; i < G_N_ELEMENTS(bounds); i++) {
        db_set_timeout(db, 10 * SECOND);
        g_assert_cmpint(number(db, "SELECT 7", NULL), ==, 7);
        db_set_timeout(db, 200 * MILLISECOND);
        assert_fails(db, &TRICKLE, DB_ARGS(bounds[i]), DB_ERROR_UNAVAILABLE);
    }
}

static void test_silent_server_is_given_up(void)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    g_assert_no_errno(bind(listener, (struct sockaddr *)&address, length));
    g_assert_no_errno(listen(listener, 4));
    g_assert_no_errno(getsockname(listener, (struct sockaddr *)&address, &length));
    const char *schemes[] = {"postgresql", "mysql"};
    for (size_t i = 0; i < G_N_ELEMENTS(schemes); i++) {
        g_autofree char *silent = g_strdup_printf("%s://u:private@127.0.0.1:%d/d", schemes[i], ntohs(address.sin_port));
        g_autoptr(Db) db = db_new(silent, DB_OPEN_EXISTING, NULL);
        db_set_timeout(db, 50 * MILLISECOND);
        assert_fails(db, &(DbQuery){"SELECT 1"}, NULL, DB_ERROR_UNAVAILABLE);
    }
    close(listener);
}

static void *interrupt_soon(void *db)
{
    g_usleep(50 * MILLISECOND);
    db_interrupt(db);
    return NULL;
}

static void test_interrupt_ends_this_call_and_the_next(void)
{
    g_autoptr(Db) db = open_db();
    db_set_timeout(db, HOUR);
    number(db, "SELECT 1", NULL);
    GThread *thread = g_thread_new("interrupt", interrupt_soon, db);
    assert_fails(db, &SLOW, DB_ARGS(db_int(20)), DB_ERROR_UNAVAILABLE);
    assert_fails(db, &(DbQuery){"SELECT 1"}, NULL, DB_ERROR_UNAVAILABLE);
    g_thread_join(thread);
}

static bool see_commits_of_others(Db *db, void *other, GError **error G_GNUC_UNUSED)
{
    g_assert_cmpint(number(db, "SELECT COUNT(*) FROM item", NULL), ==, 2);
    change(other, "INSERT INTO item (id) VALUES (3)", NULL);
    g_assert_cmpint(number(db, "SELECT COUNT(*) FROM item", NULL), ==, 3);

    change(db, "INSERT INTO item (id) VALUES (4)", NULL);
    g_autoptr(DbRows) all = rows_of(other, &(DbQuery){"SELECT id FROM item", .read_uncommitted = true}, NULL);
    g_assert_cmpuint(db_rows_count(all), ==, dialect(db) == DB_MYSQL ? 4 : 3);
    g_assert_cmpint(number(other, "SELECT COUNT(*) FROM item", NULL), ==, 3);
    return true;
}

static void test_isolation_is_read_committed(void)
{
    g_autoptr(Db) db = open_with_items();
    g_autoptr(Db) other = open_db();
    number(other, "SELECT 1", NULL);
    g_assert_true(db_transact(db, see_commits_of_others, other, NULL));
}

static bool freeze(Db *db, void *other, GError **error)
{
    if (db_change(db, &TOUCH, DB_ARGS(db_int(1)), error) < 0)
        return false;
    g_assert_cmpint(change(other, "UPDATE item SET body = 'taken over' WHERE id = 1", NULL), ==, 1);
    return true;
}

static void test_frozen_client_loses_its_locks(void)
{
    g_autoptr(Db) db = open_with_items();
    g_autoptr(Db) other = open_db();
    g_autoptr(Db) resting = open_db();
    g_assert_true(db_transact(resting, watch_clock, NULL, NULL));
    g_autoptr(GError) error = NULL;
    g_assert_false(db_transact(db, freeze, other, &error));
    g_assert_error(error, DB_ERROR, DB_ERROR_UNAVAILABLE);
    g_assert_cmpint(number(resting, "SELECT COUNT(*) FROM item WHERE body = 'taken over'", NULL), ==, 1);
    g_assert_cmpint(db_connection_count(resting), ==, 1);
}

typedef struct {
    int64_t first_id;
    int *holders, *attempts;
} Crossing;

static bool cross(Db *db, void *data, GError **error)
{
    const Crossing *crossing = data;
    g_atomic_int_inc(crossing->attempts);
    if (db_change(db, &TOUCH, DB_ARGS(db_int(crossing->first_id)), error) < 0)
        return false;
    g_atomic_int_inc(crossing->holders);
    while (g_atomic_int_get(crossing->holders) < 2)
        g_usleep(MILLISECOND);
    return db_change(db, &TOUCH, DB_ARGS(db_int(3 - crossing->first_id)), error) == 1;
}

static void *transact_crossing(void *crossing)
{
    g_autoptr(Db) db = open_db();
    g_assert_true(db_transact(db, cross, crossing, NULL));
    return NULL;
}

static void test_deadlock_is_tried_again(void)
{
    db_free(open_with_items());
    int holders = 0;
    int attempts = 0;
    GThread *thread = g_thread_new("crossing", transact_crossing, &(Crossing){1, &holders, &attempts});
    transact_crossing(&(Crossing){2, &holders, &attempts});
    g_thread_join(thread);
    g_assert_cmpint(attempts, >, 2);
}

static void test_connection_closed_while_idle_is_replaced(void)
{
    static const DbQuery OWN_ID = {.postgres = "SELECT pg_backend_pid()", .mysql = "SELECT CONNECTION_ID()"};
    static const DbQuery KILL = {.postgres = "SELECT pg_terminate_backend($1)", .mysql = "KILL $1"};
    static const DbQuery FIND = {.postgres = "SELECT 1 FROM pg_stat_activity WHERE pid = $1",
                                 .mysql = "SELECT 1 FROM information_schema.processlist WHERE id = $1"};
    g_autoptr(Db) db = open_db();
    g_autoptr(Db) other = open_db();
    g_autoptr(DbRows) own = rows_of(db, &OWN_ID, NULL);
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, db_rows_int(own, 0, 0));
    db_rows_free(rows_of(other, &KILL, DB_ARGS(db_sql(id))));
    /* MySQL 9 fails to list its sessions while any runs a statement with binary data. */
    while (db_change(other, &FIND, DB_ARGS(db_sql(id)), NULL) != 0)
        g_usleep(MILLISECOND);
    g_assert_cmpint(number(db, "SELECT $1", DB_ARGS(db_int(7))), ==, 7);
    g_assert_cmpint(db_connection_count(db), ==, 2);
}

static void test_read_only_is_unavailable(void)
{
    const char *make_read_only[] = {
        [DB_POSTGRES] = "SET default_transaction_read_only = on",
        [DB_MYSQL] = "SET SESSION TRANSACTION READ ONLY",
        [DB_SQLITE] = "PRAGMA query_only = 1",
    };
    g_autoptr(Db) db = open_with_items();
    g_assert_true(db_run_verbatim(db, make_read_only[dialect(db)], NULL));
    assert_fails(db, &TOUCH, DB_ARGS(db_int(1)),
                 db_traits(db)->dialect == DB_SQLITE ? DB_ERROR_REFUSED : DB_ERROR_UNAVAILABLE);
    g_assert_cmpint(db_change(db, &TOUCH, DB_ARGS(db_int(1)), NULL), ==, 1);
}

static bool check_plans(Db *db, void *data G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    for (int turn = 0; turn < 3; turn++) {
        DbQuery query = {
            "EXPLAIN (FORMAT YAML) SELECT * FROM item a, LATERAL (SELECT * FROM item WHERE id = a.id LIMIT 1) b"
            " WHERE a.id > $1 ORDER BY a.id LIMIT 1000",
            .may_scan = turn == 1};
        g_autoptr(DbRows) plan = rows_of(db, &query, DB_ARGS(db_int(0)));
        g_assert_cmpint(strstr(db_rows_text(plan, 0, 0), "Seq Scan") != NULL, ==, query.may_scan);
        g_assert_true(query.may_scan || strstr(db_rows_text(plan, 0, 0), "Index Cond: \"(id = a.id)") != NULL);
    }
    g_assert_cmpint(number(db, "SELECT current_setting('synchronous_commit') = 'on'", NULL), ==, 1);
    return true;
}

static void test_postgres_uses_indexes_whatever_its_statistics(void)
{
    g_autoptr(Db) db = open_with_items();
    g_assert_true(db_run_verbatim(db, "VACUUM ANALYZE item", NULL));
    g_assert_true(db_transact(db, check_plans, NULL, NULL));
    check_plans(db, NULL, NULL);
}

static void test_bad_urls_are_refused_without_their_password(void)
{
    const char *urls[] = {
        "",
        "oracle://u:private@h/d",
        "host=h password=private",
        "postgresql://u:private%zz@h/d",
        "postgresql://u:x@private@h/d",
        "postgresql://u:private/x@h/d",
        "postgresql://u:private/d",
        "postgresql://u:private@[::1/d",
        "postgresql://u:private@h/d?nope=1",
        "postgresql://h/d?password=x&private",
        "mysql://u:private%zz@h/d",
        "mysql://u:x@private@h/d",
        "mysql://u:1/private@h/d",
        "mysql://u:1#private@h/d",
        "mysql://u:1?private=@h/d",
        "mysql://u:private@h",
        "mysql://u:private@h:port/d",
        "mysql://u:private@h/d?sslmode=require",
        "mysql://u:private@h/d?ssl-mode=yes",
        "mysql://u:private@h/d?ssl-ca=",
        "mysql://u:private@h/d?ssl-mode=VERIFY_CA",
        "mysql://u:private@h/d?ssl-mode=PREFERRED&ssl-ca=ca.pem",
        "mysql://u:private@h/d?ssl-mode=REQUIRED&socket=s",
        "sqlite:",
        "sqlite:shop.db?mode=ro",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(urls); i++) {
        g_test_message("%s", urls[i]);
        g_autoptr(GError) error = NULL;
        g_assert_null(db_new(urls[i], DB_OPEN_EXISTING, &error));
        g_assert_error(error, OUTBOX_ERROR, OUTBOX_ERROR_USAGE);
        g_assert_null(strstr(error->message, "private"));
        g_assert_nonnull(strstr(error->message, "\nhint: "));
    }
}

static void test_sqlite_file_is_only_made_when_asked(void)
{
    g_autofree char *path = g_strconcat(url + strlen("sqlite:"), "-absent", NULL);
    g_autofree char *absent = g_strconcat("sqlite://", path, NULL);
    g_autoptr(Db) db = db_new(absent, DB_OPEN_EXISTING, NULL);
    assert_fails(db, &(DbQuery){"SELECT 1"}, NULL, DB_ERROR_NO_TABLE);
    g_assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
}

int main(int argc, char **argv)
{
    suite_init(&argc, &argv);
    g_autoptr(Db) db = open_db();

    ADD(arguments_go_in_any_order);
    ADD(numbers_keep_their_value);
    ADD(bytes_survive_at_every_size);
    ADD(null_is_not_empty_and_rows_outlive_the_connection);
    ADD(change_counts_matched_rows);
    ADD(errors_are_classified_and_hold_no_values);
    ADD(more_statements_than_the_cache_holds);
    ADD(transaction_is_all_or_nothing);
    ADD(now_moves_inside_a_transaction);
    ADD(lock_wait_ends_as_a_conflict);
    ADD(missed_deadline_drops_the_connection);
    ADD(interrupt_ends_this_call_and_the_next);
    ADD(silent_server_is_given_up);
    ADD(read_only_is_unavailable);
    ADD(bad_urls_are_refused_without_their_password);
    if (db_traits(db)->single_writer) {
        ADD(sqlite_file_is_only_made_when_asked);
    } else {
        ADD(isolation_is_read_committed);
        ADD(frozen_client_loses_its_locks);
        ADD(deadlock_is_tried_again);
        ADD(growing_timeout_lets_a_slow_statement_through);
        ADD(connection_closed_while_idle_is_replaced);
    }
    if (dialect(db) == DB_POSTGRES)
        ADD(postgres_uses_indexes_whatever_its_statistics);
    /* Last, since the server goes on with the statement and holds the table. */
    if (!db_traits(db)->single_writer)
        ADD(deadline_holds_in_the_middle_of_a_result);
    return suite_run();
}
