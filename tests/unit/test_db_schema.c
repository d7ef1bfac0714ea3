/* The SQL that must agree with C: message ids and times. */
#include "db_suite.h"
#include "store/schema.h"

#define LATEST_US ((INT64_C(1) << 48) * 1000 - 1)
#define NOON_US (1893499200 * SECOND) /* 2030-01-01 12:00 UTC */

static Db *open_installed(void)
{
    Db *db = open_db();
    g_autoptr(GError) error = NULL;
    bool changed = false;
    schema_install(db, &changed, &error);
    g_assert_no_error(error);
    change(db, "DELETE FROM outbox_message", NULL);
    change(db, "DELETE FROM outbox_retry", NULL);
    return db;
}

static void add_retry(Db *db, MessageOrigin origin, int64_t due_at_us)
{
    change(db, "DELETE FROM outbox_retry", NULL);
    change(db,
           "INSERT INTO outbox_retry (route_id, seq, key_hash, holds, due_at, retry_count, attempts, id, created_at,"
           " logged_at, deliver_at, size, topic) VALUES (1, 1, 0, 0, $3, 0, 0, $1, $2, 0, 0, 0, 't')",
           DB_ARGS(db_int(origin.row_id), db_int(origin.created_at_us), db_int(due_at_us)));
}

static void test_view_shows_the_message_id_that_is_sent(void)
{
    g_autoptr(Db) db = open_installed();
    int64_t installation = 0;
    g_assert_true(schema_check(db, &installation, NULL));
    g_assert_cmpint(installation >> 60, ==, 0);
    const int64_t ids[] = {0, 1, -1, INT64_MAX, INT64_MIN, INT64_C(1) << 62, installation};
    const int64_t times[] = {0, 999, LATEST_US};
    for (size_t i = 0; i < 50; i++) {
        uint64_t chance = (uint64_t)(uint32_t)g_test_rand_int() << 32 | (uint32_t)g_test_rand_int();
        MessageOrigin origin = {
            .row_id = i < G_N_ELEMENTS(ids) ? ids[i] : (int64_t)chance,
            .created_at_us = i < G_N_ELEMENTS(times) ? times[i] : (int64_t)(chance % LATEST_US),
        };
        add_retry(db, origin, 0);
        char id[MESSAGE_ID_LENGTH + 1];
        message_id_format(installation, origin, id);
        g_autoptr(DbRows) rows = rows_of(db, &(DbQuery){"SELECT message_id FROM outbox_status"}, NULL);
        g_assert_cmpstr(db_rows_text(rows, 0, 0), ==, id);
    }
}

static void test_view_shows_the_next_attempt_in_utc(void)
{
    static const DbQuery AT_NOON = {
        .postgres = "SELECT 1 FROM outbox_status WHERE next_attempt_at = '2030-01-01 12:00:00.000001+00'",
        .mysql = "SELECT 1 FROM outbox_status WHERE next_attempt_at = TIMESTAMP '2030-01-01 12:00:00.000001'",
        .sqlite = "SELECT 1 FROM outbox_status WHERE next_attempt_at = '2030-01-01T12:00:00.000Z'",
    };
    g_autoptr(Db) db = open_installed();
    add_retry(db, (MessageOrigin){0}, NOON_US + 1);
    g_assert_cmpint(db_change(db, &AT_NOON, NULL, NULL), ==, 1);
    add_retry(db, (MessageOrigin){0}, INT64_MAX);
    g_assert_cmpint(number(db, "SELECT COUNT(next_attempt_at) FROM outbox_status", NULL), ==, 1);
}

static void test_any_time_in_the_intake_can_be_moved(void)
{
    enum {
        PG = 1 << DB_POSTGRES,
        MY = 1 << DB_MYSQL,
        LITE = 1 << DB_SQLITE,
        ALL = PG | MY | LITE,
    };
    static const struct {
        int dialects;
        const char *column, *value;
        int64_t expected_us;
    } CASES[] = {
        {ALL, "created_at", "'2030-01-01 12:00:00.999999'", NOON_US + 999999},
        {ALL, "created_at", "'2030-01-01 12:00:00.000001'", NOON_US + 1},
        {ALL, "created_at", "'1969-12-31 23:59:59.5'", 0},
        {ALL, "created_at", "'9999-12-31 23:59:59.999999'", 253402300800 * SECOND - 1},
        {PG, "created_at", "'infinity'", LATEST_US},
        {PG, "created_at", "'-infinity'", 0},
        {PG, "created_at", "'200000-01-01'", LATEST_US},
        {MY | LITE, "created_at", "'0000-00-00 00:00:00'", 0},
        {MY | LITE, "created_at", "'2030-00-00 12:00:00'", 0},
        {MY, "created_at", "'2029-11-31 12:00:00'", NOON_US - 31 * DAY},
        {LITE, "created_at", "'now'", 0},
        {LITE, "created_at", "x'ff00'", 0},
        {ALL, "deliver_at", "NULL", 0},
        {ALL, "deliver_at", "'2030-01-01 12:00:00.000001'", NOON_US + 1},
        {ALL, "deliver_at", "'2030-01-01'", NOON_US - 12 * HOUR},
        {ALL, "deliver_at", "'1950-01-01 00:00:00'", 0},
        {ALL, "deliver_at", "'2038-01-19 03:14:08'", (INT64_C(1) << 31) * SECOND},
        {ALL, "deliver_at", "'2100-03-01 00:00:00'", 4107542400 * SECOND},
        {ALL, "deliver_at", "'9999-12-31 23:59:59.999999'", 253402300800 * SECOND - 1},
        {PG, "deliver_at", "'infinity'", LATEST_US},
        {MY, "deliver_at", "'0000-00-00 00:00:00'", 0},
        {PG | LITE, "deliver_at", "'2030-01-01T12:00:00Z'", NOON_US},
        {PG | LITE, "deliver_at", "'2030-01-01T20:00:00.25+08:00'", NOON_US + 250000},
        {PG | LITE, "deliver_at", "'2030-01-01T20:00:00+0800'", NOON_US},
        {PG | LITE, "deliver_at", "'2030-01-01 07:00:00.5-05'", NOON_US + 500000},
        {LITE, "deliver_at", "1893499200", NOON_US},
        {LITE, "deliver_at", "'1893499200.5'", NOON_US + 500000},
        {LITE, "deliver_at", "-5", 0},
        {LITE, "deliver_at", "1893499200000", MESSAGE_UNREADABLE_TIME},
        {LITE, "deliver_at", "'now'", MESSAGE_UNREADABLE_TIME},
        {LITE, "deliver_at", "'12:00'", MESSAGE_UNREADABLE_TIME},
        {LITE, "deliver_at", "'2030-13-01'", MESSAGE_UNREADABLE_TIME},
        {LITE, "deliver_at", "''", MESSAGE_UNREADABLE_TIME},
    };
    g_autoptr(Db) db = open_installed();
    g_autoptr(Db) producer = open_db();
    const char *lenient[] = {[DB_POSTGRES] = "SET TIME ZONE 'UTC'",
                             [DB_MYSQL] = "SET sql_mode = 'ALLOW_INVALID_DATES'",
                             [DB_SQLITE] = "SELECT 1"};
    g_assert_true(db_run_verbatim(producer, lenient[dialect(db)], NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        if ((CASES[i].dialects & 1 << dialect(db)) == 0)
            continue;
        g_test_message("%s = %s", CASES[i].column, CASES[i].value);
        const DbArg *args = DB_ARGS(db_int((int64_t)i), db_sql(CASES[i].column), db_sql(CASES[i].value));
        change(producer, "INSERT INTO outbox_message (topic, $2) VALUES ('t', $3)", args);
        change(db,
               "INSERT INTO outbox_log (seq, id, created_at, logged_at, deliver_at, size, topic)"
               " SELECT $1, id, {intake_created_at}, 0, {intake_deliver_at}, 0, topic FROM outbox_message",
               args);
        g_assert_cmpint(number(db, "SELECT $2 FROM outbox_log WHERE seq = $1", args), ==, CASES[i].expected_us);
        g_assert_cmpint(number(db, "SELECT COUNT(message_id) FROM outbox_status", NULL), ==, 1);
        change(db, "DELETE FROM outbox_message", NULL);
    }
}

static void test_long_key_fits_the_index(void)
{
    g_autoptr(Db) db = open_installed();
    g_autoptr(GString) key = g_string_new(NULL);
    for (int i = 0; i < 10000; i++)
        g_string_append_unichar(key, (gunichar)g_test_rand_int_range(0x20000, 0x2a000));
    change(db,
           "INSERT INTO outbox_log (seq, id, created_at, logged_at, deliver_at, size, topic, msg_key)"
           " VALUES (-1, 0, 0, 0, 0, 0, 't', $1)",
           DB_ARGS(db_text(key->str)));
    g_assert_cmpint(number(db, "SELECT seq FROM outbox_log WHERE msg_key = $1", DB_ARGS(db_text(key->str))), ==, -1);
}

static void test_topics_compare_as_bytes(void)
{
    g_autoptr(Db) db = open_installed();
    const char *topics[] = {"a", "A", "a ", "á"};
    for (size_t i = 0; i < G_N_ELEMENTS(topics); i++)
        change(db, "INSERT INTO outbox_topic (topic, filter_id) VALUES ($1, 0)", DB_ARGS(db_text(topics[i])));
    g_assert_cmpint(number(db, "SELECT COUNT(*) FROM outbox_topic WHERE topic = $1", DB_ARGS(db_text("a"))), ==, 1);
}

int main(int argc, char **argv)
{
    suite_init(&argc, &argv);
    ADD(view_shows_the_message_id_that_is_sent);
    ADD(view_shows_the_next_attempt_in_utc);
    ADD(any_time_in_the_intake_can_be_moved);
    ADD(long_key_fits_the_index);
    ADD(topics_compare_as_bytes);
    return suite_run();
}
