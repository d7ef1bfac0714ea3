/* Outside text: cleaning it, and reading times, durations and base64 from it. */
#include <string.h>

#include "core/base64.h"
#include "core/text.h"
#include "core/timestamp.h"
#include "random.h"

static void test_clean_text_is_short_plain_and_stable(void)
{
    static const char *const PIECES[] = {
        "a",        " ",      "\n",   "\x1b[2J",  "\x7f",         "\u4e2d", "\U0001f600",
        "\xc2\x9b", "\u2028", "\xff", "\xe4\xb8", "\xed\xa0\x80", ""};
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int64_t i = random_below(12); i > 0; i--) {
            const char *piece = RANDOM_ITEM(PIECES);
            g_string_append_len(text, piece, (gssize)MAX(strlen(piece), 1));
        }
        size_t max_bytes = (size_t)random_below(40);
        g_autofree char *clean = text_clean(text->str, text->len, max_bytes);
        g_assert_cmpuint(strlen(clean), <=, max_bytes);
        g_assert_true(text_is_plain(clean, strlen(clean)));
        g_assert_true(strstr(clean, "\xc2\x9b") == NULL && strstr(clean, "\u2028") == NULL);
        g_autofree char *again = text_clean(clean, strlen(clean), max_bytes);
        g_assert_cmpstr(again, ==, clean);
    }
}

static void test_plain_text_is_only_cut_between_characters(void)
{
    const char *text = "a\u4e2d\U0001f600";
    const size_t kept[] = {0, 1, 1, 1, 4, 4, 4, 4, 8, 8};
    for (size_t max_bytes = 0; max_bytes < G_N_ELEMENTS(kept); max_bytes++) {
        g_autofree char *clean = text_clean(text, strlen(text), max_bytes);
        g_assert_cmpmem(clean, strlen(clean), text, kept[max_bytes]);
    }
}

static void test_durations(void)
{
    static const struct {
        const char *text;
        int64_t duration_us;
        const char *shown;
    } GOOD[] = {
        {"0", 0, "0s"},
        {"250ms", 250000, "250ms"},
        {"1.1s", 1100000, "1s"},
        {"1h30m", 90 * MINUTE, "1h30m"},
        {"200 seconds", 200 * SECOND, "3m20s"},
        {"2d 5m", 2 * DAY + 5 * MINUTE, "2d"},
        {"36500d", DURATION_MAX_US, "36500d"},
    };
    static const char *const BAD[] = {"",     "15",     "s",    ".s",   "-1s",      "1M",
                                      "1e3s", "1.2.3s", "1,5s", "1h30", "36500d1s", "99999999999999999999d"};
    int64_t duration_us = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(GOOD); i++) {
        g_assert_true(duration_parse(GOOD[i].text, &duration_us));
        g_assert_cmpint(duration_us, ==, GOOD[i].duration_us);
        g_autofree char *shown = duration_format(duration_us);
        g_assert_cmpstr(shown, ==, GOOD[i].shown);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(BAD); i++)
        g_assert_false(duration_parse(BAD[i], &duration_us));
}

static void test_times_round_trip(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t time_us = 1 + random_below(253402300799 * SECOND);
        g_autofree char *text = timestamp_format(time_us);
        int64_t parsed_us = 0;
        g_assert_true(timestamp_parse(text, &parsed_us));
        g_assert_cmpint(parsed_us, ==, time_us);
    }
}

static void test_times_need_a_zone(void)
{
    static const char *const SAME[] = {"2030-01-01T00:00:00Z", "2030-01-01 08:00:00+08", "2029-12-31T18:30:00.000-0530",
                                       "+1h", "+60m"};
    static const char *const BAD[] = {"",
                                      "2030-01-01",
                                      "2030-01-01T00:00:00",
                                      "2030-02-30T00:00:00Z",
                                      "1893456000",
                                      "1h",
                                      "1969-12-31T00:00:00Z",
                                      "-36500d",
                                      "9999-12-31T23:59:59-01:00"};
    const int64_t expected_us = 1893456000 * SECOND;
    int64_t time_us = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(SAME); i++) {
        g_assert_true(timestamp_parse_from(SAME[i], expected_us - HOUR, &time_us));
        g_assert_cmpint(time_us, ==, expected_us);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(BAD); i++)
        g_assert_false(timestamp_parse_from(BAD[i], expected_us, &time_us));
}

static void test_base64_round_trips_with_or_without_padding(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t bytes = random_bits();
        size_t length = (size_t)random_below(sizeof bytes + 1);
        g_autofree char *text = g_base64_encode((const unsigned char *)&bytes, length);
        if (round % 2 == 0)
            text[strcspn(text, "=")] = '\0';
        g_autoptr(GBytes) decoded = base64_decode(text);
        g_assert_cmpmem(g_bytes_get_data(decoded, NULL), g_bytes_get_size(decoded), &bytes, length);
    }
    static const char *const BAD[] = {"Y", "YQ=", "YQ===", "YQ==YQ==", "Y Q=", "YW-_", "="};
    for (size_t i = 0; i < G_N_ELEMENTS(BAD); i++)
        g_assert_null(base64_decode(BAD[i]));
}

static void test_utf8_agrees_with_glib(void)
{
    static const unsigned char EDGES[] = {0,    0x41, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0, 0xc1,
                                          0xc2, 0xdf, 0xe0, 0xed, 0xee, 0xef, 0xf0, 0xf4, 0xf5, 0xf8, 0xff};
    const size_t count = G_N_ELEMENTS(EDGES);
    for (size_t n = 0; n < count * count * count * count; n++) {
        char text[4];
        for (size_t i = 0, rest = n; i < sizeof text; i++, rest /= count)
            text[i] = (char)EDGES[rest % count];
        for (size_t length = 0; length <= sizeof text; length++)
            g_assert_cmpint(text_is_utf8(text, length), ==, g_utf8_validate_len(text, length, NULL));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/clean_text_is_short_plain_and_stable", test_clean_text_is_short_plain_and_stable);
    g_test_add_func("/text/plain_text_is_only_cut_between_characters", test_plain_text_is_only_cut_between_characters);
    g_test_add_func("/text/durations", test_durations);
    g_test_add_func("/text/times_round_trip", test_times_round_trip);
    g_test_add_func("/text/times_need_a_zone", test_times_need_a_zone);
    g_test_add_func("/text/base64_round_trips", test_base64_round_trips_with_or_without_padding);
    g_test_add_func("/text/utf8_agrees_with_glib", test_utf8_agrees_with_glib);
    return g_test_run();
}
