#include <string.h>

#include "core/message.h"
#include "random.h"

#define TEXT(literal) ((Bytes){(literal), sizeof(literal) - 1})
#define TIME_LIMIT_US ((INT64_C(1) << 48) * 1000)

/* An id that can be taken apart again is shared by no other message (G3). */
static void test_ids_round_trip(void)
{
    static const int64_t ROW_IDS[] = {0, 1, -1, INT64_C(1) << 32, INT64_C(1) << 62, INT64_MAX, INT64_MIN};
    static const int64_t TIMES[] = {0, 999, 1000, TIME_LIMIT_US - 1};
    for (int round = 0; round < ROUNDS; round++) {
        int64_t installation = (int64_t)(random_bits() >> 4);
        MessageOrigin origin = {round % 2 == 0 ? RANDOM_ITEM(ROW_IDS) : (int64_t)random_bits(),
                                round % 3 == 0 ? RANDOM_ITEM(TIMES) : random_below(TIME_LIMIT_US)};
        char id[MESSAGE_ID_LENGTH + 1];
        message_id_format(installation, origin, id);
        g_assert_true(g_uuid_string_is_valid(id) && id[14] == '7' && strchr("89ab", id[19]) != NULL);
        g_autofree char *upper = g_ascii_strup(id, -1);
        MessageOrigin parsed;
        g_assert_true(message_id_parse(installation, upper, &parsed));
        g_assert_cmpmem(&parsed, sizeof parsed, &origin, sizeof origin);
    }
}

static void test_neighbours_never_share_an_id(void)
{
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int64_t installation = (int64_t)(random_bits() >> 4);
    int64_t start_us = random_below(TIME_LIMIT_US / 2);
    char id[MESSAGE_ID_LENGTH + 1];
    for (int64_t time_us = start_us; time_us < start_us + 1100; time_us++) {
        for (int bit = 0; bit < 64; bit++) {
            message_id_format(installation, (MessageOrigin){(int64_t)(UINT64_C(1) << bit), time_us}, id);
            g_assert_true(g_hash_table_add(ids, g_strdup(id)));
        }
    }
    message_id_format(installation ^ 1, (MessageOrigin){1, start_us}, id);
    g_assert_false(g_hash_table_contains(ids, id));
}

static void test_other_text_is_no_id(void)
{
    static const char *const TEXTS[] = {"", "42", "01a2d744-7952-4000-8ad7-c50587203a41",
                                        "01a2d744-7952-7fff-8ad7-c50587203a41", "01a2d744-7952-7000-0ad7-c50587203a41"};
    MessageOrigin origin;
    for (size_t i = 0; i < G_N_ELEMENTS(TEXTS); i++)
        g_assert_false(message_id_parse(1, TEXTS[i], &origin));
}

static void assert_defect(MessageRow row, const char *cause)
{
    row.topic = row.topic.data != NULL ? row.topic : TEXT("t");
    g_autoptr(Message) message = message_new(1, &row);
    g_autofree char *found = message->defect != NULL ? g_strndup(message->defect, strcspn(message->defect, ":")) : NULL;
    g_assert_cmpstr(found, ==, cause);
}

static void test_limits_are_exact(void)
{
    g_autofree char *filler = g_strnfill(MESSAGE_MAX_PAYLOAD_BYTES + 1, 'x');
    for (size_t over = 0; over <= 1; over++) {
        assert_defect((MessageRow){.topic = {filler, 255 + over}}, over ? "bad topic" : NULL);
        assert_defect((MessageRow){.key = {filler, 512 + over}}, over ? "bad msg_key" : NULL);
        assert_defect((MessageRow){.idempotency_key = {filler, 512 + over}}, over ? "bad idempotency_key" : NULL);
        assert_defect((MessageRow){.payload = {filler, 16 * MIB + over}}, over ? "too large" : NULL);
        assert_defect((MessageRow){.payload_bytes = {filler, 16 * MIB + over}}, over ? "too large" : NULL);
        g_autofree char *headers = g_strdup_printf("{\"a\":\"%.*s\"}", (int)(32 * KIB - 8 + over), filler);
        assert_defect((MessageRow){.headers = {headers, strlen(headers)}}, over ? "bad headers" : NULL);
    }
    assert_defect((MessageRow){.topic = TEXT("")}, "bad topic");
    assert_defect((MessageRow){.payload = TEXT("a"), .payload_bytes = TEXT("b")}, "bad payload");
    assert_defect((MessageRow){.deliver_at_us = MESSAGE_UNREADABLE_TIME}, "bad deliver_at");
}

static void test_one_bad_byte_anywhere_is_a_defect(void)
{
    for (int round = 0; round < ROUNDS / 4; round++) {
        char text[40];
        Bytes bytes = {text, (size_t)random_below(sizeof text) + 1};
        for (size_t i = 0; i < bytes.length; i++)
            text[i] = (char)g_test_rand_int_range(' ', 0x7f);
        assert_defect((MessageRow){.topic = bytes, .key = bytes, .idempotency_key = bytes}, NULL);
        text[random_below((int64_t)bytes.length)] = (char)g_test_rand_int_range(0x7f, 0x100 + ' ');
        assert_defect((MessageRow){.topic = bytes}, "bad topic");
        assert_defect((MessageRow){.key = bytes}, "bad msg_key");
        assert_defect((MessageRow){.idempotency_key = bytes}, "bad idempotency_key");
        assert_defect((MessageRow){.payload_bytes = bytes}, NULL);
    }
}

static void test_malformed_headers_are_a_defect(void)
{
    static const char *const HEADERS[] = {
        "[]",
        "\"a\"",
        "{",
        "{}x",
        "{\"a\":1}",
        "{\"a\":null}",
        "{\"a\":{}}",
        "{\"\":\"b\"}",
        "{\"a b\":\"c\"}",
        "{\"a\":\"b\\r\\nc: d\"}",
        "{\"a\\u0000b\":\"c\"}",
        "{\"a\":\"\\u0000\"}",
        "{\"a\":\"\xff\"}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(HEADERS); i++)
        assert_defect((MessageRow){.headers = {HEADERS[i], strlen(HEADERS[i])}}, "bad headers");
    assert_defect((MessageRow){.headers = TEXT("null")}, NULL);
    assert_defect((MessageRow){.headers = TEXT(" {\"a\": \"\\\\u0000\"}\n")}, NULL);
}

static void test_damaged_headers_never_pass_unchecked(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        char text[] = "{\"Trace\":\"a\\u0020\",\"b\":\"\xe4\xb8\xad\\\\n\"}";
        text[random_below(sizeof text - 1)] = (char)random_bits();
        g_autoptr(Message) message = message_new(1, &(MessageRow){.topic = TEXT("t"), .headers = TEXT(text)});
        for (char **header = message->headers; message->defect == NULL && *header != NULL; header += 2) {
            g_assert_true(header[0][0] != '\0' && strpbrk(header[0], " :\r\n" G_CSET_A_2_Z) == NULL);
            g_assert_true(g_utf8_validate(header[1], -1, NULL) && strpbrk(header[1], "\r\n") == NULL);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/message/ids_round_trip", test_ids_round_trip);
    g_test_add_func("/message/neighbours_never_share_an_id", test_neighbours_never_share_an_id);
    g_test_add_func("/message/other_text_is_no_id", test_other_text_is_no_id);
    g_test_add_func("/message/limits_are_exact", test_limits_are_exact);
    g_test_add_func("/message/one_bad_byte_anywhere_is_a_defect", test_one_bad_byte_anywhere_is_a_defect);
    g_test_add_func("/message/malformed_headers_are_a_defect", test_malformed_headers_are_a_defect);
    g_test_add_func("/message/damaged_headers_never_pass_unchecked", test_damaged_headers_never_pass_unchecked);
    return g_test_run();
}
