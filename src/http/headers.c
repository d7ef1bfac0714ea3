#include "http/headers.h"

#include <curl/curl.h>
#include <string.h>

#include "core/retry.h"

void http_add_header(GString *lines, const char *name, const char *value)
{
    value += strspn(value, " ");
    size_t value_length = strlen(value);
    while (value_length > 0 && value[value_length - 1] == ' ')
        value_length--;

    size_t name_length = strlen(name);
    size_t start = lines->len;
    g_string_set_size(lines, start + name_length + value_length + 4);
    char *at = mempcpy(lines->str + start, name, name_length);
    at = mempcpy(at, ": ", 2);
    at = mempcpy(at, value, value_length);
    at[0] = '\r';
    at[1] = '\n';
}

bool http_header_is(const char *name, const char *other)
{
    for (; *name != '\0'; name++, other++) {
        if ((*name == '_' ? '-' : *name) != (*other == '_' ? '-' : *other))
            return false;
    }
    return *other == '\0';
}

HttpNumber http_number(uint64_t number)
{
    HttpNumber result = {{0}};
    size_t length = 1;
    for (uint64_t rest = number / 10; rest > 0; rest /= 10)
        length++;
    for (; length > 0; number /= 10)
        result.text[--length] = (char)('0' + number % 10);
    return result;
}

int64_t http_retry_after_us(const char *value, int64_t now_us)
{
    value += strspn(value, " \t");
    const char *after_digits = value + strspn(value, G_CSET_DIGITS);
    if (after_digits[strspn(after_digits, " \t\r\n")] == '\0') {
        uint64_t seconds = g_ascii_strtoull(value, NULL, 10);
        return (int64_t)MIN(seconds, (uint64_t)(RETRY_AFTER_MAX_US / SECOND)) * SECOND;
    }
    int64_t date = curl_getdate(value, NULL);
    int64_t now = now_us / SECOND;
    return date <= now ? 0 : MIN(date - now, RETRY_AFTER_MAX_US / SECOND) * SECOND;
}
